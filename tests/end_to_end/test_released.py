"""What 0.4.0 stored still opens. tests/released/record.py had that release write the files."""

import json
import lzma
import os
import socket
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient
from pet.stages.project import dvc_yaml
from pet.stages.project.layout import last_result
from pet.stages.tracking.store import tracking_uri
from pet.stages.tracking.tracker import Tracker
from support.toy import ROOT, edit, read_rows
from support.tracking import logged

from pet import Classifier
from pet.config.documents import read_yaml
from pet.config.params import flatten
from pet.runtime.files import read_json

RELEASED = ROOT / "tests/released/0.4.0"
ANSWERS = read_json(RELEASED / "answers.json")
DVC_YAML = Path("dvc.yaml")


@pytest.mark.parametrize("name", ANSWERS["classifiers"])
def test_a_classifier_gives_the_same_answers_and_can_be_saved_again(name, tmp_path):
    rows, recorded = ANSWERS["rows"], ANSWERS["classifiers"][name]
    opened = Classifier.load(RELEASED / name)
    opened.save(tmp_path / "again")
    for classifier in (opened, Classifier.load(tmp_path / "again")):
        assert classifier.labels == recorded["labels"]
        assert classifier.predict(rows) == recorded["predictions"]
        found = classifier.predict_proba(rows)
        np.testing.assert_allclose(found, recorded["probabilities"], atol=1e-5)


@pytest.fixture
def project(toy, monkeypatch):
    """The working folder is a project that 0.4.0 made and ran."""
    with tarfile.open(RELEASED / "project.tar.xz") as archive:
        archive.extractall("project", filter="data")
    monkeypatch.chdir("project")


def test_commands_that_only_read_need_no_upgrade(pet, project):
    before, metrics = DVC_YAML.read_bytes(), read_json(Path("metrics.json"))
    assert f"{metrics['accuracy']:.1%}" in pet("summary").out
    compared = json.loads(pet("compare", ".", ".", "--json").out)
    assert compared["accuracy"] == [metrics["accuracy"]] * 2
    assert compared["paired"]
    test = Path("data/toy/test.jsonl")
    answers = map(json.loads, pet("predict", "outputs/classifier", test).out.splitlines())
    right = [x["label"] == row["label"] for x, row in zip(answers, read_rows(test), strict=True)]
    assert np.mean(right) == pytest.approx(metrics["accuracy"])

    assert "models:/old/1" in pet("register", "old").out
    client = MlflowClient(tracking_uri())
    run = client.get_run(client.get_model_version("old", "1").run_id)
    assert run.data.metrics["accuracy"] == metrics["accuracy"]
    assert "report.html" in {each.path for each in client.list_artifacts(run.info.run_id)}
    assert "The settings are the same." in pet("compare", run.info.run_id).out

    assert DVC_YAML.read_bytes() == before


def test_its_mlflow_database_opens_and_its_result_is_listed_beside_new_ones(pet, project):
    dump = lzma.decompress((RELEASED / "mlflow.sql.xz").read_bytes()).decode()
    with closing(sqlite3.connect("mlflow.db")) as database:
        database.executescript(dump.replace("{project}", str(Path.cwd())))
    client, [old], trainings = logged()
    # `pet ui` brings the store up to date before it finds that its port is taken.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in pet("ui", f"--port={taken.getsockname()[1]}", status=2).err
    _, [same], unchanged = logged()
    assert (same.info.run_id, len(unchanged)) == (old.info.run_id, len(trainings))
    view = client.get_experiment(old.info.experiment_id).tags["mlflow.sharedViewState.pet-results"]
    assert "metrics.`accuracy`" in view

    result = last_result()
    Tracker("toy").log_result(
        replace(result, params=result.params | {"seed": 5}, classifier=None), {}
    )
    new = next(run for run in logged()[1] if run.info.run_id != old.info.run_id)
    assert new.info.run_name.startswith("seed=5")
    assert new.info.experiment_id == old.info.experiment_id
    # Programs read the metrics that its docs name.
    named = ("accuracy", "macro_f1", "monitor", "calibration", "f1/", "recall/", "teacher/")
    kept = {key: x for key, x in old.data.metrics.items() if key.startswith(named)}
    assert len(kept) > 10
    assert kept.items() <= new.data.metrics.items()


def test_an_unedited_project_gets_the_current_pipeline_and_keeps_its_settings(pet, project):
    settings = flatten(read_yaml(Path("params.yaml")))
    assert "run `pet use toy`" in pet("version", status=2).err
    assert "this release's stages" in pet("use", "toy").out
    assert DVC_YAML.read_text() == dvc_yaml.pipeline()
    assert not list(Path().glob("dvc.yaml.*"))
    lost = settings.items() - flatten(read_yaml(Path("params.yaml"))).items()
    assert lost == {("merge.scale", True)}
    pet("version")


def test_an_upgrade_keeps_what_the_user_added_and_a_copy_of_what_they_changed(pet, project):
    own = "  label:\n    cmd: sh stage.sh predict outputs/classifier ${new}  # Nightly.\n"
    edit(DVC_YAML, "  report:\n", own + "  report:\n")
    edit(DVC_YAML, "stage.sh train", "stage.sh train 2> train.log")
    edit(DVC_YAML, "\nplots:\n", "\nvars: [new: a.csv]\nplots:\n  - a.png\n  - b.csv: {x: day}\n")
    edited = DVC_YAML.read_text()
    Path("dvc.yaml.old-1").write_text("An earlier copy.")
    assert "kept as dvc.yaml.old-2" in pet("use", "toy").out
    assert Path("dvc.yaml.old-2").read_text() == edited

    Path("expected.yaml").write_text(dvc_yaml.pipeline())
    expected = read_yaml(Path("expected.yaml")) | {"vars": [{"new": "a.csv"}]}
    expected["stages"]["label"] = {"cmd": "sh stage.sh predict outputs/classifier ${new}"}
    expected["plots"] += ["a.png", {"b.csv": {"x": "day"}}]
    assert read_yaml(DVC_YAML) == expected
    assert "# Nightly." in DVC_YAML.read_text()


def test_an_edit_to_a_current_pipeline_stays_until_our_stages_change(pet, project, monkeypatch):
    pet("use", "toy")
    edit(DVC_YAML, "stage.sh train", "stage.sh train 2> train.log")
    edit(DVC_YAML, "  report:\n", "  own:\n    cmd: python own.py\n  report:\n")
    edited = DVC_YAML.read_text()
    pet("version")
    pet("use", "toy")
    assert DVC_YAML.read_text() == edited

    later = Path("later.yaml")
    later.write_text((ROOT / "dvc.yaml").read_text() + "# A comment changes no stage.\n")
    monkeypatch.setattr(dvc_yaml, "packaged", lambda name: later)
    pet("version")
    monkeypatch.setattr(dvc_yaml, "_RETIRED_STAGES", ["own"])  # Its command is not ours.
    edit(later, "run.sh report", "run.sh report --new")
    assert "run `pet use toy`" in pet("version", status=2).err
    pet("use", "toy")
    stages = read_yaml(DVC_YAML)["stages"]
    assert stages["report"]["cmd"] == "sh stage.sh report --new"
    assert stages["own"] == {"cmd": "python own.py"}


def test_a_pipeline_with_no_stages_gets_a_remedy_that_works(pet, project):
    DVC_YAML.write_text("")
    assert "lists no stages. Delete it" in pet("use", "toy", status=2).err
    DVC_YAML.unlink()
    pet("use", "toy")
    assert DVC_YAML.read_text() == dvc_yaml.pipeline()


def test_dvc_stops_before_it_deletes_a_result_and_runs_after_the_upgrade(pet, project):
    def repro():
        command, variables = [sys.executable, "-m", "dvc", "repro"], {"DVC_NO_ANALYTICS": "1"}
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    def outputs():
        files = [path for path in Path("outputs").rglob("*") if path.is_file()]
        return {path: path.read_bytes() for path in files if path.name != "version.json"}

    subprocess.run(["git", "init", "--quiet"], check=True)
    Path(".pet-python").write_text(sys.executable)
    before, refused = outputs(), repro()
    assert refused.returncode
    assert "run `pet use toy`" in refused.stderr
    assert outputs() == before

    pet("use", "toy")
    done = repro()
    assert done.returncode == 0, done.stderr
    assert "Running stage 'report'" in done.stdout
    assert Classifier.load("outputs/classifier").labels == ["animal", "fruit", "tool"]
