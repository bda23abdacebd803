"""Real DVC, driving the real stages on a tiny model. The tests share one project, in order."""

import fcntl
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from mlflow import MlflowClient
from pet.stages.lock_guard import mended
from ruamel.yaml import YAML
from support.toy import EVERY_STAGE, ROOT, contents, edit, toy_settings, write_toy_task

from pet.runtime.hashing import sha256

BIN = Path(sys.executable).parent
DOWNSTREAM = {"merge", "ensemble", "distill", "evaluate", "report"}
GIT_USER = {
    f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}
WATCHDOG = """\
import os, sys

def watch(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else None
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        with open(os.path.join(os.path.dirname(__file__), "hosts"), "a") as file:
            print(host, sys.argv, file=file)
        raise PermissionError(host)

sys.addaudithook(watch)
"""
"""Every Python process of these tests imports this."""


class Project:
    def __init__(self, root, watchdog):
        self.root, self.watchdog = root, watchdog

    def environment(self):
        """It is not activated, and holds none of the caller's own settings."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PET_", "MLFLOW_"))}
        path = os.pathsep.join(p for p in os.get_exec_path() if Path(p) != BIN)
        return inherited | GIT_USER | {"PATH": path, "PYTHONPATH": str(self.watchdog)}

    def git(self, *arguments):
        return subprocess.check_output(
            ["git", *arguments], cwd=self.root, env=self.environment(), text=True
        )

    def clone(self, root):
        self.git("clone", "-q", ".", root)
        (root / ".venv").symlink_to(sys.prefix)
        return Project(root, self.watchdog)

    def outputs(self):
        found = contents(self.root / "outputs") | {
            "metrics": (self.root / "metrics.json").read_bytes()
        }
        return {str(k): v for k, v in found.items() if not str(k).startswith("usage")}

    def call(self, program, *arguments, status=0, **environment):
        done = subprocess.run(
            [BIN / program, *arguments],
            cwd=self.root,
            env=self.environment() | environment,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def experiment(self, name):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/exps/**/{name}").strip()

    def kill(self, seconds, how):
        """Signal a `dvc repro` as a terminal would; False if it had finished by then."""
        options = {"cwd": self.root, "env": self.environment(), "process_group": 0}
        with subprocess.Popen([BIN / "dvc", "repro", "-q"], **options) as run:
            try:
                assert run.wait(seconds) == 0
            except subprocess.TimeoutExpired:
                os.killpg(run.pid, how)
                return True
        return False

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
        ".dvc/.gitignore",
    ):
        shutil.copy(ROOT / name, root / name)
    (root / ".venv").symlink_to(sys.prefix)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    write_toy_task(root)
    (watchdog := tmp_path_factory.mktemp("watchdog") / "sitecustomize.py").write_text(WATCHDOG)
    project = Project(root, watchdog.parent)
    project.settings = toy_settings(tiny_model) | {"split.labeled": "all", "seed": 0}
    project.call("pet", "use", "toy", "--preset=quick", *options(project.settings))
    project.call("dvc", "remote", "add", "-d", "shared", tmp_path_factory.mktemp("remote"))
    project.git("add", "-A")
    project.git("commit", "-qm", "Before any run")
    project.start = project.git("rev-parse", "HEAD").strip()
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
    assert parent.data.metrics["generation_1/low"] == metrics["comparison"]["generation_1"]["low"]
    assert "| Generation 1 | 60 |" in parent.data.tags["mlflow.note.content"]
    assert parent.data.tags["mlflow.source.git.commit"] == project.start
    assert sha256(project.root / "data/toy/pool.jsonl") in parent.data.tags["pet.data"]
    assert "torch" in json.loads(parent.data.tags["pet.libraries"])
    assert list(json.loads(parent.data.tags["pet.models"])) == [
        Path(project.settings["model"]).name
    ]
    files = {
        x.path for each in (None, "plots") for x in client.list_artifacts(parent.info.run_id, each)
    }
    assert {"report.html", "plots/confusion.svg", "plots/reliability.svg", "plots/losses"} <= files


def test_dvc_draws_the_plots(project):
    shown = json.loads(project.call("dvc", "plots", "show", "--json").stdout)
    assert not shown.get("errors")
    assert len(shown["data"]) == 4 + 7
    assert all(each[0]["content"]["data"]["values"] for each in shown["data"].values())


def test_a_pulled_clone_fills_mlflow_without_training(project, tmp_path):
    project.git("add", "-A")
    project.git("commit", "-qm", "The first run")
    project.call("dvc", "push")
    clone = project.clone(tmp_path / "clone")
    clone.call("dvc", "pull")
    assert contents(clone.root / "data/toy") == contents(project.root / "data/toy")
    cached = project.outputs()
    del cached["pool_labels.csv"]  # People type in it, so DVC does not cache it.
    assert clone.outputs() == cached
    with socket.create_server(("127.0.0.1", 0)) as taken:  # It fills the store before it serves.
        assert (
            "in use" in clone.call("pet", "ui", f"--port={taken.getsockname()[1]}", status=2).stderr
        )
    [parent] = [run for run in clone.runs()[1] if "accuracy" in run.data.metrics]
    assert len(clone.runs()[1]) == 8
    assert parent.data.tags["mlflow.source.git.commit"] == project.git("rev-parse", "HEAD").strip()
    assert not clone.members()


def test_a_clone_that_is_killed_on_its_way_gives_the_same_bytes(project, tmp_path, request):
    """`--kills 20` makes this thorough. A clone is killed at most five times, and then finishes."""
    rng, left = random.Random(0), request.config.getoption("kills")
    while left:
        clone, finished = project.clone(tmp_path / str(left)), {}
        clone.git("checkout", "-q", project.start)
        shutil.copytree(project.root / "data/toy", clone.root / "data/toy")
        for _ in range(min(left, 5)):
            if not clone.kill(rng.uniform(2, 22), signal.SIGKILL if left % 2 else signal.SIGINT):
                break
            left -= 1
            assert finished.items() <= (finished := clone.members()).items()
        clone.repro()
        assert finished.items() <= clone.members().items()
        assert clone.outputs() == project.outputs()
        assert "RUNNING" not in {run.info.status for run in clone.runs()[1]}


def test_a_lock_file_cut_anywhere_is_mended_so_that_dvc_takes_it(project):
    whole = (project.root / "dvc.lock").read_bytes()
    assert mended(whole) == whole
    third = whole.index(b"\n  choose:")
    for cut in {mended(whole[:length]) for length in range(third + 40)} - {b""}:
        COMPILED_LOCKFILE_SCHEMA(YAML(typ="safe").load(cut))
        assert whole.startswith(cut)
    assert mended(whole[:-3]) == whole[: whole.index(b"  report:\n")]


@pytest.mark.parametrize("left", [b"", b"schema: '2.0'\nstages:\n  a:\n    cmd: a\n  b:\n    cm"])
def test_a_process_that_outlasts_dvc_mends_its_lock_file(tmp_path, left):
    (tmp_path / ".dvc/tmp").mkdir(parents=True)
    (lock := tmp_path / "dvc.lock").write_bytes(left)
    code = "from pet.stages.lock_guard import guard_lock; guard_lock()"
    stage = f"DVC_STAGE=a {sys.executable} -c '{code}'"
    subprocess.run(f"{stage}; kill -9 0", shell=True, cwd=tmp_path, process_group=0)
    with (tmp_path / ".dvc/tmp/pet-guard").open() as token:
        fcntl.flock(token, fcntl.LOCK_EX)  # Until the guard has ended.
    assert lock.read_bytes().endswith(b"cmd: a\n") if left else not lock.exists()


def test_a_sweep_runs_experiments_that_can_be_compared(project):
    before, members = project.outputs(), project.members()
    swept = project.call("pet", "sweep", "--set=distill.temperature=1,4")
    assert set(re.findall(r"Running stage '(.+)'", swept.stderr)) == {
        "distill",
        "evaluate",
        "report",
    }
    assert (project.members(), project.git("status", "--porcelain")) == (members, "")
    [listed] = (project.root / "outputs/sweeps").glob("*.json")
    first, second = json.loads(listed.read_text())
    shutil.rmtree(listed.parent)
    assert project.outputs() == before
    assert f"{100 * second['accuracy']:.1f}" in swept.stdout
    names = first["experiment"], second["experiment"]
    [run] = [x for x in project.runs()[1] if x.data.tags.get("pet.experiment") == names[1]]
    assert run.info.run_name.startswith("temperature=4.0 ")
    compared = json.loads(
        project.call("pet", "compare", names[0], run.info.run_id, "--json").stdout
    )
    assert compared["params"] == {"distill.temperature": [1, 4]}
    assert compared["paired"]["rows"] == 60
    difference = json.loads(project.call("dvc", "metrics", "diff", *names, "--json").stdout)
    assert difference["metrics.json"]["calibration_error"]["diff"]


def test_a_queued_run_uses_the_code_as_it_was(project):
    project.call("dvc", "exp", "run", "--queue", "--name=queued", "-S", "zero_shot.enabled=true")
    (source := project.root / "pet/steps/evaluate.py").write_text("raise SystemExit(9)\n")
    try:
        project.call("dvc", "exp", "run", "--run-all", PATH=f"{BIN}:{os.environ['PATH']}")
    finally:
        project.call("dvc", "queue", "stop")
        project.git("checkout", source)
    assert (
        "zero_shot"
        in json.loads(project.git("show", f"{project.experiment('queued')}:metrics.json"))[
            "comparison"
        ]
    )


def test_a_new_temperature_reruns_only_distill_and_what_follows(project):
    earlier = sum("accuracy" in run.data.metrics for run in project.runs()[1])
    project.set(**{"distill.temperature": 3})
    assert project.repro() == ({"distill", "evaluate", "report"}, set())
    parents = [run.data.tags.get("mlflow.parentRunId") for run in project.runs()[1]]
    assert {parents.count(parent) for parent in parents if parent} == {7}
    assert parents.count(None) == len(set(parents)) - 1 == earlier + 1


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


def test_nothing_was_sent_to_another_host(project):
    assert list(project.watchdog.glob("hosts")) == [], (project.watchdog / "hosts").read_text()
    lookup = "import socket; socket.getaddrinfo('127.0.0.2', 1)"
    project.call("python", "-c", lookup, status=1)
    assert (project.watchdog / "hosts").exists()
