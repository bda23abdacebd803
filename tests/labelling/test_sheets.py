"""`pet suggest` writes a sheet, and `pet review` takes it back."""

from pathlib import Path

import openpyxl
from support.runs import NO_PATTERNS, POOL, TASK_FILE, flags
from support.toy import LABELED, contents, edit, read_rows, toy_settings, write_rows

from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.example import Example
from pet.runtime.observer import Observer


def sheet_lines(book):
    header, *lines = book.active.rows
    return [dict(zip([cell.value for cell in header], line, strict=True)) for line in lines]


def test_a_suggested_sheet_is_filled_in_and_fed_back(pet, fit, tiny_model):
    options = flags(toy_settings(tiny_model) | NO_PATTERNS)
    rows = read_rows(LABELED)
    write_rows(LABELED, [{"text": "apple pear plum grape", "label": "tool"}, *rows])
    before = contents("data"), TASK_FILE.read_text()
    assert "5 text(s) to label" in pet("suggest", TASK_FILE, "-n", 5, *options).out
    assert "no new label" in pet("review", "suggestions.xlsx", TASK_FILE, status=2).err
    book = openpyxl.load_workbook("suggestions.xlsx")
    lines = sheet_lines(book)
    [rule] = book.active.data_validations.dataValidation
    assert lines[0]["label"].coordinate in rule.sqref
    assert [x.value for [x] in book[rule.formula1.partition("!")[0]]] == ["fruit", "animal", "tool"]
    assert (lines[0]["reason"].value, lines[0]["suggested_label"].value) == ("random", None)
    assert lines[5]["text"].value == "apple pear plum grape"
    assert lines[5]["suggested_label"].value == "fruit"

    for line, label in zip(
        lines, ["animall", "vehicle", "=1+1", None, None, " Fruit"], strict=False
    ):
        line["label"].value, line["label"].data_type = label, "s"
    book.save("typo.xlsx")
    refusal = pet("review", "typo.xlsx", TASK_FILE, status=2).err
    assert "'animall', 'vehicle', '=1+1'" in refusal
    assert "'animall' for 'animal'" in refusal
    assert contents("data") == before[0]
    lines[0]["label"].value, lines[2]["label"].value = "animal", None
    book.save("suggestions.xlsx")
    assert "has changed" in pet("suggest", TASK_FILE, *options, status=2).err
    said = pet("review", "suggestions.xlsx", TASK_FILE).out
    assert "New labels: 'vehicle'.\nAdded 3 label(s)" in said
    assert "no new label" in pet("review", "suggestions.xlsx", TASK_FILE, status=2).err
    assert before[0].items() <= contents("data").items()
    assert TASK_FILE.read_text() == before[1]

    reviewed = load_dataset(Task.load(TASK_FILE), Observer()).reviewed
    assert [(row.fields["text"], row.label, row.origin) for row in reviewed] == [
        (lines[0]["text"].value, "animal", "random"),
        (lines[1]["text"].value, "vehicle", "selected"),
        ("apple pear plum grape", "fruit", "data"),
    ]
    sizes = fit(NO_PATTERNS | {"split.labeled": 6}).result.metrics["rows"]
    assert (sizes["labeled"], sizes["unlabeled"]) == (6 + 3, 148)
    assert "vehicle" in Path("out/pool_labels.csv").read_text().partition("\n")[0]
    pet("suggest", TASK_FILE, "-o", "next.csv", *options)
    assert not any(f"\n{row.fields['text']}," in Path("next.csv").read_text() for row in reviewed)
    assert "Added 2" in pet("review", "typo.xlsx", TASK_FILE, "--new-labels").out


def test_a_sheet_that_release_0_4_0_stored_is_read_and_answers_overrule_it(pet):
    first, second = (Example("", row).key for row in read_rows(POOL)[:2])
    stored = [{"text_id": key, "label": "Tool", "current_label": None} for key in (first, second)]
    write_rows(Path("data/toy/reviewed-1.jsonl"), stored)
    edit(TASK_FILE, "data:\n", "data:\n  reviewed: [data/toy/reviewed-1.jsonl]\n")
    write_rows(Path("sheet.jsonl"), [{"text_id": second, "label": "fruit"}])
    pet("review", "sheet.jsonl", TASK_FILE)
    reviewed = load_dataset(Task.load(TASK_FILE), Observer()).reviewed
    assert {row.key: row.label for row in reviewed} == {first: "tool", second: "fruit"}
