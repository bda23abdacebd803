"""The student: its repetitions, and the stock model that it is saved as."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import transformers
from support.runs import NO_PATTERNS, ONE_GENERATION, TASK_FILE
from support.toy import (
    PATTERNS_ALONE,
    PLAIN_PET,
    TEST,
    TOPICS,
    Recorder,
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


@pytest.mark.parametrize(
    ("key", "value", "cure"), [("distill.size", "tiny", "base"), ("distill.depth", 1, "all")]
)
def test_a_model_that_cannot_be_shortened_is_refused_before_training(fit, key, value, cure):
    settings, run = {key: value, "distill.model": other_model("distilbert")}, Recorder()
    with pytest.raises(PetError, match=f"{key} cannot shorten .* {key} to {cure}"):
        fit(LINEAR | settings, observer=run)
    assert not run.trained


def test_a_teacher_is_learnable_only_from_embeddings_that_predict_it():
    rng = np.random.default_rng(0)
    inputs, other = rng.normal(size=(2, 300, 12))
    teacher = inputs[:, :10] @ rng.normal(size=(10, 2))
    assert is_learnable({"embedding a": {"pool": inputs}}, teacher)
    assert not is_learnable({"embedding a": {"pool": other}, "asked": {"pool": inputs}}, teacher)
    assert not is_learnable({}, teacher)


def with_title(title, template):
    for path in Path("data/toy").iterdir():
        write_rows(path, [row | {"title": title} for row in read_rows(path)])
    task = TASK_FILE.read_text().partition("patterns:")[0]
    TASK_FILE.write_text(f'{task}patterns:\n  both: "{template}"\n')


def test_pairs_that_only_an_instruction_model_relates_ship_the_members(
    fit, pet, generators, tiny_model, monkeypatch
):
    monkeypatch.setattr("pet.models.defaults.ENGLISH", tiny_model)
    with_title("the old Wrzesniewski", "{title} {sep} {mask} {text}")
    run = fit(PLAIN_PET | {"instruction.model": generators["t5"]})
    assert run.said("the members are the classifier")
    assert "student" not in run.trained
    assert run.result.metrics["estimate"]["accuracy"] is not None
    assert "several models that vote" in Path("out/report.html").read_text()

    rows = read_rows(TEST)
    said = [json.loads(x)["label"] for x in pet("predict", "out/classifier", TEST).out.splitlines()]
    right = [label == row["label"] for label, row in zip(said, rows, strict=True)]
    assert np.mean(right) == run.result.metrics["accuracy"] > 0.45
    classifier = Classifier.load("out/classifier")
    assert classifier.predict([{"title": "asdf", "text": "qwer"}]) == [None]
    assert zlib.crc32(b"old") in classifier.profile.familiarity.words
    assert zlib.crc32(b"wrzesniewski") not in classifier.profile.familiarity.words

    assert "set to a model's name" in pet("export", "out/classifier", status=2).err
    cured = fit(PLAIN_PET | {"instruction.model": generators["t5"], "distill.model": tiny_model})
    assert cured.trained == ["student"]


@pytest.mark.parametrize("learnable", [True, False])
def test_two_columns_get_a_student_if_embeddings_follow_the_teacher(
    fit, generators, monkeypatch, learnable
):
    if not learnable:
        monkeypatch.setattr("pet.training.learnability._LEAST_CORRELATION", 1)
    with_title("my topic", "{title} {text} {mask}")
    run = fit(LINEAR | {"instruction.model": generators["t5"]})
    assert ("student" in run.trained) == learnable != run.said("the members are the classifier")
    assert Classifier.load("out/classifier").uses_torch != learnable


@pytest.mark.parametrize("candidates", [False, True])
def test_a_tiny_student_reads_pairs_and_candidates(fit, candidates):
    with_title("my topic", "{title} {sep} {mask} {text}")
    if candidates:
        edit(TASK_FILE, "labels: [fruit, animal, tool]", "candidates: options")
        for path in Path("data/toy").iterdir():
            write_rows(path, [row | {"options": [*TOPICS]} for row in read_rows(path)])
    fit(PLAIN_PET | {"distill.size": "tiny", "distill.model": "same"})
    classifier = Classifier.load("out/classifier")
    assert len(classifier.profile.blueprint.layers) == 1
    assert set(classifier.predict(read_rows(TEST))) <= set(TOPICS)
    assert ("pet label" in Path("out/report.html").read_text()) != candidates


def test_many_labels_get_more_steps(fit, monkeypatch):
    monkeypatch.setattr("pet.training.distillation.MANY_LABELS", 1)
    run = fit(LINEAR | {"distill.steps": 4, "distill.epochs": 0})
    assert len(run.result.trainings[-1].history) == 3 * 4
