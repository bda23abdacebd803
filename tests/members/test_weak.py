"""Columns of weak labels, which are members like the rest."""

import csv
import random
from pathlib import Path

import pytest
from support.runs import NO_PATTERNS, NO_STUDENT, POOL, TASK_FILE
from support.toy import LABELED, PLAIN_PET, TOPICS, edit, read_rows, toy_rows, write_rows

import pet
from pet import PetError

TRUTH = {row["text"]: row["label"] for row in toy_rows(240)}
SETTINGS = NO_PATTERNS | PLAIN_PET | {"embedding.words": 0}


def add_columns():
    """`llm` is right nine times in ten, `noise` is random, and `rotated` is always wrong."""
    rng, labels = random.Random(0), list(TOPICS)
    for path in (LABELED, POOL):
        rows = read_rows(path)
        for row in rows:
            truth = TRUTH[row["text"]]
            row["llm"] = truth if rng.random() < 0.85 else rng.choice(labels)
            row["noise"] = rng.choice(labels)
            row["rotated"] = labels[labels.index(truth) - 1]
        write_rows(path, rows)


def name_columns(columns):
    edit(TASK_FILE, "data:\n", f"data:\n  weak_labels: {columns}\n")


def pool_accuracy(out="out"):
    with open(Path(out, "pool_labels.csv")) as file:
        rows = list(csv.DictReader(file))
    return sum(row["label"] == TRUTH[row["text"]] for row in rows) / len(rows)


def test_a_good_column_outweighs_a_useless_one_and_the_student_needs_neither(fit):
    add_columns()
    name_columns("[llm, noise]")
    weights = fit(SETTINGS).result.metrics["teacher"]["weights"]
    assert weights["weak labels llm-0"] > 0.5 > 0.1 > weights["weak labels noise-0"]
    assert pool_accuracy() > 0.85
    assert pet.Classifier.load("out/classifier").predict(["my cat"])[0] in TOPICS


def test_the_examples_teach_which_labels_a_column_confuses(fit):
    add_columns()
    name_columns("rotated")
    fit(SETTINGS)
    assert pool_accuracy() > 0.95


def test_an_ensemble_cannot_ship_with_them(fit):
    add_columns()
    name_columns("llm")
    with pytest.raises(PetError, match=r"new texts have no data\.weak_labels"):
        fit(SETTINGS | NO_STUDENT)


def test_in_python_they_are_columns_of_the_records(toy, tiny_model):
    add_columns()
    settings = SETTINGS | {"model": tiny_model, "embedding.model": tiny_model, "distill.steps": 1}
    rows = {"unlabeled": read_rows(POOL), "settings": settings, "verbose": False}
    classifier = pet.fit(read_rows(LABELED), text_columns="text", weak_labels="llm", **rows)
    assert classifier.metrics["teacher"]["weights"]["weak labels llm-0"] > 0.5
