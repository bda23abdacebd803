"""What the stages declare, import, print and log."""

import ast
import importlib
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from conftest import EVERY_STAGE, ROOT, TASK, Recorder, default_recipe, edit, toy_settings
from mlflow import MlflowClient
from pet.stages import project
from pet.stages.observer import RunObserver
from pet.stages.terminal import Terminal
from pet.stages.tracking import Tracker, tracking_uri
from pydantic import BaseModel

from pet.api import fit_task
from pet.data.dataset import load_dataset
from pet.steps.generation import train_generation
from pet.steps.prepare import prepare
from pet.steps.report import load_result
from pet.steps.workspace import Workspace
from pet.values.documents import read_yaml
from pet.values.errors import PetError
from pet.values.observer import Result, Training
from pet.values.params import Params, flatten
from pet.values.task import Task

PET = Path(sys.executable).with_name("pet")


class Spy:
    """Stands in for the parameters, and lists the keys that are read."""

    def __init__(self, values, read, prefix=""):
        self._values, self._read, self._prefix = values, read, prefix

    def __getattr__(self, name):
        value = getattr(self._values, name)
        if isinstance(value, BaseModel):
            return Spy(value, self._read, f"{self._prefix}{name}.")
        keys = flatten(self._values.model_dump()) if callable(value) else [name]
        self._read.update(self._prefix + key for key in keys)
        return value


def run_step(name, workspace, params):
    if name == "prepare":
        prepare(
            load_dataset(Task.load(Path("tasks/toy.yaml")), Recorder()),
            workspace,
            params,
            Recorder(),
        )
    elif name == "train" or name.startswith("ipet"):
        train_generation(int(name.partition("@")[2] or 0), workspace, params, Recorder())
    else:
        module = "baselines" if name in ("zero_shot", "supervised") else name
        getattr(importlib.import_module(f"pet.steps.{module}"), name)(workspace, params, Recorder())


def declared_stages():
    for name, stage in read_yaml(ROOT / "dvc.yaml")["stages"].items():
        for key, item in stage.get("foreach", {"": ""}).items():
            body = stage.get("do", stage)
            paths = {
                role: [
                    p.replace("${key}", str(key)).replace("${item}", str(item))
                    for p in body.get(role, [])
                ]
                for role in ("deps", "outs")
            }
            yield f"{name}@{key}".rstrip("@"), body["params"], paths


@pytest.mark.parametrize("final", [{"distill.repetitions": 2}, {"distill.model": "none"}, None])
def test_each_stage_reads_only_what_it_declares(toy, tiny_model, final):
    """Each step runs in a folder that holds its declared inputs and nothing else.

    An optional input that a stage failed to declare would go unread, so the result is compared too.
    """
    if final is None:  # The default method, on a task with no patterns.
        Path("tasks/toy.yaml").write_text(TASK.partition("patterns:")[0])
    settings = toy_settings(tiny_model) | EVERY_STAGE | (final or default_recipe(tiny_model))
    params = Params.from_preset("quick", settings)
    for name, keys, paths in declared_stages():
        alone, read = toy / "alone" / name, set()
        for path in paths["deps"]:
            if path.startswith(("outputs", "metrics")):
                (alone / path).parent.mkdir(parents=True, exist_ok=True)
                (alone / path).symlink_to(toy / path)
        run_step(name, Workspace(alone), Spy(params, read))
        assert read or name.startswith("ipet")
        keys = [*keys, "ray"]  # Where a stage runs changes none of its outputs.
        assert {k for k in read if k not in keys and k.split(".")[0] not in keys} == set(), name
        for path in paths["outs"] or ["metrics.json"]:
            (toy / path).parent.mkdir(parents=True, exist_ok=True)
            (alone / path).rename(toy / path)
        assert {"pet", "stages"} <= set(paths["deps"])
    together = Recorder()
    fit_task(Task.load(Path("tasks/toy.yaml")), params, Path("together"), together)
    staged = load_result(Workspace(toy))
    assert staged.metrics == together.result.metrics
    assert [each.fingerprint for each in staged.trainings] == [
        each.fingerprint for each in together.result.trainings
    ]


def test_each_layer_imports_only_those_below_it():
    layers = ["values", "data", "numeric", "neural", "steps"]
    for path in (ROOT / "pet").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
        imports = {module.removeprefix("pet.").partition(".")[0] for module in modules}
        banned = {"dvc", "mlflow", "typer", "rich", "stages"}
        if path.parent.name in layers:
            banned |= set(layers[layers.index(path.parent.name) + 1 :])
        if path.parent.name in ("values", "data", "numeric"):
            banned |= {"torch", "transformers"}
        assert not imports & banned, path


def test_light_stages_import_nothing_heavy():
    modules = "pet.stages.cli, pet.steps.schedule, pet.steps.merge, pet.steps.generation"
    modules += ", pet.steps.pretrain, pet.steps.ensemble, pet.steps.baselines, pet.steps.choose"
    code = f"import sys, {modules}; print({{'torch', 'transformers', 'mlflow'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_params_edited_during_a_stage_fail_it(toy):
    Path("params.yaml").write_text((ROOT / "params.yaml").read_text())
    with pytest.raises(PetError, match="changed while this stage ran"), project.stage():
        edit("params.yaml", "seed: ", "seed: 1")


def result(recall):
    metrics = {"accuracy": 0.5, "macro_f1": 0.5, "recall": recall, "generations": {}}
    metrics["rows"] = {"test": 2, "labeled": 2}
    student = Training("student", "f", {"examples": 2}, [{"loss": 1.0}])
    return Result(Params.from_preset("quick").model_dump(), metrics, [student])


def test_labels_stay_text_in_the_terminal_and_in_mlflow(toy, capsys):
    labels = ["[red]a[/red]", "\x1b[2Jb", "../c?", "../c!", ":smile:"]
    RunObserver("demo").finished(result(dict.fromkeys(labels, 0.5)))
    printed = capsys.readouterr()
    assert all(text in printed.out for text in ("[red]a[/red]", r"\x1b[2Jb", ":smile:"))
    assert "not recording" not in printed.err
    [parent] = MlflowClient(tracking_uri()).search_runs(["1"], "metrics.accuracy > 0")
    assert len([name for name in parent.data.metrics if name.startswith("recall/")]) == len(labels)


def test_progress_is_plain_lines_off_a_terminal(monkeypatch, capsys):
    clock = iter(range(0, 100, 20))
    monkeypatch.setattr("pet.values.lines.monotonic", lambda: next(clock))
    with Terminal().progress("Work", 4) as advance:
        advance(1)
        advance(3)
    assert capsys.readouterr().err == "Work: 25%, about 60 s left\nWork: done in 40 s\n"


def test_a_broken_tracker_loses_no_model(fit, monkeypatch, capsys):
    Path("broken.db").write_text("not a database" * 100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///" + str(Path("broken.db").absolute()))
    fit({"ipet.generations": 0}, observer=RunObserver("toy"))
    assert capsys.readouterr().err.count("MLflow is not recording") == 1
    assert Path("out/classifier/model.safetensors").exists()


def test_the_run_of_a_dead_process_is_closed(toy):
    tracker, client = Tracker("toy"), MlflowClient(tracking_uri())
    dead, alive = (tracker.start_training(Training(name, name, {})) for name in "ab")
    with subprocess.Popen(["true"]) as process:
        client.set_tag(dead, "pet.process", f"{socket.gethostname()}:{process.pid}")
    Tracker("toy")
    assert [client.get_run(run).info.status for run in (dead, alive)] == ["KILLED", "RUNNING"]


def test_the_ui_serves_a_run_that_the_store_had_lost(toy, tiny_model, monkeypatch):
    params = Params.from_preset("quick", toy_settings(tiny_model))
    for name, _, _ in declared_stages():
        run_step(name, Workspace(toy), params)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    monkeypatch.setenv("PATH", str(PET.parent))  # MLflow would look for a Docker daemon.
    with subprocess.Popen([PET, "ui", f"--port={port}"], stdout=subprocess.PIPE, text=True) as ui:
        try:
            link = next(line for line in ui.stdout if line.startswith("MLflow is at")).split()[-1]
            assert link.endswith(f":{port}/#/experiments/1/runs?workflowType=machine_learning")
            with urllib.request.urlopen(link) as page:
                assert b"MLflow" in page.read()
            assert len(MlflowClient(f"http://127.0.0.1:{port}").search_runs(["1"])) == 8
        finally:
            ui.send_signal(signal.SIGTERM)
