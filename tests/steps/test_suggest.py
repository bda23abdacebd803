"""`pet suggest` writes a sheet, and `pet review` takes it back."""

from pathlib import Path

import openpyxl
from support.runs import NO_PATTERNS, TASK_FILE, flags
from support.toy import LABELED, contents, read_rows, toy_settings, write_rows

from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.runtime.observer import Observer


def test_a_suggested_sheet_is_filled_in_and_fed_back(pet, fit, tiny_model):
    options = flags(toy_settings(tiny_model) | NO_PATTERNS)
    rows = read_rows(LABELED)
    write_rows(LABELED, [{"text": "apple pear plum grape", "label": "tool"}, *rows])
    before = contents("data")
    assert "5 text(s) to label" in pet("suggest", TASK_FILE, "-n", 5, *options).out
    assert "no new label" in pet("review", "suggestions.xlsx", TASK_FILE, status=2).err
    book = openpyxl.load_workbook("suggestions.xlsx")
    header, *lines = book.active.rows
    lines = [dict(zip([cell.value for cell in header], line, strict=True)) for line in lines]
    assert (lines[5]["text"].value, lines[5]["suggested_label"].value) == (
        "apple pear plum grape",
        "fruit",
    )
    lines[0]["label"].value, lines[5]["label"].value = "vehicle", " Fruit"
    book.save("typo.xlsx")
    assert "row 2, has the label 'vehicle'" in pet("review", "typo.xlsx", TASK_FILE, status=2).err
    lines[0]["label"].value = "animal"
    book.save("suggestions.xlsx")
    assert "has changed" in pet("suggest", TASK_FILE, *options, status=2).err
    assert "Added 2 label(s)" in pet("review", "suggestions.xlsx", TASK_FILE).out
    assert before.items() <= contents("data").items()
    reviewed = {
        row.fields["text"]: row.label
        for row in load_dataset(Task.load(TASK_FILE), Observer()).reviewed
    }
    assert reviewed == {lines[0]["text"].value: "animal", "apple pear plum grape": "fruit"}
    sizes = fit(NO_PATTERNS | {"split.labeled": 6}).result.metrics["rows"]
    assert (sizes["labeled"], sizes["unlabeled"]) == (6 + 2, 149)
    pet("suggest", TASK_FILE, "-o", "next.csv", *options)
    assert not any(f"\n{text}," in Path("next.csv").read_text() for text in reviewed)
