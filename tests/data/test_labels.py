"""Label columns as people and their tools write them, and finding the columns of a file."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy import ROOT, Recorder, toy_rows, write_rows

from pet.config.params import Params
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.labels import LabelReader
from pet.data.writing import label_cell
from pet.errors import PetError
from pet.steps import prepare
from pet.steps.workspace import Workspace

CASES = ROOT / "tests/cases"
TEAMS = ["account", "billing", "shipping"]


@pytest.fixture
def init(pet, monkeypatch):
    """Runs `pet init` without DVC, and returns the data as the new project reads it."""
    monkeypatch.setattr("pet.stages.commands.init.track", lambda root, folder: None)

    def run(data, *options):
        pet("init", "new", "--data", data, *options)
        monkeypatch.chdir("new")
        return load_dataset(Task.load(next(Path("tasks").iterdir())), Recorder())

    return run


def refusal(pet, data, *options):
    message = pet("init", "new", "--data", data, *options, status=2).err
    assert not Path("new").exists()
    return message


def load(values, observer=None, labels=None, **data):
    records = [{"text": f"text {number}", "label": value} for number, value in enumerate(values)]
    task = Task.parse({"data": data, "labels": labels}, "task")
    sources = {"labeled": ("rows", lambda layout: enumerate(records, 1))}
    return load_dataset(task, observer or Recorder(), sources)


def write_table(columns):
    with open("a.csv", "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return "a.csv"


def test_a_mark_for_no_label_must_be_declared(pet, init):
    message = refusal(pet, CASES / "r-write-csv-NA.csv")
    assert "data.missing" in message
    assert "under labels" in message
    data = init(CASES / "r-write-csv-NA.csv", "--missing", "NA")
    assert (data.labels, len(data.unlabeled)) == (TEAMS, 2)


@pytest.mark.parametrize("mark", [-1, -1.0, "n/a", "NULL", "?", ".", "None"])
def test_the_commonest_label_is_ambiguous_only_without_a_pool(mark):
    values = [0, 1, 2, 0, 1, 2, *[mark] * 9]
    typed = "-1" if mark == -1 else mark
    with pytest.raises(PetError, match=r"data\.missing"):
        load(values)
    assert len(load(values, missing=[typed]).unlabeled) == 9
    assert len(load(values, labels=["0", "1", "2", typed]).labeled) == 15
    assert typed in load([*values, None], observer := Recorder()).labels
    assert observer.said("data.missing")


@pytest.mark.parametrize(
    "values",
    [["NA", "EU", "EU", "APAC"], ["NA", "EU", "APAC"] * 3, [-1, 0, 1] * 3, [-1, -1, -1, 1]],
)
def test_regions_and_ratings_are_labels(values):
    assert set(load(values).labels) == set(map(str, values))


def test_error_cells_are_unlabelled(init):
    data = init(CASES / "vlookup-NA.xlsx")
    assert (data.labels, len(data.unlabeled)) == (TEAMS, 2)


@pytest.mark.parametrize("mark", [pandas.NA, pandas.NaT, "#N/A", "#REF!", ["NA"]])
def test_what_can_be_no_label_joins_the_pool(mark):
    data = load(["a", "b", mark, mark], missing="na")
    assert (data.labels, len(data.unlabeled)) == (["a", "b"], 2)


def test_lists_of_one_label_make_a_single_label_task(init):
    data = init(CASES / "doccano.jsonl")
    assert not data.task.row_schema.multi_label
    assert data.labels == TEAMS
    assert len(data.unlabeled) > len(data.labeled)
    assert [row.label for row in load(["['a']", '["b"]', "[]"]).labeled] == ["a", "b"]


def test_empty_lists_beside_several_labels_must_be_declared():
    values = [["a", "b"], ["a"], ["b"], *[[]] * 5]
    with pytest.raises(PetError, match=r"data\.missing .* data\.multi_label"):
        load(values)
    assert len(load(values, missing="[]").unlabeled) == 5
    assert [row.labels for row in load(values, multi_label=True).labeled] == values


@pytest.mark.parametrize("name", ["multi-no-flag.csv", "doccano.csv"])
def test_joined_labels_need_a_choice(pet, init, name):
    assert "--multi-label" in refusal(pet, CASES / name)
    data = init(CASES / name, "--multi-label")
    assert (data.labels, data.labeled[0].labels) == (TEAMS, ["billing", "shipping"])


def test_a_label_may_hold_a_separator(init):
    for values in (["C#", "F#", "C"], ["Food, drink", "Cars", "[bug]"], ["FOOD#TASTE", "A#B"]):
        assert set(load(values).labels) == set(values)
    assert load(["A#B|C#", "A#B"], multi_label=True).labels == ["A#B", "C#"]
    assert load(["a, b", "c|d"], labels=["A, b", "c", "d"], multi_label=True).labeled[0].labels == [
        "A, b"
    ]
    assert "billing|shipping" in init(CASES / "multi-no-flag.csv", "--single-label").labels


@given(
    st.lists(st.sampled_from(["joy", "mild anger", "01", "高兴", "C#"]), unique=True, min_size=1),
    st.sampled_from([label_cell, str, json.dumps, np.array, tuple, " ; ".join, ", ".join]),
)
def test_labels_read_back_however_they_are_written(names, write):
    written = json.dumps(names, ensure_ascii=False) if write is json.dumps else write(names)
    reader = LabelReader(Task().with_data(multi_label=True))
    cell = reader.cell(written, "Row 1")
    assert reader.interpret({cell: "Row 1"}) == (True, {cell: tuple(names)})


def test_indicator_columns_are_the_labels(init):
    minimal = Task().with_data(labeled=CASES / "multi-one-hot.csv")
    for data in (load_dataset(minimal, Recorder()), init(CASES / "multi-one-hot.csv")):
        assert (sorted(data.labels), data.task.fields) == (TEAMS, ["text"])
        assert [row.labels for row in data.labeled[:2]] == [["billing", "shipping"], ["shipping"]]


def test_one_tick_a_row_makes_a_single_label_task(init):
    texts = [f"this is text number {number}" for number in range(5)]
    data = init(write_table({"Frage": texts, "a": [*"xx", "", "", ""], "b": ["", "", *"xX", ""]}))
    assert ([row.label for row in data.labeled], len(data.unlabeled)) == ([*"aabb"], 1)


def test_a_mistake_in_an_indicator_column_names_its_row(pet):
    columns = {"text": [f"text {n}" for n in range(9)], "a": [*"1010102", "NA", "NA"]}
    assert "row 8, has '2' under 'a'" in refusal(pet, write_table(columns | {"b": "011011000"}))


def test_lists_of_indicators_mark_the_listed_labels():
    data = load([[1, 0, 1], "[0, 1, 0]"], labels=TEAMS)
    assert [row.labels for row in data.labeled] == [["account", "shipping"], ["billing"]]


def test_remarks_are_not_the_text(init):
    assert init(CASES / "comment-beside-ticket.csv").task.fields == ["Ticket text"]


@pytest.mark.parametrize(
    "columns",
    [
        {"id": range(4), "text": [""] * 4},
        {"ticket": [f"T-{number}" for number in range(4)], "Frage": [""] * 4},
        {
            name: [f"this is {name} {number}" for number in range(4)]
            for name in ("Frage", "Comment")
        },
    ],
)
def test_an_unclear_text_column_stops(pet, columns):
    assert "holds the text" in refusal(pet, write_table(columns | {"label": "abab"}))


def test_the_column_that_is_mostly_empty_holds_the_labels(pet, init):
    columns = {f"extra {k}": [f"v{n % k}" for n in range(1040)] for k in range(2, 9)}
    columns |= {"text": [f"text {n}" for n in range(1040)], "Team": [*"abcd" * 10, *[""] * 1000]}
    exported = columns | {"Category": columns["extra 3"]}
    assert "could be 'Category', 'Team'" in refusal(pet, write_table(exported))
    data = init(write_table(columns))
    assert (data.task.data.label_column, len(data.unlabeled)) == ("Team", 1000)


def test_a_label_with_one_example_gets_a_warning(pet, init):
    printed = pet("init", "other", "--data", CASES / "totals-row.csv")
    assert "only one example has the label 'account', '5'" in printed.err
    load([*"aabb"], observer := Recorder())
    assert not observer.said("only one example")


def test_label_words_are_spelt_as_the_training_texts_spell_them(init, toy):
    labels = ["PayPal", "YouTube_ads", "AddToPlaylist", "WhatsApp", "SignUp"]
    pool = ["pay by PayPal", "youtube is down", "add to playlist", "signup", "sign up", "Sign up!"]
    rows = [{"text": row["text"], "label": labels[n % 5]} for n, row in enumerate(toy_rows(10))]
    write_rows(Path("a.jsonl"), rows + [{"text": text} for text in [*pool, "my WhatsApp"]])
    write_rows(Path("test.jsonl"), [{"text": "my WhatsApp", "label": "WhatsApp"}])
    words = ["PayPal", "youtube ads", "add to playlist", "whats app", "sign up"]
    expected = {label: [word] for label, word in zip(labels, words, strict=True)}
    task = Task().with_data(labeled=Path("a.jsonl"), test=Path("test.jsonl"))
    found = prepare.prepare(load_dataset(task, Recorder()), Params.from_preset("quick"), Recorder())
    assert found.patterns[0].words == found.descriptions == expected
    assert init("a.jsonl", "--test", "test.jsonl").task.verbalizer == expected


def test_the_pool_keeps_its_other_columns(toy):
    rows = [{"id": number} | row for number, row in enumerate(toy_rows(4))]
    write_rows(Path("a.jsonl"), [*rows[:3], rows[3] | {"label": None}])
    data = load_dataset(Task().with_data(labeled=Path("a.jsonl")), Recorder())
    prepare.run(data, workspace := Workspace(toy), Params.from_preset("quick"), Recorder())
    assert workspace.piece("columns") == {"labeled:4": {"id": "3"}}
