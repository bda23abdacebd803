"""Outputs replace only our own unedited work, and a read-only folder gets a remedy."""

import csv
import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.toy import ROOT, Recorder, edit, read_rows, toy_rows, toy_settings, write_rows

from pet import PetError
from pet.config.documents import read_yaml

POOL_LABELS = Path("out/pool_labels.csv")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def type_a_label(path):
    with Path(path).open("a") as file:
        file.write("mine,a red saw,typed\n")


def write(path, text, **options):
    from pet.runtime.ownership import replacing

    with replacing(Path(path), **options) as draft:
        draft.write_text(text)


@pytest.fixture(autouse=True)
def state(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture
def flags(tiny_model, monkeypatch):
    """The options of a quick run of the toy task, which logs nothing to MLflow."""
    monkeypatch.setattr("pet.stages.observer.RunObserver._track", lambda *_: None)
    settings = toy_settings(tiny_model) | {"ipet.generations": 0, "patterns": "[first]"}
    return ["tasks/toy.yaml", *(f"--set={key}={value}" for key, value in settings.items())]


@pytest.fixture
def read_only(toy, monkeypatch):
    """Makes the working folder refuse new files, as the system would for anybody but root."""

    def refusing(call, makes_a_file):
        def guarded(path, *arguments, **options):
            inside = "dir_fd" not in options and Path(path).absolute().is_relative_to(toy)
            if inside and makes_a_file(*arguments):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)
            return call(path, *arguments, **options)

        return guarded

    def writes(mode, *_):
        return mode & (os.O_WRONLY | os.O_RDWR)

    monkeypatch.setattr(os, "mkdir", refusing(os.mkdir, lambda *_: True))
    monkeypatch.setattr(os, "open", refusing(os.open, writes))


def test_only_our_unedited_file_is_replaced(toy, state):
    write("a.csv", "one")
    write("a.csv", "secret")
    shutil.copy("a.csv", "copy.csv")
    with pytest.raises(PetError, match=r"no record of writing it.*--force"):
        write("copy.csv", "three")
    Path("a.csv").write_text("typed")
    with pytest.raises(PetError, match="changed since pet wrote it"):
        write("a.csv", "three")
    assert (Path("a.csv").read_text(), Path("copy.csv").read_text()) == ("typed", "secret")
    assert all(set(note) <= set(b"0123456789abcdef\n") for note in contents(state).values())


def test_permissions_and_links_stay(toy):
    write("target.txt", "one")
    Path("link.csv").symlink_to("target.txt")
    Path("target.txt").chmod(0o600)
    write("link.csv", "two")
    assert (Path("link.csv").is_symlink(), Path("target.txt").read_text()) == (True, "two")
    assert Path("target.txt").stat().st_mode & 0o777 == 0o600
    Path("target.txt").chmod(0o440)
    with pytest.raises(PetError, match="is read-only"):
        write("link.csv", "three")
    write("link.csv", "three", force=True)
    assert Path("target.txt").stat().st_mode & 0o777 == 0o440


def test_an_edit_made_while_we_write_is_kept(toy):
    from pet.runtime.ownership import replacing

    def write_while_the_user_saves():
        with replacing(Path("a.csv")) as draft:
            draft.write_text("ours")
            Path("a.csv").write_text("typed")

    with pytest.raises(PetError, match="--force"):
        write_while_the_user_saves()
    assert Path("a.csv").read_text() == "typed"


def test_a_rerun_works_without_a_writable_home(toy, monkeypatch):
    Path("home").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(toy / "home"))
    monkeypatch.setattr("tempfile.tempdir", str(toy))
    write("a.csv", "one")
    write("a.csv", "two")
    assert Path("a.csv").read_text() == "two"


def test_fit_keeps_what_the_user_typed(pet, flags):
    command = ["fit", *flags, "--out", "out"]
    pet(*command)
    pet(*command)
    assert not list(Path("out").glob("*edited*"))
    for path in (POOL_LABELS, Path("out/classifier/README.md"), Path("out/report.html")):
        ours = path.read_bytes()
        type_a_label(path)
        before = contents("out")
        assert "has changed since pet wrote it" in pet(*command, status=2).err
        assert contents("out") == before
        path.write_bytes(ours)

    type_a_label(POOL_LABELS)
    for option in (f"--labeled={POOL_LABELS}", "--set=distill.model=out/classifier"):
        assert "is an input of this run" in pet(*command, option, "--force", status=2).err
    assert "kept as out/pool_labels.edited-1.csv" in pet(*command, "--force").err
    assert "typed" in Path("out/pool_labels.edited-1.csv").read_text()

    # A result that was moved has no record, like one of release 0.4.0.
    type_a_label(POOL_LABELS)
    Path("out").rename("moved")
    pet("fit", *flags, "--out", "moved")
    assert "typed" in Path("moved/pool_labels.edited-2.csv").read_text()


@pytest.mark.parametrize("name", ["metrics.json", "report.json", "report.html", "pool_labels.csv"])
def test_fit_refuses_a_file_of_the_users_before_it_trains(pet, flags, name):
    Path(name).write_text("{}")
    assert "--force" in pet("fit", *flags, "--out", ".", status=2).err
    assert Path(name).read_text() == "{}"
    assert not Path(".pet-cache").exists()


def test_a_closed_pipe_leaves_one_whole_result(fit):
    class Closed(Recorder):
        def finished(self, result):
            raise BrokenPipeError

    fit({"ipet.generations": 0})
    changes = {"ipet.generations": 0, "split.labeled": 6}
    with pytest.raises(BrokenPipeError):
        fit(changes, observer=Closed())
    report = json.loads(Path("out/report.json").read_text())
    assert report["metrics"] == json.loads(Path("out/metrics.json").read_text())
    assert report["metrics"]["rows"]["labeled"] == 6


def test_suggest_replaces_only_its_unfilled_sheet(pet, flags):
    command = ["suggest", *flags, "-o", "sheet.csv"]
    pet(*command)
    pet(*command)
    type_a_label("sheet.csv")
    assert "has changed since pet wrote it" in pet(*command, status=2).err
    pet(*command, "--force")
    assert "typed" not in Path("sheet.csv").read_text()


def test_pool_labels_keeps_the_users_columns(fit):
    path = Path("data/toy/pool.jsonl")
    own = {"row": "A7", "probability_fruit": "high"}
    write_rows(path, [{"id": f"0{n}"} | own | row for n, row in enumerate(read_rows(path))])
    fit({"ipet.generations": 0})
    ids = {row["text"]: row["id"] for row in read_rows(path)}
    for row in table(POOL_LABELS):
        assert row["id"] == ids[row["text"]]
        assert {"A7", "high"} <= set(row.values())
        assert any(cell.startswith("unlabeled:") for cell in row.values())
        assert sum("probability_" in name for name in row) == 4


@pytest.mark.parametrize("name", ["reason", "text_id"])
def test_a_text_column_named_like_ours_survives_a_review(pet, flags, name):
    for path in Path("data/toy").iterdir():
        edit(path, '"text":', f'"{name}":')
    edit("tasks/toy.yaml", "{text}", f"{{{name}}}")
    pet("suggest", *flags, "-o", "sheet.csv")
    rows, texts = table("sheet.csv"), {row["text"] for row in toy_rows(240)}
    assert all(texts & set(row.values()) for row in rows)
    with Path("sheet.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerow(rows[0] | {"label": "tool"})
    assert "Added 1 label(s)" in pet("review", "sheet.csv", "tasks/toy.yaml").out


def test_the_report_stage_keeps_an_edited_table_and_no_other(toy, tiny_model, state):
    from hashlib import md5

    from pet.config.params import Params
    from pet.config.task import Task
    from pet.data.dataset import load_dataset
    from pet.steps import report
    from pet.steps.pipeline import run_steps
    from pet.steps.workspace import Workspace

    Path("dvc.yaml").touch()
    params = Params.from_preset("quick", toy_settings(tiny_model) | {"ipet.generations": 0})
    workspace, observer = Workspace(Path()), Recorder()
    run_steps(
        load_dataset(Task.load(Path("tasks/toy.yaml")), observer), workspace, params, observer
    )
    report.run(workspace, params, observer)
    # A table that DVC fetched, or that release 0.4.0 wrote, is known only to dvc.lock.
    shutil.rmtree(state)
    Path("dvc.lock").write_text(f"md5: {md5(workspace.pool_labels.read_bytes()).hexdigest()}")
    report.run(workspace, params, observer)
    assert not observer.said("was kept as")
    type_a_label(workspace.pool_labels)
    report.run(workspace, params, observer)
    assert observer.said("was kept as outputs/pool_labels.edited-1.csv. To train on them")
    assert "typed" in Path("outputs/pool_labels.edited-1.csv").read_text()


def test_dvc_leaves_typed_labels_for_the_report_stage_to_find(tmp_path):
    """`dvc exp run` is the harshest: it checks out every cached output by force."""
    [entry] = [
        x for x in read_yaml(ROOT / "dvc.yaml")["stages"]["report"]["outs"] if "pool" in str(x)
    ]
    command = "cp outputs/pool_labels.csv found.csv; echo new > outputs/pool_labels.csv"
    stage = {"cmd": command, "deps": [".gitignore"], "outs": [entry]}
    write_rows(tmp_path / "dvc.yaml", [{"stages": {"report": stage}}])
    (tmp_path / ".gitignore").write_text("/outputs/\n")
    (tmp_path / "outputs").mkdir()
    script = """git init -q; git config user.name a; git config user.email a@example.com
        dvc() { "$0" -m dvc "$@"; }; dvc init -q; dvc config core.check_update false
        dvc repro; git add -A; git commit -qm a
        echo typed >> outputs/pool_labels.csv; dvc exp run"""
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    subprocess.run(["sh", "-ec", script, sys.executable], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "found.csv").read_text() == "new\ntyped\n"


def test_python_trains_in_a_read_only_folder(read_only, tiny_model, state, monkeypatch):
    from pet import fit

    monkeypatch.setenv("XDG_CACHE_HOME", str(state))
    settings = toy_settings(tiny_model) | {"ipet.generations": 0}
    classifier = fit(toy_rows(9), patterns=["{mask} {text}"], settings=settings, verbose=False)
    assert classifier.labels == ["animal", "fruit", "tool"]
    assert any((state / "pet-fewshot/weights").iterdir())


@pytest.mark.parametrize("command", [["fit", "--out", "out"], ["suggest"]])
def test_commands_name_a_read_only_folder_and_the_remedy(pet, flags, read_only, toy, command):
    message = pet(*command, *flags, status=2).err
    assert f"Cannot write in the folder {toy}" in message
    assert "Work in a folder that you can write in" in message
