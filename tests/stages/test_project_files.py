"""What `pet init`, `pet use` and `pet review` copy, rewrite, refuse and keep out of git."""

import gzip
import shutil
import subprocess
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy import ROOT, Recorder, edit, read_rows, write_rows

from pet.config.documents import read_yaml, with_values
from pet.config.task import Task
from pet.data import dataset
from pet.data.dataset import load_dataset
from pet.example import Example
from pet.runtime.files import read_json

CASES = ROOT / "tests/cases"
TABLE = "text,label\nmy cat,animal\nthe dog,animal\nold saw,tool\nbig axe,tool\nthe goat,\n"


@pytest.fixture(autouse=True)
def _without_dvc(monkeypatch):
    for module in ("commands.init", "project.originals"):
        monkeypatch.setattr(f"pet.stages.{module}.track", lambda root, folder: None)


@pytest.fixture
def project(pet, toy, monkeypatch):
    """The working folder is a project made from ../a.csv, whose path is returned."""
    Path("a.csv").write_text(TABLE)
    pet("init", "new", "--data", "a.csv")
    monkeypatch.chdir("new")
    # The stage reports edited originals, which needs neither prepared data nor the models.
    monkeypatch.setattr("pet.steps.schedule.run", lambda *_: None)
    return toy / "a.csv"


def key(text):
    return Example("", {"text": text}).key


def git(*arguments):
    return subprocess.check_output(["git", *arguments], text=True)


def test_use_and_review_keep_values_as_typed(pet, project):
    shutil.copy(CASES / "signed.csv", ".")
    pet("use", CASES / "signed.yaml")
    typed = (CASES / "signed.yaml").read_text().partition("labels:")[2]
    write_rows(Path("sheet.jsonl"), [{"text_id": key("the goat"), "label": "+1"}])
    pet("review", "sheet.jsonl")
    assert Path("tasks/signed.yaml").read_text().endswith(typed)
    [row] = load_dataset(Task.load(Path("tasks/signed.yaml")), Recorder()).reviewed
    assert row.label == "+1"


TYPED = [
    "+1",
    "01",
    "1.50",
    "1e3",
    "0x1F",
    "1_000",
    "True",
    "NULL",
    "~",
    "2024-1-1",
    "'a b'",
    '"é"',
]


@given(labels=st.lists(st.sampled_from([*TYPED, "<<", "=", ".inf"]), min_size=1, unique=True))
def test_rewriting_a_task_changes_only_the_given_key(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "rewritten.yaml"
    words = "".join(f"  {label}: {label}  # mine\n" for label in labels)
    path.write_text(f"data:\n  labeled: a.csv\nlabels: [{', '.join(labels)}]\nverbalizer:\n{words}")
    assert with_values(path, "data", {"labeled": "b.csv"}) == path.read_text().replace("a.c", "b.c")


def test_an_edited_original_is_reported_and_taken_in(pet, project, tiny_model):
    assert not pet("schedule").err
    edit(project, "the goat,", "the goat,animal")
    assert "pet use a" in pet("schedule").err
    models = [f"--set={key}={tiny_model}" for key in ("model", "embedding.model")]
    assert "pet use a" in pet("check", "tasks/a.yaml", *models).err
    assert Path("data/a/labeled.csv").read_text() == TABLE
    pet("use", "a")
    assert Path("data/a/labeled.csv").read_text() == project.read_text()
    assert not pet("schedule").err
    git("add", "-A")
    assert str(project.parent) not in git("diff", "--cached")


def test_an_edited_copy_is_never_replaced(pet, project):
    edit("data/a/labeled.csv", "the goat,", "the goat,animal")
    pet("use", "a")
    edit(project, "my cat", "your cat")
    assert "may hold changes of its own" in pet("use", "a", status=2).err
    assert "the goat,animal" in Path("data/a/labeled.csv").read_text()
    Path("data/a/labeled.csv").unlink()
    pet("use", "a")
    assert "your cat" in Path("data/a/labeled.csv").read_text()


def test_what_use_copied_in_is_watched_too(pet, project):
    (task := project.with_name("other.yaml")).write_text(f"data:\n  labeled: {project}\n")
    pet("use", task)
    pet("use", task)
    edit(project, "my cat", "your cat")
    edit(task, "data:", "labels: [tool, animal]\ndata:")
    assert pet("schedule").err.count("pet use other") == 2
    pet("use", "other")
    assert "your cat" in Path("data/other/a.csv").read_text()
    assert read_yaml(Path("tasks/other.yaml")) == {
        "labels": ["tool", "animal"],
        "data": {"labeled": "data/other/a.csv"},
    }


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("data/a/labeled.csv", "my cat", "my rat"), ("tasks/a.yaml", '["tool"]', '["saw"]')],
)
def test_a_file_saved_while_prepare_runs_is_detected(pet, project, monkeypatch, path, old, new):
    def load_then_edit(*arguments):
        data = dataset.load_dataset(*arguments)
        edit(path, old, new)
        return data

    monkeypatch.setattr("pet.stages.pipeline.load_dataset", load_then_edit)
    assert f"{path} changed while" in pet("prepare", status=2).err


def test_a_label_changed_after_its_review_is_a_conflict(pet, project):
    rows = [
        {"text_id": key("the goat"), "label": "animal", "current_label": None},
        {"text_id": key("my cat"), "label": "tool", "current_label": "animal"},
    ]
    write_rows(Path("sheet.jsonl"), rows)
    assert "Added 2" in pet("review", "sheet.jsonl").out
    pet("prepare")
    edit("data/a/labeled.csv", "the goat,", "the goat,tool")
    assert "row 6 of the labelled file has 'tool'" in pet("prepare", status=2).err
    write_rows(Path("sheet.jsonl"), [rows[0] | {"label": "tool"}])
    assert "Added 1" in pet("review", "sheet.jsonl").out
    pet("prepare")
    write_rows(Path("sheet.jsonl"), [*read_rows("sheet.jsonl"), rows[0]])
    assert (
        "row 2, labels the text of row 1 differently" in pet("review", "sheet.jsonl", status=2).err
    )


@pytest.mark.parametrize("mine", ["outputs/plots/a.png", "metrics.json", "dvc.lock", "tasks"])
def test_init_refuses_a_folder_with_files_that_a_run_would_replace(pet, mine):
    Path("a.csv").write_text(TABLE)
    (path := Path("mine", mine)).parent.mkdir(parents=True)
    path.write_text("mine")
    before = list(Path("mine").rglob("*"))
    assert "already holds" in pet("init", "mine", "--data", "a.csv", status=2).err
    assert list(Path("mine").rglob("*")) == before


def test_suggested_texts_stay_out_of_git(pet, project):
    names = ["suggestions.xlsx", "~$suggestions.xlsx", "suggestions.csv", ".partial-12345678/a"]
    assert git("check-ignore", *names).split() == names
    Path(".gitignore").write_text("/outputs/")
    pet("use", "a")
    assert git("check-ignore", *names).split() == names
    shutil.copy(ROOT / ".gitignore", ".")
    assert git("check-ignore", *names).split() == names


def write_format(name):
    if name == "a.csv.gz":
        Path(name).write_bytes(gzip.compress(TABLE.encode()))
    elif name == "a.csv":
        Path(name).write_text(TABLE.replace("cat", "café"), encoding="cp1252")
    elif name == "a.xlsx":
        table = pandas.DataFrame(line.split(",") for line in TABLE.splitlines())
        with pandas.ExcelWriter(name) as book:
            table[:3].to_excel(book, sheet_name="March", header=False, index=False)
            table.to_excel(book, sheet_name="April", header=False, index=False)
    else:
        for line in TABLE.splitlines()[1:]:
            text, label = line.split(",")
            Path(name, label).mkdir(parents=True, exist_ok=True)
            Path(name, label, f"{text}.txt").write_text(text)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.csv.gz", []), ("a", []), ("a.csv", ["--encoding=cp1252"]), ("a.xlsx", ["--sheet=April"])],
)
def test_each_kind_of_data_reaches_the_pipeline(pet, monkeypatch, name, options):
    write_format(name)
    pet("init", "new", "--data", name, *options)
    monkeypatch.chdir("new")
    monkeypatch.setenv("DVC_STAGE", "prepare")
    assert "4 labelled, 1 unlabelled" in pet("prepare").err
    [(copy, digest)] = read_json(Path("outputs/prepared/sources.json")).items()
    edit("tasks/a.yaml", copy, f"../{name}")
    pet("use", "a")
    pet("prepare")
    assert read_json(Path("outputs/prepared/sources.json")) == {f"data/a/{name}": digest}


def test_a_folder_of_texts_has_the_size_limit_and_may_not_hold_the_project(pet, monkeypatch):
    write_format("a")
    assert "inside its data" in pet("init", "a/new", "--data", "a", status=2).err
    monkeypatch.setattr("pet.data.sources.MAX_FILE_BYTES", 20)
    assert "over the limit" in pet("init", "new", "--data", "a", status=2).err


def test_a_key_with_nothing_after_it_is_absent(toy):
    Path("a.yaml").write_text("data:\n  labeled: a.csv\n  test:\nlabels:\npatterns:\n")
    assert Task.load(Path("a.yaml")) == Task().with_data(
        labeled=Path("a.csv"), answers=Path("a.answers.jsonl")
    )
