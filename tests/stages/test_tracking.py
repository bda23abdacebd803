"""What MLflow is given, and how projects share one store."""

import ast
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path

import mlflow
import pytest
from mlflow import MlflowClient
from packaging.utils import canonicalize_name
from pet.stages.tracking.store import tracking_uri
from pet.stages.tracking.tracker import Tracker
from support.toy import ROOT, write_toy_task

from pet import Classifier, PetError
from pet.runtime.files import read_json
from pet.runtime.observer import Result, Training

UNTAUGHT = {"ipet.generations": 0, "train.steps": 1, "distill.steps": 1}
LIMITS = ("MLFLOW_HTTP_REQUEST_TIMEOUT", "MLFLOW_HTTP_REQUEST_MAX_RETRIES")


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in (*LIMITS, "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
        monkeypatch.delenv(name, raising=False)


def imported_libraries(module, seen):
    """The libraries that importing one of our modules imports."""
    if module in seen or module.partition(".")[0] != "pet":
        return set() if module in seen else {module.partition(".")[0]}
    seen.add(module)
    try:
        spec = find_spec(module)
    except ModuleNotFoundError:  # A name in a module.
        return set()
    found = set()
    for node in ast.parse(Path(spec.origin).read_text()).body if spec else []:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in {prefix[:-1], *(prefix + alias.name for alias in node.names)} - {""}:
                found |= imported_libraries(name, seen)
    return found


def test_a_logged_model_is_complete_and_holds_nothing_local(fit, toy, store, tiny_model):
    Path("uv.lock").write_text("version = 1\n")
    Path("pyproject.toml").write_text('[project]\nname = "private"\n')
    Path(".python-version").write_text("3.11\n")
    task = Path("tasks/toy.yaml")
    task.write_text(task.read_text().replace("data/toy", str(toy / "data/toy")))
    result = fit(UNTAUGHT).result
    result = replace(result, classifier=toy / "out/classifier", artifacts={})
    uri = Tracker("toy").log_result(result, {})

    client = MlflowClient(tracking_uri())
    logged = client.get_logged_model(uri.removeprefix("models:/"))
    folder = Path(logged.artifact_location.removeprefix("file://"))
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not {"uv.lock", "pyproject.toml", ".python-version"} & {path.name for path in files}
    tags = [run.data.tags for run in client.search_runs([logged.experiment_id])]
    held = {str(path): path.read_bytes() for path in files}
    held["tags"] = json.dumps([*tags, logged.tags, logged.params]).encode()
    for name, content in held.items():
        for local in (toy, Path(tiny_model).parent, ROOT, sys.prefix):
            assert f"{local}/".encode() not in content, name
    assert logged.status == "READY"
    assert "accuracy" in {metric.key for metric in logged.metrics}
    assert len(mlflow.pyfunc.load_model(uri).predict({"text": ["a cat"]})) == 1

    listed = {line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()}
    seen, providers = set(), packages_distributions()
    needed = imported_libraries("pet.stages.tracking.served", seen)
    for module in (Classifier.__module__, "pet.models.student", "pet.members.ensemble"):
        needed |= imported_libraries(module, seen)
    assert "torch" in needed
    for library in needed - sys.stdlib_module_names:
        offered = set(map(canonicalize_name, providers[library]))
        assert offered & set(map(canonicalize_name, listed)), library


def git(*arguments):
    identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def server(tmp_path, empty_store, monkeypatch):
    """A client of a store which the code under test takes for a server."""
    client = MlflowClient(f"sqlite:///{shutil.copy(empty_store, tmp_path / 'shared.db')}")
    monkeypatch.setattr("pet.stages.tracking.tracker.open_client", lambda: client)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    return client


def experiment(folder, monkeypatch, task="data"):
    monkeypatch.setenv("DVC_ROOT", str(folder))
    return Tracker(task).experiment


def test_only_clones_share_an_experiment_on_a_server(toy, server, monkeypatch):
    for name in ("first", "second", "plain", "other"):
        write_toy_task(toy / name)
    for name in ("first", "second"):
        git("-C", name, "init")
        git("-C", name, "commit", "--allow-empty", "-m", name)
        git("clone", name, f"{name}-clone")
    folders = ["first", "first-clone", "second", "second-clone", "plain", "plain", "other"]
    found = [experiment(toy / name, monkeypatch) for name in folders]
    assert found == ["1", "1", "2", "2", "3", "3", "4"]
    assert server.get_experiment("1").name == "data"

    strangers = server.create_experiment("tickets")
    server.delete_experiment(strangers)
    assert experiment(toy / "first", monkeypatch, "tickets") != strangers
    assert server.get_experiment(strangers).lifecycle_stage == "deleted"

    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "team")
    [team] = {experiment(toy / name, monkeypatch) for name in ("first", "second")}
    assert server.get_experiment(team).name == "team"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "2")
    with pytest.raises(PetError, match="Set only one"):
        Tracker("data")
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    assert experiment(toy / "first", monkeypatch) == "2"

    monkeypatch.delenv("MLFLOW_EXPERIMENT_ID")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.tracking_uri)
    earlier = server.create_experiment("news")  # As release 0.4.0 made it in a user's own file.
    assert experiment(toy / "first", monkeypatch, "news") == earlier


def test_a_new_project_keeps_its_experiment_when_it_is_cloned(pet, toy, server, monkeypatch):
    pet("init", "mine", "--data=data/toy/labeled.jsonl")
    before = experiment(toy / "mine", monkeypatch)
    git("-C", "mine", "add", "-A")
    git("-C", "mine", "commit", "-m", "start")
    git("clone", "mine", "clone")
    assert experiment(toy / "clone", monkeypatch) == before != experiment(toy, monkeypatch)


def test_only_small_requests_have_the_short_timeout(finished, toy, server, monkeypatch):
    limits = {}

    def watch(method):
        def note(*_, **__):
            limits[method] = [os.environ.get(name) for name in LIMITS]

        monkeypatch.setattr(server, method, note)

    watch("set_terminated")
    watch("log_artifacts")
    tracker, record = Tracker("demo"), Training("student", "f", {})
    tracker.end_training(tracker.start_training(record), record, 0, "FINISHED")
    assert limits["set_terminated"] == ["20", "1"]
    tracker.log_result(Result.of(read_json(finished / "out/report.json")), {})
    assert limits["log_artifacts"] == [None, None]

    monkeypatch.setenv(LIMITS[0], "300")
    tracker.end_training(tracker.start_training(record), record, 0, "FINISHED")
    assert limits["set_terminated"] == ["300", "1"]
