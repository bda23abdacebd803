"""The report's page and its charts."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.browser import DESKTOP, PHONE, scrolls_sideways
from support.runs import ONE_PATTERN, flags
from support.toy import edit, read_rows, toy_settings, write_rows

from pet.reporting.figures import figures
from pet.reporting.plots import plots
from pet.runtime.files import read_json
from pet.runtime.observer import Result

HOSTILE = '</script><img src=x onerror="alert(1)">[red]体育\x1b'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text)


@settings(max_examples=8)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=14, unique=True))
@example([HOSTILE, "$x^$", "_" * 500])
def test_a_figure_is_well_formed_and_repeatable_whatever_the_labels(labels):
    rows = [{"label": label, "predicted": labels[0]} for label in labels]
    result = Result({}, {}, [], answers={"classes": True, "rows": rows})
    drawn = figures(result)["confusion"]
    tags = {each.tag.rpartition("}")[2] for each in ElementTree.fromstring(drawn).iter()}
    assert tags <= {"svg", "defs", "style", "g", "path", "use", "text", "tspan", "clipPath", "rect"}
    assert labels[0] != HOSTILE or figures(result)["confusion"] == drawn


def test_without_a_test_file_the_page_and_the_terminal_give_the_verdict(page, pet, tiny_model):
    edit("tasks/toy.yaml", "  test: data/toy/test.jsonl\n", "")
    options = flags(toy_settings(tiny_model) | ONE_PATTERN)
    printed = pet("fit", "tasks/toy.yaml", "--out=out", *options).out
    metrics = read_json(Path("out/metrics.json"))
    found, shares = metrics["estimate"], metrics["shares"]
    assert found["accuracy_low"] < found["accuracy"] < found["accuracy_high"]
    assert sum(each["share"] for each in shares.values()) == pytest.approx(1)
    assert all(each["low"] < 1 / 3 < each["high"] for each in shares.values())
    ending = printed[printed.index(found["verdict"]) :]
    assert "pet label tasks/toy.yaml" in ending
    assert "pet predict out/classifier data/toy/pool.jsonl" in ending
    for viewport in (DESKTOP, PHONE):
        page.set_viewport_size(viewport)
        page.goto(Path("out/report.html").resolve().as_uri())
        assert page.inner_text("h1") == found["verdict"]
        shown = page.inner_text("body")
        assert all(x in shown for x in (f"{found['accuracy']:.0%}", "pet label", *shares))
        assert not re.search("member|generation|loss", shown, re.I)
        for summary in page.locator("summary").all():
            summary.click()
        assert "Pattern “{mask} : {text}”" in page.inner_text("body")
        assert not scrolls_sideways(page)


def test_the_report_shows_the_run_and_keeps_users_text_as_text(fit):
    names = json.dumps({"fruit": "fruit", "animal": "animal", "tool": HOSTILE})
    edit(
        "tasks/toy.yaml",
        "labels: [fruit, animal, tool]",
        f"  label_names: {names}\nverbalizer: {json.dumps({HOSTILE: 'tool'})}",
    )
    test = Path("data/toy/test.jsonl")
    write_rows(test, [row | {"text": row["text"] + " <b>"} for row in read_rows(test)])
    result = fit(
        {"zero_shot.enabled": True, "supervised.enabled": True, "supervised.steps": 2}
    ).result
    page, compared = Page("out/report.html"), result.metrics["comparison"]
    assert not page.tags & {"script", "img", "b", "link", "iframe", "a"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert HOSTILE.replace("\x1b", r"\x1b") in page.texts
    assert list(compared) == [
        "zero_shot",
        "supervised",
        "generation_0",
        "generation_1",
        "classifier",
    ]
    for name, entry in compared.items():
        assert entry["low"] <= entry["accuracy"] <= entry["high"]
        rise = compared["classifier"]["accuracy"] - entry["accuracy"]
        assert entry.get("gain", 0) == pytest.approx(rise), name
    rows, mistakes = result.answers["rows"], result.answers["mistakes"]
    assert np.mean([row["label"] == row["predicted"] for row in rows]) == result.metrics["accuracy"]
    assert all(x["label"] != x["predicted"] and x["text"] in page.texts for x in mistakes)
    sureness = [each["confidence"] for each in mistakes]
    assert sureness == sorted(sureness, reverse=True) != []
    assert 30 <= sum(entry["texts"] for entry in result.added["1"].values()) <= 90
    assert list(result.provenance["models"]) == [result.params["model"]]
    assert len(result.provenance["data"]) == 3
    assert all(rows and "<" not in json.dumps(rows) for rows in plots(result).values())
    assert Path("out/report.html").read_text().count("<svg") == 4
