"""MLflow's UI in a real browser, as the link of `pet ui` opens it."""

import re
from dataclasses import replace
from itertools import product

import pytest
from pet.stages.tracking.tracker import Tracker
from support.browser import PHONE
from support.tracking import running_ui

from pet.runtime.files import read_json
from pet.runtime.observer import Result

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


def log_results(result):
    """Log a grid of twenty results, with more runs than the UI loads at once."""
    tracker, trainings = Tracker("toy"), result.trainings[:5]
    for number, (seed, temperature) in enumerate(product(range(4), (1.0, 3.0, 4.0, 5.0, 6.0))):
        distill = result.params["distill"] | {"temperature": temperature}
        params = result.params | {"seed": seed, "distill": distill}
        metrics = result.metrics | {"accuracy": (501 + 10 * number) / 1000}
        if number == 0:
            metrics |= {"accuracy": None, "estimate": metrics["estimate"] | {"accuracy": 0.444}}
        varied = replace(result, params=params, metrics=metrics, trainings=trainings)
        tracker.log_result(varied, {}, began=1e9 + number)


def test_the_link_shows_twenty_results_with_their_accuracy_and_settings(page, finished, store):
    log_results(Result.of(read_json(finished / "out/report.json")))
    page.set_viewport_size({"width": 1280, "height": 1000})
    names = page.get_by_role("link", name=re.compile("labelled$"))
    with running_ui() as link:
        page.goto(link)
        expect(names).to_have_count(20)
        page.reload()
        for number in range(1, 20):
            expect(page.get_by_text(f"0.{501 + 10 * number}", exact=True)).to_be_in_viewport()
        expect(page.get_by_text("0.444", exact=True)).to_be_in_viewport()
        expect(names.last).to_be_in_viewport()
        expect(names.first).to_contain_text("temperature=6.0, seed=3")
        assert not any(name.evaluate("x => x.scrollWidth > x.clientWidth") for name in names.all())

        for row in page.locator(".ag-pinned-left-cols-container .ag-row").all()[:2]:
            row.get_by_role("checkbox").first.click()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_role("row", name="distill.temperature 6.0 5.0")).to_be_visible()

        page.set_viewport_size(PHONE)
        page.goto(link.partition("#")[0])
        expect(page.get_by_text("0.691", exact=True)).to_be_in_viewport()
        expect(names.first).to_be_in_viewport()
