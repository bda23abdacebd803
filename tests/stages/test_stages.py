"""What the stages print and log."""

import json
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
from mlflow import MlflowClient
from pet.stages import pipeline
from pet.stages.observer import RunObserver
from pet.stages.terminal import Terminal
from pet.stages.tracking.store import tracking_uri
from pet.stages.tracking.tracker import Tracker
from support.pipeline import run_stages
from support.toy import PLAIN_PET, ROOT, TOPICS, edit, toy_settings
from support.tracking import running_ui

from pet.config.params import Params
from pet.errors import PetError
from pet.runtime.observer import Result, Training
from pet.steps.workspace import Workspace


def test_params_edited_during_a_stage_fail_it(toy):
    Path("params.yaml").write_text((ROOT / "params.yaml").read_text())
    with pytest.raises(PetError, match="changed while this stage ran"), pipeline.stage():
        edit("params.yaml", "seed: ", "seed: 1")


def test_labels_stay_text_in_the_terminal_and_in_mlflow(finished, store, capsys):
    labels = ["[red]a[/red]", "\x1b[2Jb", ":smile:"]
    report = (finished / "out/report.json").read_text()
    for old, new in zip(TOPICS, labels, strict=True):
        report = report.replace(f'"{old}"', json.dumps(new))
    RunObserver("demo").finished(Result.of(json.loads(report)))
    printed = capsys.readouterr()
    assert all(text in printed.out for text in ("[red]a[/red]", r"\x1b[2Jb", ":smile:"))
    assert "not recording" not in printed.err
    [parent] = MlflowClient(tracking_uri()).search_runs(["1"], "metrics.accuracy > 0")
    assert len([name for name in parent.data.metrics if name.startswith("recall/")]) == len(labels)


def test_progress_is_plain_lines_off_a_terminal(monkeypatch, capsys):
    clock = iter(range(0, 100, 20))
    monkeypatch.setattr("pet.reporting.lines.monotonic", lambda: next(clock))
    with Terminal().progress("Work", 4) as advance:
        advance(1)
        advance(3)
        advance(0)
    with Terminal().progress("No work", 0) as advance:
        advance(0)
    assert capsys.readouterr().err == "Work: 25%, about 60 s left\nWork: done in 40 s\n"


def test_a_broken_tracker_loses_no_model(fit, monkeypatch, capsys):
    Path("broken.db").write_text("not a database" * 100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///" + str(Path("broken.db").absolute()))
    fit({"ipet.generations": 0}, observer=RunObserver("toy"))
    assert capsys.readouterr().err.count("MLflow is not recording") == 1
    assert Path("out/classifier/model.safetensors").exists()


def test_the_run_of_a_dead_process_is_closed(store):
    tracker, client = Tracker("toy"), MlflowClient(tracking_uri())
    dead, alive = (tracker.start_training(Training(name, name, {})) for name in "ab")
    with subprocess.Popen(["true"]) as process:
        client.set_tag(dead, "pet.process", f"{socket.gethostname()}:{process.pid}")
    Tracker("toy")
    assert [client.get_run(run).info.status for run in (dead, alive)] == ["KILLED", "RUNNING"]


def test_the_ui_serves_a_run_that_the_store_had_lost(toy, store, tiny_model):
    run_stages(Workspace(toy), Params.from_preset("quick", toy_settings(tiny_model) | PLAIN_PET))
    with running_ui() as link:
        address, _, route = link.partition("/#")
        assert route.startswith("/experiments/1/runs?viewStateShareKey=pet-results&")
        with urllib.request.urlopen(link) as page:
            assert b"MLflow" in page.read()
        runs = MlflowClient(address).search_runs(["1"])
        assert len(runs) == 7  # These are the parent, five members and the student.
        # A page of another site must not reach the runs by pointing its own name at this machine.
        with pytest.raises(urllib.error.HTTPError, match="403"):
            urllib.request.urlopen(urllib.request.Request(link, headers={"Host": "example.com"}))
