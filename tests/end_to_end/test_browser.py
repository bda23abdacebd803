"""MLflow's UI in a real browser. It needs `chromium` on PATH, and the extra `browser`."""

import shutil
import signal
import subprocess
from urllib.parse import urlsplit

import pytest
from pet.stages.observer import RunObserver
from support.pipeline import PET, closed_port
from support.toy import PLAIN_PET

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium")
QUIET = ("background-networking", "component-update", "sync", "quic", "gpu")


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_two_runs_that_differ_in_temperature_can_be_told_apart_and_compared(fit, monkeypatch):
    for temperature in (1.0, 4.0):
        changes = PLAIN_PET | {"distill.temperature": temperature}
        fit(changes, out="outputs", observer=RunObserver("toy"))
    command, outside = [PET, "ui", f"--port={closed_port()}"], []

    def only_local(route):
        if urlsplit(route.request.url).hostname == "127.0.0.1":
            return route.continue_()
        outside.append(route.request.url)
        return route.abort()

    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(PET.parent))  # MLflow would look for a Docker daemon.
        ui = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    with ui, playwright.sync_playwright() as browsers:
        try:
            link = next(line for line in ui.stdout if line.startswith("MLflow is at")).split()[-1]
            flags = [f"--disable-{each}" for each in QUIET]
            page = browsers.chromium.launch(executable_path=CHROMIUM, args=flags).new_page()
            page.route("**/*", only_local)
            page.goto(link)
            rows = page.locator(".ag-pinned-left-cols-container .ag-row")
            playwright.expect(rows).to_have_count(2, timeout=60_000)
            assert ["temperature=4.0" in text for text in rows.all_inner_texts()] == [True, False]
            for row in rows.all():
                row.get_by_role("checkbox").first.click()
            page.get_by_role("button", name="Compare", exact=True).click()
            page.get_by_role("row", name="distill.temperature 4.0 1.0").wait_for()
            page.get_by_role("row", name="calibration_error").wait_for()
        finally:
            ui.send_signal(signal.SIGTERM)
    assert outside == []
