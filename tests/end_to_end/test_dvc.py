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
from support.pipeline import declared_stages, run_stages
from support.toy import (
    EVERY_STAGE,
    ROOT,
    change_weights,
    contents,
    edit,
    toy_settings,
    write_toy_task,
)

from pet.config.params import Params
from pet.runtime.hashing import sha256
from pet.steps.workspace import Workspace

BIN = Path(sys.executable).parent
STAGES = {name for name, _, _ in declared_stages()}
STUDENT = {"schedule", "distill", "evaluate", "report"}
"""The stages that run after a change to the student's settings."""
MEMBERS = ("embedding encoder", "common words", "first-0", "last-0", "topic-0")
TRAININGS = 2 * len(MEMBERS) + 2  # The student and the supervised baseline are the others.
GIT_USER = {
    f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}
WATCHDOG = """\
import os, sys

def note(name, *facts):
    with open(os.path.join(os.path.dirname(__file__), name), "a") as file:
        print(*facts, file=file)

def watch(event, arguments):
    source = getattr(arguments[0], "co_filename", "") if event == "exec" else ""
    if source.endswith(("-packages/torch/__init__.py", "-packages/transformers/__init__.py")):
        note("libraries", source.split("/")[-2])
    if "/pet/steps/" in source and "DVC_STAGE" in os.environ:
        note("code", source.startswith(os.getcwd() + "/pet/"))
    if event == "open" and "CUT_THE_LOCK" in os.environ and "dvc.lock', 'w" in str(arguments):
        os.truncate(arguments[0], 0)
        os.killpg(0, 9)
    host = arguments[0] if event == "socket.getaddrinfo" else None
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        note("hosts", host, sys.argv)
        raise PermissionError(host)

sys.addaudithook(watch)
"""
"""Every Python process of these tests imports this."""


class Project:
    def __init__(self, root, watchdog):
        self.root, self.watchdog = root, watchdog

    def seen(self, name):
        """What the watchdog has noted under this name since the last call."""
        (path := self.watchdog / name).touch()
        lines = set(path.read_text().splitlines())
        path.unlink()
        return lines

    def environment(self):
        """It is not activated, and holds none of the caller's own settings, as in a container."""
        own = ("PET_", "MLFLOW_", "SHELL")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(own)}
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
        found = {str(k): v for k, v in contents(self.root / "outputs").items()}
        found["metrics"] = (self.root / "metrics.json").read_bytes()
        return {k: v for k, v in found.items() if not re.match("usage|.*edited", k)}

    def call(self, program, *arguments, status=0, **environment):
        done = subprocess.run(
            [BIN / program, *arguments],
            cwd=self.root,
            env=self.environment() | environment,
            capture_output=True,
            text=True,
            timeout=240,
            process_group=0,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def kill(self, seconds, how):
        """Signal a `dvc repro` as a terminal would, and return the stages that it had begun."""
        options = {"cwd": self.root, "env": self.environment(), "process_group": 0, "text": True}
        with subprocess.Popen([BIN / "dvc", "repro"], stdout=subprocess.PIPE, **options) as run:
            try:
                assert run.wait(seconds) == 0
            except subprocess.TimeoutExpired:
                os.killpg(run.pid, how)
            return stages_in(run.stdout.read())

    def set(self, changes):
        self.call("pet", "use", "toy", *options(changes))

    def repro(self, *targets):
        """The stages that ran, and the members that were trained for it."""
        before = self.members()
        ran = stages_in(self.call("dvc", "repro", *targets).stdout)
        return ran, self.trained_since(before)

    def add_statement(self, source):
        with (self.root / source).open("a") as file:
            file.write("UNUSED = 1\n")

    def trained_since(self, before):
        return {name for key, name in self.members().items() if key not in before}

    def members(self):
        histories = (self.root / ".pet-cache/history").glob("*")
        return {(p.name, p.stat().st_ino): json.loads(p.read_text())["name"] for p in histories}

    def runs(self):
        client = MlflowClient(f"sqlite:///{self.root}/mlflow.db")
        return client, client.search_runs([client.get_experiment_by_name("toy").experiment_id])


def options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def stages_in(printed):
    return set(re.findall(r"Running stage '(.+)'", printed))


def generation(number):
    return {f"generation {number}, {name}" for name in MEMBERS}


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
    project.encoder = shutil.copytree(tiny_model, tmp_path_factory.mktemp("models") / "encoder")
    baselines = {k: v for k, v in EVERY_STAGE.items() if k.startswith(("zero_shot", "supervised"))}
    project.settings = toy_settings(tiny_model) | baselines
    project.settings["embedding.model"] = str(project.encoder)
    project.call("pet", "use", "toy", "--preset=quick", *options(project.settings))
    project.call("dvc", "remote", "add", "-d", "shared", tmp_path_factory.mktemp("remote"))
    project.git("add", "-A")
    project.git("commit", "-qm", "Before any run")
    project.start = project.git("rev-parse", "HEAD").strip()
    project.first = project.repro()
    return project


def test_the_first_run_trains_everything_and_the_second_nothing(project):
    assert project.first == (STAGES, generation(0) | generation(1) | {"supervised baseline"})
    assert project.seen("libraries") == {"torch", "transformers"}
    assert project.repro() == ({"schedule"}, set())
    assert project.seen("libraries") == set()


def test_fit_gives_the_same_classifier_and_metrics(project, pet, store):
    pet("fit", "tasks/toy.yaml", "--out=fitted", *options(project.settings))
    assert Path("fitted/metrics.json").read_text() == (project.root / "metrics.json").read_text()
    assert contents("fitted/classifier") == contents(project.root / "outputs/classifier")


def test_mlflow_holds_the_run(project):
    client, runs = project.runs()
    [parent] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = {run.info.run_name: run for run in runs if run is not parent}
    metrics = json.loads((project.root / "metrics.json").read_text())
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert len(runs) == 1 + TRAININGS
    for name in ("majority", "zero_shot", "supervised"):
        assert parent.data.metrics[f"{name}/accuracy"] == metrics["baselines"][name]["accuracy"]
    assert parent.data.metrics["accuracy"] == metrics["accuracy"]
    assert parent.data.params["distill.temperature"] == "2.0"
    assert parent.info.start_time < min(run.info.start_time for run in children.values())
    curve = client.get_metric_history(parent.info.run_id, "generation_accuracy")
    assert [m.value for m in curve] == [g["accuracy"] for g in metrics["generations"].values()]
    member = children["generation 1, first-0"]
    assert len(client.get_metric_history(member.info.run_id, "loss")) == 4
    assert {"loss_ce", "loss_mlm", "peak_ram_mib", "tokens_per_second"} <= set(member.data.metrics)
    assert "seed" in member.data.params
    assert "loss_kl" in children["student"].data.metrics
    assert parent.data.metrics["generation_1/low"] == metrics["comparison"]["generation_1"]["low"]
    assert re.search(r"Generation 1 +60 ", parent.data.tags["mlflow.note.content"])
    assert parent.data.tags["mlflow.source.git.commit"] == project.start
    assert sha256(project.root / "data/toy/pool.jsonl") in parent.data.tags["pet.data"]
    assert "torch" in json.loads(parent.data.tags["pet.libraries"])
    models = ["encoder", Path(project.settings["model"]).name]
    assert sorted(json.loads(parent.data.tags["pet.models"])) == models
    files = {
        x.path for each in (None, "plots") for x in client.list_artifacts(parent.info.run_id, each)
    }
    assert {
        "report.html",
        *(f"plots/{x}.svg" for x in ("confusion", "reliability", "losses")),
    } <= files


def test_dvc_draws_the_plots(project):
    shown = json.loads(project.call("dvc", "plots", "show", "--json").stdout)
    assert not shown.get("errors")
    assert len(shown["data"]) == 4 + 8  # Only a network has a loss curve.
    assert all(each[0]["content"]["data"]["values"] for each in shown["data"].values())


def test_a_pulled_clone_fills_mlflow_and_trains_nothing(
    project, pet, toy, empty_store, monkeypatch
):
    project.git("add", "-A")
    project.git("commit", "-qm", "The first run")
    project.call("dvc", "push")
    clone = project.clone(toy / "clone")
    clone.call("dvc", "pull")
    assert contents(clone.root / "data/toy") == contents(project.root / "data/toy")
    cached = project.outputs()
    del cached["pool_labels.csv"]  # People type in it, so DVC does not cache it.
    assert clone.outputs() == cached
    monkeypatch.chdir(clone.root)
    shutil.copy(empty_store, ".")
    with socket.create_server(("127.0.0.1", 0)) as taken:  # It fills the store before it serves.
        assert "in use" in pet("ui", f"--port={taken.getsockname()[1]}", status=2).err
    assert clone.repro() == ({"schedule", "report"}, set())
    assert clone.outputs() == project.outputs()
    [parent] = [run for run in clone.runs()[1] if "accuracy" in run.data.metrics]
    assert len(clone.runs()[1]) == 1 + TRAININGS
    assert parent.data.tags["mlflow.source.git.commit"] == project.git("rev-parse", "HEAD").strip()


def test_a_lock_file_cut_anywhere_is_mended_so_that_dvc_takes_it(project):
    whole = (project.root / "dvc.lock").read_bytes()
    assert mended(whole) == whole
    second = whole.index(b"\n  schedule:")
    lengths = [*range(200), *range(second - 300, second + 200)]
    for cut in {mended(whole[:length]) for length in lengths} - {b""}:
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


def test_a_sweep_runs_the_code_that_dvc_hashed_and_can_be_compared(project, pet, monkeypatch):
    before, members = project.outputs(), project.members()
    project.seen("code")
    swept = project.call("pet", "sweep", "--set=distill.temperature=4")
    assert stages_in(swept.stderr) == STUDENT
    assert project.seen("code") == {"True"}  # It all came from the experiment's temporary folder.
    assert (project.members(), project.git("status", "--porcelain")) == (members, "")
    [listed] = (project.root / "outputs/sweeps").glob("*.json")
    [point] = json.loads(listed.read_text())
    shutil.rmtree(listed.parent)
    assert project.outputs() == before
    assert f"{100 * point['accuracy']:.1f}" in swept.stdout
    name = point["experiment"]
    [run] = [x for x in project.runs()[1] if x.data.tags.get("pet.experiment") == name]
    assert run.info.run_name.startswith("temperature=4.0, ")
    monkeypatch.chdir(project.root)
    for other in (name, run.info.run_id):
        compared = json.loads(pet("compare", ".", other, "--json").out)
        assert compared["params"] == {"distill.temperature": [2, 4]}
        assert compared["paired"]["rows"] == 60
    difference = json.loads(project.call("dvc", "metrics", "diff", "HEAD", name, "--json").stdout)
    assert difference["metrics.json"]["calibration_error"]["diff"]


def test_an_edit_to_the_report_or_the_evaluation_outdates_no_training_stage(project):
    for name in ("steps/report", "steps/evaluate", "reporting/metrics", "reporting/pages"):
        project.add_statement(f"pet/{name}.py")
    outdated = json.loads(project.call("dvc", "status", "--json").stdout)
    assert set(outdated) == {"schedule", "evaluate", "report"}


def test_a_new_temperature_trains_only_the_student_and_typed_labels_are_kept(project):
    earlier = sum("accuracy" in run.data.metrics for run in project.runs()[1])
    table = project.root / "outputs/pool_labels.csv"
    table.write_bytes(typed := table.read_bytes().replace(b",fruit,", b",mine,", 1))
    assert b"mine" in typed
    project.set({"distill.temperature": 3})
    assert project.repro() == (STUDENT, set())
    assert table.with_name("pool_labels.edited-1.csv").read_bytes() == typed
    parents = [run.data.tags.get("mlflow.parentRunId") for run in project.runs()[1]]
    assert {parents.count(parent) for parent in parents if parent} == {TRAININGS}
    assert parents.count(None) == len(set(parents)) - 1 == earlier + 1


def test_a_bad_parameter_is_one_message_and_loses_nothing(project):
    before, good = project.outputs(), (project.root / "params.yaml").read_text()
    (project.root / "params.yaml").write_text(re.sub(r"temperature: \S+", "temperature: -1", good))
    message = "Error: params.yaml: distill.temperature is -1, but should be greater than 0.\n"
    assert message in project.call("dvc", "repro", status=255).stderr
    (project.root / "params.yaml").write_text(good)
    assert project.repro() == ({"schedule"}, set())
    assert project.outputs() == before


def test_a_kill_while_dvc_writes_its_lock_file_loses_nothing(project):
    before = project.outputs()
    project.call("dvc", "repro", status=-signal.SIGKILL, CUT_THE_LOCK="1")
    assert project.repro()[1] == set()
    assert project.outputs() == before


def test_new_weights_rerun_their_users_and_kills_on_the_way_change_no_byte(project, toy, request):
    """`--kills 20` makes this thorough. A run is killed at most five times, and then finishes."""
    rng, kills = random.Random(0), request.config.getoption("kills")
    for first in range(0, max(kills, 1), 5):
        before, members = project.outputs(), project.members()
        change_weights(project.encoder)
        ran, finished = set(), members
        for number in range(first, min(first + 5, kills)):
            ran |= project.kill(rng.uniform(2, 12), (signal.SIGINT, signal.SIGKILL)[number % 2])
            assert finished.items() <= (finished := project.members()).items()
        ran |= project.repro()[0]
        assert finished.items() <= project.members().items()
        assert "RUNNING" not in {run.info.status for run in project.runs()[1]}

        assert ran >= {"train", "ipet@1", "merge", *STUDENT}
        assert not ran & {"prepare", "zero_shot"}
        retrained = project.trained_since(members) & generation(0)
        assert retrained == {"generation 0, embedding encoder"}
        after = project.outputs()
        for name in ("teacher.safetensors", "classifier/model.safetensors", "metrics"):
            assert after[name] != before[name]
        run_stages(Workspace(toy), Params.load(project.root / "params.yaml"))
        assert after == Project(toy, None).outputs()


def test_an_edit_to_the_merge_retrains_no_member_but_one_more_generation_is_trained(project):
    project.add_statement("pet/ensemble/combiner.py")
    project.set({"ipet.generations": 2})
    ran, trained = project.repro("ipet@2")
    assert {"train", "ipet@1"} <= ran
    assert trained == generation(2)


def test_a_data_file_that_dvc_does_not_watch_is_refused(project):
    shutil.copy(project.root / "data/toy/pool.jsonl", project.root / "pool.jsonl")
    edit(project.root / "tasks/toy.yaml", "data/toy/pool.jsonl", "pool.jsonl")
    assert "DVC watches only data/toy/" in project.call("dvc", "repro", status=255).stderr


def test_nothing_was_sent_to_another_host(project):
    assert project.seen("hosts") == set()
    lookup = "import socket; socket.getaddrinfo('127.0.0.2', 1)"
    project.call("python", "-c", lookup, status=1)
    assert project.seen("hosts")
