"""Whole runs in which a text may have several labels."""

import csv
import json
from itertools import pairwise
from pathlib import Path

import pytest
import transformers
from sklearn.metrics import f1_score
from support.runs import (
    NO_PATTERNS,
    ONE_PATTERN,
)
from support.toy import LABELED, TEST, TOPICS, read_rows, toy_rows, toy_settings, write_rows

import pet as library
from pet import Classifier
from pet.data.writing import label_cell


def several_labels():
    """Every fourth text is joined with the next, and has both labels."""
    rows = toy_rows(400)
    rows = [
        {"text": f"{a['text']} {b['text']}", "label": [a["label"], b["label"]]}
        if index % 4 == 0
        else a | {"label": [a["label"]]}
        for index, (a, b) in enumerate(pairwise(rows))
    ]
    write_rows(LABELED, [*rows[:60], {"text": "the old big", "label": []}])
    write_rows(Path("data/toy/pool.jsonl"), [{"text": row["text"]} for row in rows[60:300]])
    write_rows(TEST, rows[300:])


@pytest.mark.parametrize("final", [{}, {"distill.model": "none", "train.layers": "all"}])
def test_several_labels_a_text(fit, pet, final):
    several_labels()
    baselines = {"zero_shot.enabled": True, "supervised.enabled": True, "supervised.steps": 2}
    metrics = fit(
        ONE_PATTERN | baselines | {"train.steps": 40 if final else 2} | final
    ).result.metrics
    assert metrics["rows"]["labeled"] == 61
    printed = pet("predict", "out/classifier", TEST).out
    said = [json.loads(line)["label"] for line in printed.splitlines()]
    assert said == Classifier.load("out/classifier").predict(read_rows(TEST))
    assert {1, 2} <= set(map(len, said))
    true = [row["label"] for row in read_rows(TEST)]
    tables = [[[label in own for label in TOPICS] for own in each] for each in (true, said)]
    assert metrics["micro_f1"] == pytest.approx(f1_score(*tables, average="micro"))
    assert metrics["macro_f1"] == pytest.approx(f1_score(*tables, average="macro"))
    assert metrics["micro_f1"] > 0.75
    if not final:
        stock = transformers.pipeline("text-classification", "out/classifier", top_k=None)
        least = stock.model.config.pet["threshold"]
        answers = stock([row["text"] for row in read_rows(TEST)])
        theirs = [{x["label"] for x in own if x["score"] >= least} for own in answers]
        assert theirs == list(map(set, said))
        pet("predict", "out/classifier", TEST, "-o", "said.csv")
        with open("said.csv") as file:
            assert [row["predicted_label"] for row in csv.DictReader(file)] == [
                *map(label_cell, said)
            ]


def test_lists_of_numbers_from_python(toy, tiny_model):
    texts, numbers = [row["text"] for row in toy_rows(30)], [[0], [1, 2], [2]] * 10
    settings = toy_settings(tiny_model) | NO_PATTERNS
    classifier = library.fit(texts, numbers, settings=settings, verbose=False)
    assert sorted(classifier.predict(texts[:1], threshold=0)[0]) == [0, 1, 2]
