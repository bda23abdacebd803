"""Take the picture of MLflow that the docs show, from real runs of the demo in a scratch project.

It needs `chromium` on PATH and the extra `browser`:

    python -m benchmarks.mlflow_screenshot
"""

import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import product
from pathlib import Path

from playwright.sync_api import sync_playwright

from pet.api import fit_task
from pet.config.params import Params
from pet.config.task import Task
from stages.observer import RunObserver

_ROOT = Path(__file__).parents[1]
_QUIET = ("background-networking", "component-update", "sync", "quic", "gpu")


def _run_the_demo() -> None:
    """Make six runs that take seconds, since they keep the members as the classifier."""
    shutil.copytree(_ROOT / "data/demo", "data/demo")
    task = Task.load(Path(shutil.copy(_ROOT / "tasks/demo.yaml", "demo.yaml")))
    for labeled, generations in product((10, 20), (0, 1, 3)):
        changes = {"split.labeled": labeled, "ipet.generations": generations}
        params = Params.from_preset("fast", changes | {"distill.model": "none"})
        fit_task(task, params, Path("out"), RunObserver("demo"))


def _photograph(link: str) -> None:
    with sync_playwright() as browsers:
        flags = [f"--disable-{each}" for each in _QUIET]
        browser = browsers.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 520})
        page.goto(link)
        page.get_by_text("matching runs").wait_for(timeout=120_000)
        page.get_by_role("link", name="labelled").last.wait_for()
        page.wait_for_timeout(1000)  # The columns slide into place.
        page.screenshot(path=_ROOT / "docs/images/mlflow.png")


def main() -> None:
    """Replace docs/images/mlflow.png."""
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        _run_the_demo()
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [str(Path(sys.executable).with_name("pet")), "ui", f"--port={port}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
            try:
                _photograph(next(iter(ui.stdout or [])).split()[-1])
            finally:
                ui.terminate()


if __name__ == "__main__":
    main()
