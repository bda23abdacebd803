"""What `pet predict` writes: a row for each row, the user's cells as they were, and no loss."""

import csv
import json
import re
from pathlib import Path

import openpyxl
import pandas
import pytest
from support.toy import (
    ROOT,
    Recorder,
    edit,
    read_rows,
    toy_rows,
    toy_settings,
    write_rows,
    write_toy_task,
)

from pet.config.params import Params
from pet.config.task import Task
from pet.data.formats.grid import Layout
from pet.data.formats.reading import read_records

CASES = ROOT / "tests/cases"


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_model):
    from pet.api import fit_task

    root = tmp_path_factory.mktemp("trained")
    write_toy_task(root)
    params = Params.from_preset("quick", toy_settings(tiny_model) | {"ipet.generations": 0})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        fit_task(Task.load(Path("tasks/toy.yaml")), params, root / "out", Recorder())
    return root / "out/classifier"


def answers(printed):
    return [json.loads(line) for line in printed.out.splitlines()]


def table(name, **options):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **options))


@pytest.mark.parametrize(
    ("name", "content", "has_text"),
    [
        ("a.txt", (CASES / "blank-lines.txt").read_text(), [True, False, True]),
        ("a.txt", "\n \n", [False, False]),
        ("a.csv", 'text\n\nmy cat\nText\n""\n', [False, True, True, False]),
        ("a.csv", "id,text\n1,my cat\n,\n3, \n\n4,a saw\n", [True, False, False, True]),
        ("a.jsonl", '{"id": 1, "text": null}\n{"text": "my cat"}\n', [False, True]),
    ],
)
def test_each_row_gets_a_line_and_an_empty_one_no_label(pet, model, name, content, has_text):
    Path(name).write_text(content)
    found = answers(pet("predict", model, name, "--label-unfamiliar"))
    assert [row["label"] is not None for row in found] == has_text
    assert [any(row["probabilities"].values()) for row in found] == has_text


def test_an_empty_row_of_a_sheet_stays_empty_in_every_format(pet, model):
    pandas.DataFrame({"text": ["my cat", None, "a saw", None]}).to_excel("a.xlsx", index=False)
    for name in ("out.csv", "out.xlsx", "out.jsonl"):
        assert "1 row(s) have no text" in pet("predict", model, "a.xlsx", "-o", name).err
    for frame in (pandas.read_csv("out.csv"), pandas.read_excel("out.xlsx")):
        assert frame.notna().sum(axis=1).tolist() == [5, 0, 5]
    assert [row["label"] is None for row in read_rows("out.jsonl")] == [False, True, False]


def test_the_encoding_and_the_sheet_can_be_named(pet, model):
    for name, option, value, rows in (
        ("cp1252-semicolon.csv", "--encoding", "cp1252", 7),
        ("sheets-two-months.xlsx", "--sheet", "Feb", 3),
    ):
        assert option in pet("predict", model, CASES / name, status=2).err
        assert len(answers(pet("predict", model, CASES / name, option, value))) == rows


def test_only_our_own_unedited_output_is_replaced(pet, model):
    texts, training = CASES / "blank-lines.txt", Path("data/toy/labeled.jsonl")
    before = training.read_text()
    assert "--force" in pet("predict", model, texts, "-o", training, status=2).err
    pet("predict", model, training, "-o", training, "--force", status=2)
    assert training.read_text() == before

    out = Path("out.csv")
    pet("predict", model, texts, "-o", out)
    out.chmod(0o600)
    pet("predict", model, texts, "-o", out)
    assert out.stat().st_mode & 0o777 == 0o600
    out.chmod(0o400)
    assert "read-only" in pet("predict", model, texts, "-o", out, status=2).err
    out.chmod(0o600)
    edit(out, "my cat", "typed by hand")
    pet("predict", model, texts, "-o", out, status=2)
    assert "typed by hand" in out.read_text()
    pet("predict", model, texts, "-o", out, "--force")
    assert "my cat" in out.read_text()


def test_csv_cells_pass_through_and_only_formulas_are_guarded(pet, model):
    source = CASES / "through.csv"
    printed = pet("predict", model, source, "-o", "out.csv")
    assert "5 cell(s) got an apostrophe" in printed.err
    assert [row[:9] for row in table("out.csv")[1:]] == [
        [f"'{cell}" if re.match("[@=]|- ", cell) else cell for cell in row]
        for row in table(source)[1:]
    ]
    pairs = zip(*(read_records(path, Layout()) for path in (source, Path("out.csv"))), strict=True)
    assert all(old.items() < new.items() for (_, old), (_, new) in pairs)
    assert "apostrophe" not in pet("predict", model, source, "-o", "raw.csv", "--raw").err
    assert [row[:9] for row in table("raw.csv")[1:]] == table(source)[1:]


def test_a_text_is_no_formula_where_semicolons_split_it(pet, model):
    write_rows(Path("a.jsonl"), [{"id": 1, "text": text} for text in ("hello;=1+1;x", "a\n@b")])
    pet("predict", model, "a.jsonl", "-o", "out.csv")
    cells = [cell for row in table("out.csv", delimiter=";") for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_workbook_cells_look_as_they_did(pet, model):
    source = CASES / "through.xlsx"
    for name in ("out.xlsx", "out.csv", "out.jsonl"):
        pet("predict", model, source, "-o", name)
    old, new = (
        [(c.value, c.number_format) for c in openpyxl.load_workbook(path, data_only=True).active[2]]
        for path in (source, "out.xlsx")
    )
    assert new[: len(old)] == old
    shown = "00501 007 1234567890123450 04/03/2024 09:30 36:00 15% TRUE ticket 2"
    assert table("out.csv")[1][:10] == shown.split()
    [row] = read_rows("out.jsonl")
    assert [row[name] for name in ("zip", "share", "flag")] == ["00501", 0.15, True]


@pytest.mark.parametrize("several", [False, True])
def test_zero_shot_needs_only_the_labels_names(pet, tiny_model, several):
    task = {"labels": ["fruit", "animal", "tool"], "data": {"multi_label": several}}
    Path("task.yaml").write_text(json.dumps(task))
    Path("a.txt").write_text("my cat\na red saw\n")
    printed = pet("predict", "task.yaml", "a.txt", "--zero-shot", f"--set=model={tiny_model}")
    first, second = answers(printed)
    assert first["probabilities"] != second["probabilities"]
    ranked = sorted(first["probabilities"].items(), key=lambda pair: -pair[1])
    likely = [label for label, probability in ranked if probability >= 0.5]
    assert first["label"] == (likely if several else ranked[0][0])


@pytest.mark.parametrize("pool", [0, 30])
def test_a_zero_shot_answer_does_not_depend_on_the_other_rows(pet, tiny_model, pool):
    write_rows(Path("pool.jsonl"), [{"text": row["text"]} for row in toy_rows(pool)])
    task = "labels: [fruit, animal, tool]\npatterns: {first: '{mask} : {text}'}\n"
    Path("task.yaml").write_text(task + ("data: {unlabeled: pool.jsonl}" if pool else ""))
    one_topic = [row["text"] for row in toy_rows(180, seed=1) if row["label"] == "animal"]
    settings = [f"--set={key}" for key in (f"model={tiny_model}", "embedding.model=none")]
    found = []
    for texts in (one_topic[:1], one_topic):
        Path("a.txt").write_text("\n".join(texts))
        found += answers(pet("predict", "task.yaml", "a.txt", "--zero-shot", *settings))[:1]
    assert found[0]["probabilities"] == pytest.approx(found[1]["probabilities"], abs=1e-5)


def test_nor_does_a_zero_shot_choice_among_listed_candidates(pet, tiny_model):
    rows = [{"text": row["text"], "words": "cat|saw"} for row in toy_rows(6)]
    write_rows(Path("pool.jsonl"), rows)
    Path("task.yaml").write_text(
        "data: {unlabeled: pool.jsonl}\ncandidates: words\npatterns: {first: '{mask} : {text}'}"
    )
    asked = [rows[0], {"text": "my dog", "words": "pear|dog"}]
    found = []
    for others in ([], [{"text": "a plum", "words": "axe|plum|goat|pear"}, {"text": ""}]):
        write_rows(Path("a.jsonl"), asked + others)
        options = ["--zero-shot", "--precision=fp32", f"--set=model={tiny_model}"]
        printed = pet("predict", "task.yaml", "a.jsonl", *options)
        found.append([row["probabilities"] for row in answers(printed)[:2]])
    assert found[0] == [pytest.approx(each, abs=1e-5) for each in found[1]]


def test_a_zero_shot_prediction_never_replaces_the_tasks_data(pet):
    before = Path("data/toy/pool.jsonl").read_bytes()
    options = ["--zero-shot", "--force", "-o", "data/toy/pool.jsonl"]
    printed = pet("predict", "tasks/toy.yaml", "data/toy/test.jsonl", *options, status=2)
    assert "pool.jsonl is an input" in printed.err
    assert Path("data/toy/pool.jsonl").read_bytes() == before
