"""Real DVC, driving the real stages on a tiny model. The tests share one project, in order."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import EVERY_STAGE, ROOT, edit, toy_settings, write_toy_task
from mlflow import MlflowClient

BIN = Path(sys.executable).parent
DOWNSTREAM = {"merge", "ensemble", "distill", "evaluate", "report"}


class Project:
    def __init__(self, root):
        self.root = root

    def call(self, program, *arguments, status=0, **environment):
        # The environment is not activated, and holds none of the caller's own settings.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PET_", "MLFLOW_"))}
        path = os.pathsep.join(p for p in os.get_exec_path() if Path(p) != BIN)
        done = subprocess.run(
            [BIN / program, *arguments],
            cwd=self.root,
            env=inherited | {"PATH": path} | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def set(self, **changes):
        self.call("pet", "use", "toy", *options(changes))

    def repro(self):
        """The stages that ran, and the members that were trained for it."""
        before = self.members()
        ran = set(re.findall(r"Running stage '(.+)'", self.call("dvc", "repro").stdout))
        return ran, {name for key, name in self.members().items() if key not in before}

    def members(self):
        histories = (self.root / ".pet-cache/history").glob("*")
        return {(p.name, p.stat().st_ino): json.loads(p.read_text())["name"] for p in histories}

    def runs(self):
        client = MlflowClient(f"sqlite:///{self.root}/mlflow.db")
        return client, client.search_runs([client.get_experiment_by_name("toy").experiment_id])


def options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def generation(number, *patterns):
    return {f"generation {number}, {name}-0" for name in patterns or ("first", "last", "topic")}


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_model):
    root = tmp_path_factory.mktemp("project")
    for name in ("pet", "stages", "presets"):
        shutil.copytree(ROOT / name, root / name, symlinks=True)
    (root / ".dvc").mkdir()
    for name in (
        "dvc.yaml",
        "params.yaml",
        "requirements.txt",
        ".dvcignore",
        ".gitignore",
        ".dvc/config",
    ):
        shutil.copy(ROOT / name, root / name)
    (root / ".venv").symlink_to(sys.prefix)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    write_toy_task(root)
    project = Project(root)
    project.settings = toy_settings(tiny_model) | {"split.labeled": "all", "seed": 0}
    project.call("pet", "use", "toy", "--preset=quick", *options(project.settings))
    project.first = project.repro()
    return project


def test_the_first_run_trains_everything_and_the_second_nothing(project):
    ran, trained = project.first
    members = {"train", *(f"ipet@{g}" for g in range(1, 6))}
    optional = {"pretrain", "tune", "zero_shot", "supervised"}
    assert ran == {"prepare", "schedule", "choose", *optional, *members, *DOWNSTREAM}
    assert trained == generation(0) | generation(1)
    assert project.repro() == (set(), set())
    assert "Accuracy" in project.call("pet", "summary").stdout


def test_fit_gives_the_same_classifier_and_predictions(project, tmp_path):
    elsewhere = {"PET_CACHE_DIR": str(tmp_path / "cache"), "DVC_ROOT": str(tmp_path)}
    arguments = ["tasks/toy.yaml", "--out", tmp_path, *options(project.settings)]
    project.call("pet", "fit", *arguments, **elsewhere)
    assert (tmp_path / "metrics.json").read_text() == (project.root / "metrics.json").read_text()
    staged, fitted = (
        project.call("pet", "predict", folder, "data/toy/test.jsonl").stdout.splitlines()
        for folder in ("outputs/classifier", tmp_path / "classifier")
    )
    assert staged == fitted
    assert len(staged) == 60
    first = json.loads(staged[0])
    assert list(first) == ["label", "probabilities"]
    assert first["label"] == max(first["probabilities"], key=first["probabilities"].get)


def test_mlflow_holds_the_run(project):
    client, runs = project.runs()
    [parent] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = {run.info.run_name: run for run in runs if run is not parent}
    metrics = json.loads((project.root / "metrics.json").read_text())
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert len(runs) == 8
    assert parent.data.metrics["accuracy"] == metrics["accuracy"]
    assert (parent.data.params["alpha"], parent.data.params["temperature"]) == ("0.99", "2.0")
    curve = client.get_metric_history(parent.info.run_id, "generation_accuracy")
    assert [m.value for m in curve] == [g["accuracy"] for g in metrics["generations"].values()]
    member = children["generation 1, first-0"]
    assert len(client.get_metric_history(member.info.run_id, "loss")) == 4
    assert {"loss_ce", "loss_mlm", "peak_ram_mib", "tokens_per_second"} <= set(member.data.metrics)
    assert "seed" in member.data.params
    assert "loss_kl" in children["student"].data.metrics


def test_a_new_temperature_reruns_only_distill_and_what_follows(project):
    project.set(**{"distill.temperature": 3})
    assert project.repro() == ({"distill", "evaluate", "report"}, set())
    parents = [run.data.tags.get("mlflow.parentRunId") for run in project.runs()[1]]
    assert sorted(parents.count(parent) for parent in set(parents)) == [2, 7, 7]


def test_one_more_generation_trains_only_that_one(project):
    project.set(**{"ipet.generations": 2})
    assert project.repro() == ({"schedule", "ipet@2", "ipet@3", *DOWNSTREAM}, generation(2))


def test_an_edited_pattern_retrains_only_its_members_in_generation_0(project):
    edit(project.root / "tasks/toy.yaml", "{mask} : {text}", "very {mask} : {text}")
    _, trained = project.repro()
    assert {name for name in trained if name.startswith("generation 0")} == generation(0, "first")


def test_the_baselines_are_stages_of_their_own(project):
    project.set(
        **{k: v for k, v in EVERY_STAGE.items() if k.startswith(("zero_shot", "supervised"))}
    )
    ran = {"zero_shot", "supervised", "evaluate", "report"}
    assert project.repro() == (ran, {"supervised baseline"})
    baselines = json.loads((project.root / "metrics.json").read_text())["baselines"]
    [parent] = [run for run in project.runs()[1] if "supervised/accuracy" in run.data.metrics]
    for name in ("majority", "zero_shot", "supervised"):
        assert parent.data.metrics[f"{name}/accuracy"] == baselines[name]["accuracy"]


def test_a_bad_parameter_is_one_message_and_loses_nothing(project):
    before = (project.root / "outputs/classifier/model.safetensors").read_bytes()
    project.repro()
    good = (project.root / "params.yaml").read_text()
    (project.root / "params.yaml").write_text(re.sub(r"temperature: \S+", "temperature: -1", good))
    message = "Error: params.yaml: distill.temperature is -1, but should be greater than 0.\n"
    assert project.call("pet", "distill", status=2).stderr == message
    assert message in project.call("dvc", "repro", status=255).stderr
    (project.root / "params.yaml").write_text(good)
    assert project.repro() == (set(), set())
    assert (project.root / "outputs/classifier/model.safetensors").read_bytes() == before


def test_a_data_file_that_dvc_does_not_watch_is_refused(project):
    shutil.copy(project.root / "data/toy/pool.jsonl", project.root / "pool.jsonl")
    edit(project.root / "tasks/toy.yaml", "data/toy/pool.jsonl", "pool.jsonl")
    assert "DVC watches only data/toy/" in project.call("dvc", "repro", status=255).stderr
