"""A run that logs to a real tracking server, which the test starts on this machine."""

import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import mlflow
import pytest
from pet.stages.observer import RunObserver
from support.pipeline import closed_port
from support.runs import ONE_GENERATION
from support.tracking import PARENT, logged, server_environment

from pet.runtime.files import read_json


@pytest.fixture
def server(toy, empty_store, monkeypatch):
    """The address of a server, which keeps its runs and their files in the folder `server`."""
    (folder := toy / "server").mkdir()
    port, store = closed_port(), shutil.copy(empty_store, folder)
    address = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    command += ["--workers=1", f"--backend-store-uri=sqlite:///{store}"]
    options = {"cwd": folder, "env": server_environment(), "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        try:
            for _ in range(600):
                assert process.poll() is None
                with suppress(OSError), urllib.request.urlopen(f"{address}/health"):
                    break
                time.sleep(0.2)
            monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
            yield address
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            mlflow.set_tracking_uri(None)


class Watching(RunObserver):
    """Notes what the server shows of each training after each of its steps."""

    def __init__(self):
        super().__init__("toy")
        self.seen = {}

    @contextmanager
    def training(self, record):
        def step():
            upload()
            client, _, trainings = logged()
            run = trainings[record.name]
            losses = client.get_metric_history(run.info.run_id, "loss")
            shown = run.info.run_id, run.info.status, "seed" in run.data.params, len(losses)
            self.seen.setdefault(record.name, []).append(shown)

        with super().training(record) as upload:
            yield step


def test_members_stream_to_a_server_and_the_result_adopts_them(server, fit, pet, monkeypatch):
    monkeypatch.setattr("pet.stages.observer._SECONDS_BETWEEN_UPLOADS", 0)
    watcher = fit(ONE_GENERATION, observer=Watching())
    client, [result], trainings = logged()
    assert {run.info.status for run in [result, *trainings.values()]} == {"FINISHED"}
    assert {run.data.tags[PARENT] for run in trainings.values()} == {result.info.run_id}
    for name in ("generation 0, first-0", "student"):
        run, seen = trainings[name].info.run_id, watcher.seen[name]
        assert len(seen) >= 4
        assert seen == [(run, "RUNNING", True, step + 1) for step in range(len(seen))]
        steps = [metric.step for metric in client.get_metric_history(run, "loss")]
        assert sorted(steps) == list(range(1, len(seen) + 1))

    assert not {"mlflow.db", "mlruns"} & {path.name for path in Path().iterdir()}
    [page] = Path("server").rglob("artifacts/report.html")
    uploaded, own = (read_json(x / "report.json") for x in (page.parent, Path("out")))
    assert set(own["answers"]) - set(uploaded["answers"]) == {"examples"}
    assert page.read_bytes() == Path("out/report.html").read_bytes()
    model = mlflow.pyfunc.load_model(result.data.tags["pet.model"])
    assert len(model.predict({"text": ["a cat"]})) == 1
    assert "The settings are the same." in pet("compare", "out", result.info.run_id).out

    # A later run of another project on that server does not change where the link leads.
    client.create_run(client.create_experiment("theirs"))
    experiment = client.get_experiment(result.info.experiment_id)
    link = f"{server}/#/experiments/{experiment.experiment_id}/runs?viewStateShareKey=pet-results&"
    assert link in pet("ui").out
    assert "mlflow.sharedViewState.pet-results" in experiment.tags
