"""Training and predicting from Python."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from safetensors.torch import load_file
from sklearn.model_selection import cross_val_score
from support.toy import toy_rows, toy_settings

import pet

FRAME = pandas.DataFrame(toy_rows(90))
TEXTS, LABELS = FRAME.text.tolist(), FRAME.label.tolist()


@pytest.fixture
def options(toy, tiny_model):
    return {"settings": toy_settings(tiny_model) | {"ipet.generations": 0}, "verbose": False}


@pytest.fixture
def saved(options):
    pet.fit(TEXTS[:9], LABELS[:9], **options).save("saved")
    return Path("saved")


def test_strings_dicts_and_frames_give_one_classifier(options):
    expected = pet.fit(TEXTS[:9], LABELS[:9], TEXTS[9:], **options).predict_proba(TEXTS)
    mixed = FRAME.assign(label=FRAME.label.where(FRAME.index < 9)).rename(columns={"label": "y"})
    for classifier in (
        pet.fit(toy_rows(9), unlabeled=FRAME.text[9:], **options),
        pet.fit(mixed, "y", **options),
        pet.fit(np.array(TEXTS), mixed.y, **options),
    ):
        assert np.array_equal(classifier.predict_proba(FRAME), expected)


def test_numbers_come_back_as_numbers_after_saving(options):
    numbers = np.arange(9) % 3 * 5
    words = {0: "fruit", 5: "animal", 10: "tool"}
    fitted = pet.fit(
        TEXTS[:9], numbers, verbalizer=words, test=TEXTS[9:12], test_labels=[0, 5, 10], **options
    )
    fitted.save("saved")
    predictions = pet.Classifier.load("saved").predict(TEXTS[9:12])
    assert predictions == fitted.predict(TEXTS[9:12])
    assert set(predictions) <= {0, 5, 10}
    assert fitted.metrics["accuracy"] == np.mean(np.array(predictions) == [0, 5, 10])


def test_from_label_names_alone(options):
    classifier = pet.fit(
        TEXTS, classes=["tool", "fruit"], patterns=["{text} about {mask}"], **options
    )
    assert classifier.labels == ["tool", "fruit"]
    assert classifier.predict([]) == []


def test_cross_val_score(options):
    options["settings"] |= {"distill.steps": 100, "train.layers": "all", "train.steps": 40}
    estimator = pet.PetClassifier(patterns=["{mask} {text}"], **options)
    scores = cross_val_score(estimator, TEXTS, LABELS, cv=2, error_score="raise")
    assert scores.min() > 0.7


def test_fit_needs_neither_dvc_nor_mlflow(options):
    code = f"""import sys, pet
sys.modules["dvc"] = sys.modules["mlflow"] = None
print(pet.fit({TEXTS[:6]}, {LABELS[:6]}, **{options}).labels)"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "['animal', 'fruit', 'tool']\n"


def test_mistakes_name_their_cause(options, saved):
    with pytest.raises(pet.PetError, match="3 rows but 2 labels"):
        pet.fit(TEXTS[:3], LABELS[:2], **options)
    with pytest.raises(pet.PetError, match="list of texts, even for one"):
        pet.Classifier.load(saved).predict("a cat")
    with pytest.raises(pet.PetError, match="Row 1 has no 'text'; its columns are 'body'"):
        pet.Classifier.load(saved).predict([{"text": "a"}, {"body": "b"}])


def test_rare_labels_are_predicted_from_a_skewed_pool(options):
    rows = pandas.DataFrame(toy_rows(900, seed=1))
    by = {label: group.text.tolist() for label, group in rows.groupby("label")}
    counts = {"fruit": 20, "animal": 5, "tool": 2}
    # Two examples cannot show a tiny random model four words, so each rare text has the same one.
    by["animal"] = [t for t in by["animal"] if t.count("cat") == 2]
    by["tool"] = [t for t in by["tool"] if t.count("saw") == 2]
    texts = [text for label, count in counts.items() for text in by[label][:count]]
    labels = [label for label, count in counts.items() for _ in range(count)]
    pool = by["fruit"][20:128] + by["animal"][5:11] + by["tool"][2:8]
    options["settings"] |= {"ipet.generations": 1, "train.layers": "all", "train.steps": 60}
    options["settings"] |= {"distill.steps": 40, "distill.layers": "all"}
    predicted = pet.fit(texts, labels, pool, patterns=["{mask} {text}"], **options).predict(pool)
    assert set(predicted) == set(counts)
    assert predicted.count("fruit") > 0.75 * len(pool)


def test_a_hundred_labels_with_two_examples_each(options):
    vocabulary = ["apple", "pear", "plum", "cat", "dog", "goat", "saw", "axe", "red", "big"]
    names = [f"{a}_{b}" for a in vocabulary for b in vocabulary]
    texts = [f"{start} {name.replace('_', ' ')}" for start in ("the", "a") for name in names]
    test = {"test": ["my cat dog"], "test_labels": ["cat_dog"]}
    metrics = pet.fit(texts, names * 2, **test, **options).metrics
    assert len(metrics["never_predicted"]) == 99


def test_the_folder_has_a_card_and_a_version(saved, tiny_model):
    card, config = (
        (saved / "README.md").read_text(),
        json.loads((saved / "config.json").read_text()),
    )
    assert '"fruit"' in card
    assert "9 labelled" in card
    assert not any(tiny_model in path.read_text() for path in saved.glob("*[nd]"))
    config["pet"]["format"] = 5
    (saved / "config.json").write_text(json.dumps(config))
    with pytest.raises(pet.PetError, match="has format 5, and this release reads up to 4"):
        pet.Classifier.load(saved)


def test_saving_replaces_a_classifier_but_never_a_file_put_beside_it(saved):
    classifier = pet.Classifier.load(saved)
    classifier.save(saved)
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(pet.PetError, match=r"would replace: 'notes\.txt'"):
        classifier.save(saved)


def test_whoever_may_read_the_config_may_read_the_weights(saved):
    assert {path.stat().st_mode for path in saved.iterdir()} == {
        Path(saved, "config.json").stat().st_mode
    }


def test_a_classifier_folder_cannot_run_code(saved):
    config = json.loads((saved / "config.json").read_text())
    (saved / "own.py").write_text("open('ran', 'w')")
    config["auto_map"] = {"AutoConfig": "own.C", "AutoModelForSequenceClassification": "own.M"}
    (saved / "config.json").write_text(json.dumps(config))
    assert pet.Classifier.load(saved).predict(["a cat"])
    (saved / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(pet.PetError, match="Cannot load classifier"):
        pet.Classifier.load(saved)
    assert not Path("ran").exists()

    (saved / "config.json").write_text(json.dumps(config))
    torch.save(load_file(saved / "model.safetensors"), saved / "pytorch_model.bin")
    shutil.move(saved / "model.safetensors", "aside")
    with pytest.raises(pet.PetError, match="Cannot load classifier"):
        pet.Classifier.load(saved)
