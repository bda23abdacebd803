"""Whole runs of the default recipe, with tiny models in place of the real ones."""

import csv
import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import transformers
from sklearn.metrics import f1_score
from support.toy import (
    LABELED,
    TEST,
    TOPICS,
    contents,
    edit,
    other_model,
    read_rows,
    toy_rows,
    toy_settings,
    write_rows,
)

import pet as library
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.writing import label_cell
from pet.runtime.observer import Observer

TASK = Path("tasks/toy.yaml")


@pytest.fixture
def run(fit, tiny_model):
    return lambda changes=None, **more: fit((changes or {}), **more)


@pytest.fixture
def flags(tiny_model):
    settings = toy_settings(tiny_model) | {"patterns": "none"}
    return [f"--set={key}={value}" for key, value in settings.items()]


def without_patterns():
    TASK.write_text(TASK.read_text().partition("patterns:")[0])


def members(result, generation="0"):
    names = result.metrics["generations"][generation]["members"]
    return [name.partition(" ")[0].removesuffix("-0") for name in names]


def test_linear_members_carry_useless_patterns_and_every_run_gives_the_same_bytes(run):
    result = run().result
    assert members(result, "1") == ["embedding", "common", "first", "last", "topic"]
    assert result.metrics["accuracy"] > 0.8
    assert result.metrics["teacher"]["weights"]["common words-0"] > 0.5
    assert result.trainings[5].settings["examples"] == 60
    run(out="cached")
    shutil.rmtree(".pet-cache")
    write_rows(TEST, [row | {"label": "tool"} for row in read_rows(TEST)])
    run(out="fresh")
    assert contents("out") == contents("cached")
    assert contents("out/classifier") == contents("fresh/classifier")


@pytest.mark.parametrize("kind", ["bert", "mpnet", "distilbert"])
def test_the_student_is_a_stock_model_whatever_its_family(run, kind):
    run({"embedding.model": other_model(kind), "patterns": "none"})
    texts = ["the old cat", "my red saw is here", "plum " * 600]
    ours = library.Classifier.load("out/classifier")
    stock = transformers.pipeline("text-classification", "out/classifier", truncation=True)
    assert stock.model.config.num_hidden_layers == 3 + (kind != "distilbert")
    expected = [answer["score"] for answer in stock(texts)]
    assert ours.predict_proba(texts).max(axis=1) == pytest.approx(expected, abs=1e-4)


def test_one_general_pattern_is_chosen_and_a_task_keeps_its_own(run):
    without_patterns()
    observed = run()
    assert observed.said("Chose the pattern(s)")
    assert len(members(observed.result)) == 3
    assert len(members(run({"choose.patterns": "all"}).result)) == 5
    assert len(members(run({"embedding.model": "none", "embedding.words": 0}).result)) == 2


def test_with_no_labels_descriptions_start_the_embedding_member(run):
    settings = {"patterns": "none", "split.labeled": 0, "ipet.generations": 0, "embedding.words": 0}
    told = {label: " ".join(words) for label, words in TOPICS.items()}
    TASK.write_text(TASK.read_text() + f"descriptions: {json.dumps(told)}\n")
    assert run(settings).result.metrics["generations"]["0"]["accuracy"] > 0.5
    edit(TASK, '"fruit": "', '"fruits": "')
    with pytest.raises(library.PetError, match="describes 'fruits', but the labels are"):
        run(settings)


def test_words_are_searched_for_labels_that_are_codes(run):
    edit(TASK, "labels: [fruit, animal, tool]\n", "")
    for path in (LABELED, TEST):
        rows = read_rows(path)
        write_rows(path, [row | {"label": "a:."[list(TOPICS).index(row["label"])]} for row in rows])
    observed = run({"distill.model": "none", "train.steps": 60, "train.layers": "all"})
    assert observed.said("Found words for the pattern first")
    assert observed.result.metrics["accuracy"] > 0.7
    panels = json.loads(Path("out/classifier/config.json").read_text())["pet"]["ensemble"]["panels"]
    words = [word for own in panels[0]["pattern"]["words"].values() for word in own]
    assert len(set(words)) == len(words) >= 3
    assert all(word.isalpha() for word in words)


def test_predict_abstains_under_the_threshold(run, pet):
    mixed = ["cat plum saw", "dog pear", "axe goat", "drill apple", "the old red"]
    write_rows(TEST, [*read_rows(TEST), *({"text": text, "label": "tool"} for text in mixed)])
    metrics = run({"patterns": "none"}).result.metrics
    printed = pet("predict", "out/classifier", TEST, "--threshold", 0.9).out
    lines = [json.loads(line) for line in printed.splitlines()]
    unsure = [max(line["probabilities"].values()) < 0.9 for line in lines]
    assert [line["label"] is None for line in lines] == unsure
    assert 0 < np.mean(unsure) == pytest.approx(1 - metrics["abstention"]["0.9"]["answered"])
    classifier = library.Classifier.load("out/classifier")
    assert classifier.predict(read_rows(TEST), threshold=0.9) == [line["label"] for line in lines]
    assert "from 0 to 1" in pet("predict", "out/classifier", TEST, "--threshold=80", status=2).err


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
def test_several_labels_a_text(run, pet, final):
    several_labels()
    baselines = {"zero_shot.enabled": True, "supervised.enabled": True, "supervised.steps": 2}
    metrics = run(baselines | {"train.steps": 40 if final else 2} | final).result.metrics
    assert metrics["rows"]["labeled"] == 61
    printed = pet("predict", "out/classifier", TEST).out
    said = [json.loads(line)["label"] for line in printed.splitlines()]
    assert said == library.Classifier.load("out/classifier").predict(read_rows(TEST))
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
        assert [[x["label"] for x in own if x["score"] >= least] for own in answers] == said
        pet("predict", "out/classifier", TEST, "-o", "said.csv")
        with open("said.csv") as file:
            assert [row["predicted_label"] for row in csv.DictReader(file)] == [
                *map(label_cell, said)
            ]


def test_lists_of_numbers_from_python(toy, tiny_model):
    texts, numbers = [row["text"] for row in toy_rows(30)], [[0], [1, 2], [2]] * 10
    settings = toy_settings(tiny_model) | {"patterns": "none"}
    classifier = library.fit(texts, numbers, settings=settings, verbose=False)
    assert sorted(classifier.predict(texts[:1], threshold=0)[0]) == [0, 1, 2]


def test_a_suggested_sheet_is_filled_in_and_fed_back(pet, run, flags):
    rows = read_rows(LABELED)
    write_rows(LABELED, [{"text": "apple pear plum grape", "label": "tool"}, *rows])
    before = contents("data")
    assert "5 text(s) to label" in pet("suggest", TASK, "-n", 5, *flags).out
    assert "no new label" in pet("review", "suggestions.xlsx", TASK, status=2).err
    book = openpyxl.load_workbook("suggestions.xlsx")
    header, *lines = book.active.rows
    lines = [dict(zip([cell.value for cell in header], line, strict=True)) for line in lines]
    assert (lines[5]["text"].value, lines[5]["suggested_label"].value) == (
        "apple pear plum grape",
        "fruit",
    )
    lines[0]["label"].value, lines[5]["label"].value = "vehicle", " Fruit"
    book.save("typo.xlsx")
    assert "row 2, has the label 'vehicle'" in pet("review", "typo.xlsx", TASK, status=2).err
    lines[0]["label"].value = "animal"
    book.save("suggestions.xlsx")
    assert "has changed" in pet("suggest", TASK, *flags, status=2).err
    assert "Added 2 label(s)" in pet("review", "suggestions.xlsx", TASK).out
    assert before.items() <= contents("data").items()
    reviewed = {
        row.fields["text"]: row.label for row in load_dataset(Task.load(TASK), Observer()).reviewed
    }
    assert reviewed == {lines[0]["text"].value: "animal", "apple pear plum grape": "fruit"}
    sizes = run({"patterns": "none", "split.labeled": 6}).result.metrics["rows"]
    assert (sizes["labeled"], sizes["unlabeled"]) == (6 + 2, 149)
    pet("suggest", TASK, "-o", "next.csv", *flags)
    assert not any(f"\n{text}," in Path("next.csv").read_text() for text in reviewed)


@pytest.mark.parametrize("depth", [1, 9])
def test_a_shallow_student_is_a_stock_model_with_fewer_layers(run, pet, depth):
    run({"patterns": "none", "distill.depth": depth})
    stock = transformers.pipeline("text-classification", "out/classifier")
    assert stock.model.config.num_hidden_layers == min(depth, 3) + 1
    texts = [row["text"] for row in read_rows(TEST)]
    exact = library.Classifier.load("out/classifier").predict_proba(texts)
    assert exact.max(axis=1) == pytest.approx([x["score"] for x in stock(texts)], abs=1e-4)
    printed = pet("predict", "out/classifier", TEST, "--precision=auto").out.splitlines()
    quick = np.array([[*json.loads(line)["probabilities"].values()] for line in printed])
    assert np.abs(quick - exact).mean() < 0.02
