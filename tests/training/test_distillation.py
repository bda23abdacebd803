"""The student: its repetitions, and the stock model that it is saved as."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import transformers
from support.runs import NO_PATTERNS, ONE_GENERATION, TASK_FILE
from support.toy import (
    PATTERNS_ALONE,
    PLAIN_PET,
    TEST,
    contents,
    edit,
    other_model,
    read_rows,
    write_rows,
)

from pet import Classifier, PetError
from pet.training.learnability import is_learnable

pytestmark = pytest.mark.filterwarnings("ignore:Shortened 1 text")
LINEAR = NO_PATTERNS | PLAIN_PET


def test_repeated_students_report_their_spread_and_the_first_is_shipped(fit):
    settings = PATTERNS_ALONE | ONE_GENERATION | {"distill.steps": 30}
    fit(settings, out="one")
    run = fit(settings | {"distill.repetitions": 3})
    assert run.trained == ["student", "student 1", "student 2"]
    assert contents("one/classifier") == contents("out/classifier")
    students = run.result.metrics["students"]
    each = list(students["accuracy"].values())
    assert each[0] == run.result.metrics["accuracy"]
    assert len(set(each)) > 1
    assert (students["mean"], students["sd"]) == pytest.approx(
        (np.mean(each), np.std(each, ddof=1))
    )


@pytest.mark.parametrize("kind", ["bert", "mpnet", "distilbert"])
def test_the_student_is_a_stock_model_whatever_its_family(fit, kind):
    fit(LINEAR | {"embedding.model": other_model(kind)})
    texts = ["the old cat", "my red saw is here", "plum " * 600]
    ours = Classifier.load("out/classifier", "fp32")
    stock = transformers.pipeline("text-classification", "out/classifier", truncation=True)
    assert stock.model.config.num_hidden_layers == 3 + (kind != "distilbert")
    expected = [answer["score"] for answer in stock(texts)]
    assert ours.predict_proba(texts).max(axis=1) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("pair", [False, True])
def test_plain_transformers_gives_the_same_predictions(fit, pair):
    texts = ["the old cat", "a [MASK] pear [SEP] saw", "plum " * 600]
    rows = inputs = texts
    if pair:
        edit(TASK_FILE, "topic {mask} {sep} {text}", "{title} {sep} {mask} {text}")
        for path in Path("data/toy").iterdir():
            write_rows(path, [row | {"title": "my topic"} for row in read_rows(path)])
        rows = [{"title": "a dog", "text": text} for text in texts]
        inputs = [{"text": "a dog", "text_pair": text} for text in texts]
    fit(PLAIN_PET | {"patterns": ["topic"], "distill.model": "same" if pair else "auto"})
    shutil.move("out/classifier", "elsewhere")
    ours = Classifier.load("elsewhere", "fp32")
    stock = transformers.pipeline("text-classification", "elsewhere", top_k=None, truncation=True)
    for shares, answer in zip(ours.predict_proba(rows), stock(inputs), strict=True):
        expected = {entry["label"]: entry["score"] for entry in answer}
        assert dict(zip(ours.labels, shares, strict=True)) == pytest.approx(expected, abs=1e-5)
    assert {path.suffix for path in Path("elsewhere").iterdir()} == {".json", ".md", ".safetensors"}


@pytest.mark.parametrize("depth", [1, 9])
def test_a_shallow_student_is_a_stock_model_with_fewer_layers(fit, pet, depth):
    fit(LINEAR | {"distill.depth": depth})
    stock = transformers.pipeline("text-classification", "out/classifier")
    assert stock.model.config.num_hidden_layers == min(depth, 3) + 1
    texts = [row["text"] for row in read_rows(TEST)]
    exact = Classifier.load("out/classifier", "fp32").predict_proba(texts)
    assert exact.max(axis=1) == pytest.approx([x["score"] for x in stock(texts)], abs=1e-4)
    printed = pet("predict", "out/classifier", TEST, "--precision=auto").out.splitlines()
    quick = np.array([[*json.loads(line)["probabilities"].values()] for line in printed])
    assert np.abs(quick - exact).mean() < 0.02


def test_predict_abstains_under_the_threshold(fit, pet):
    mixed = ["cat plum saw", "dog pear", "axe goat", "drill apple", "the old red"]
    write_rows(TEST, [*read_rows(TEST), *({"text": text, "label": "tool"} for text in mixed)])
    metrics = fit(NO_PATTERNS).result.metrics
    printed = pet("predict", "out/classifier", TEST, "--threshold", 0.9).out
    lines = [json.loads(line) for line in printed.splitlines()]
    unsure = [max(line["probabilities"].values()) < 0.9 for line in lines]
    assert [line["label"] is None for line in lines] == unsure
    assert 0 < np.mean(unsure) == pytest.approx(1 - metrics["abstention"]["0.9"]["answered"])
    classifier = Classifier.load("out/classifier")
    assert classifier.predict(read_rows(TEST), threshold=0.9) == [line["label"] for line in lines]
    assert "from 0 to 1" in pet("predict", "out/classifier", TEST, "--threshold=80", status=2).err


def test_each_size_is_a_stock_model_with_its_own_depth(fit, monkeypatch):
    monkeypatch.setattr("pet.training.distillation._SMALL_DEPTH", 2)
    texts = [row["text"] for row in read_rows(TEST)]
    for size, layers in (("base", 4), ("small", 3), ("tiny", 1)):
        assert fit(LINEAR | {"distill.size": size}).result.metrics["accuracy"] > 0.6
        stock = transformers.pipeline("text-classification", "out/classifier")
        assert stock.model.config.num_hidden_layers == layers
        ours = Classifier.load("out/classifier", "fp32").predict_proba(texts)
        assert ours.max(axis=1) == pytest.approx([x["score"] for x in stock(texts)], abs=1e-4)


def test_a_model_that_the_user_names_is_not_shortened(fit, monkeypatch, tiny_model):
    monkeypatch.setattr("pet.training.distillation._SMALL_DEPTH", 2)
    fit(LINEAR | {"distill.model": tiny_model})
    assert json.loads(Path("out/classifier/config.json").read_text())["num_hidden_layers"] == 4


def test_a_tiny_student_needs_a_model_that_can_be_shortened(fit):
    with pytest.raises(PetError, match=r"distill\.size cannot shorten"):
        fit(LINEAR | {"distill.size": "tiny", "distill.model": other_model("distilbert")})


def test_a_teacher_is_learnable_only_from_embeddings_that_predict_it():
    rng = np.random.default_rng(0)
    inputs, other = rng.normal(size=(2, 300, 12))
    teacher = inputs[:, :10] @ rng.normal(size=(10, 2))
    assert is_learnable({"embedding a": {"pool": inputs}}, teacher)
    assert not is_learnable({"embedding a": {"pool": other}, "asked": {"pool": inputs}}, teacher)
    assert not is_learnable({}, teacher)
