"""With `distill.model: none`, the members themselves are the classifier."""

import json
import pickle
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from support.runs import (
    NO_STUDENT,
    ONE_GENERATION,
    ONE_PATTERN,
    POOL,
    add_pattern,
    pool_labels,
    record_of,
)
from support.toy import LABELED, PATTERNS_ALONE, contents, other_model, read_rows, write_rows

from pet import Classifier, PetError

PROMPT = "my topic : "


def sentence_encoder(tiny_model):
    """Copy the model, and give it its own pooling, a Dense module and a prompt."""
    folder = Path(shutil.copytree(tiny_model, "encoder")).absolute()
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense"}
    files = {
        "modules.json": [{"type": f"models.{kind}", "path": x} for kind, x in paths.items()],
        "1_Pooling/config.json": {"pooling_mode_max_tokens": True},
        "2_Dense/config.json": {"in_features": 32, "out_features": 24, "bias": False},
        "config_sentence_transformers.json": {"prompts": {"classification": PROMPT}},
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    weight = np.random.default_rng(0).normal(0, 0.1, (24, 32)).astype(np.float32)
    torch.save({"linear.weight": torch.tensor(weight)}, folder / "2_Dense/pytorch_model.bin")
    return str(folder)


def stored(folder="out/classifier"):
    return json.loads(Path(folder, "config.json").read_text())["pet"]["ensemble"]


def test_the_teacher_that_was_measured_is_what_ships(fit):
    metrics = fit(ONE_PATTERN | NO_STUDENT | {"precision": "auto"}).result.metrics
    teacher = metrics["teacher"]
    texts, probabilities = pool_labels()
    found = Classifier.load("out/classifier").predict_proba(texts)
    assert found == pytest.approx(probabilities, abs=1e-3)
    shipped = [f"{group['name']}-0" for group in stored()["groups"]]
    assert shipped == list(teacher["weights"])
    assert len(shipped) == 3
    assert stored()["combiner"]["weights"] == pytest.approx(
        [*teacher["weights"].values()], abs=1e-6
    )
    taught = metrics["generations"][str(teacher["generation"])]
    assert metrics["monitor_accuracy"] == taught["accuracy"]


def test_the_folder_stands_alone_and_holds_no_path_or_text(fit, toy, tiny_model):
    models = {"model": shutil.copytree(tiny_model, toy / "cloze").as_posix()}
    models["embedding.model"] = sentence_encoder(tiny_model)
    write_rows(POOL, [*read_rows(POOL), {"text": "my cat Tiddles is here"}])
    fit(ONE_GENERATION | NO_STUDENT | models | {"embedding.words": 20})
    for folder in ("cloze", "encoder", ".pet-cache"):
        shutil.rmtree(folder)
    classifier = Classifier.load("out/classifier")
    shutil.rmtree("out/classifier")
    classifier = pickle.loads(pickle.dumps(classifier))
    classifier.save("again")
    texts, probabilities = pool_labels()
    for each in (classifier, Classifier.load("again")):
        assert each.predict_proba(texts) == pytest.approx(probabilities, abs=1e-3)

    embedding, words, _ = (group["description"] for group in stored("again")["groups"])
    assert embedding["prompt"] == PROMPT
    assert len(words["vocabulary"]) == 20
    assert "commonest words" in Path("again/README.md").read_text()
    everything = b"".join(contents("again").values()).lower()
    private = [str(toy.parent), tempfile.gettempdir() + "/", "tiddles", *texts]
    private += [row["text"] for row in read_rows(LABELED)]
    assert [text for text in private if text.lower().encode() in everything] == []

    [dense] = Path("again").glob("*/2_Dense/model.safetensors")
    torch.save({"linear.weight": torch.zeros(24, 32)}, dense.with_name("pytorch_model.bin"))
    dense.unlink()
    with pytest.raises(PetError, match="lacks its files"):  # A classifier is never unpickled.
        Classifier.load("again")


def test_an_ensemble_of_two_models_moves_and_outlives_the_cache(fit):
    add_pattern("foreign", template="{mask} {text}", model=other_model())
    settings = {"repetitions": 2, "patterns": ["first", "foreign"], "split.unlabeled": 40}
    settings = PATTERNS_ALONE | NO_STUDENT | settings
    run = fit(settings)
    assert record_of(run, "generation 1, foreign-1").settings["model"] == "other"
    assert "student" not in run.trained
    shutil.rmtree(".pet-cache/weights")
    assert len(fit(settings, out="again").trained) == 4
    assert contents("out") == contents("again")
    for folder in ("other", ".pet-cache"):
        shutil.rmtree(folder)
    Classifier.load("out/classifier").save("moved")
    shutil.rmtree("out/classifier")
    texts, probabilities = pool_labels()
    assert Classifier.load("moved").predict_proba(texts) == pytest.approx(probabilities, abs=1e-3)
    Path("moved/model.1-0.safetensors").write_bytes(b"cut short")
    with pytest.raises(PetError, match=r"model\.1-0\.safetensors is missing or damaged"):
        Classifier.load("moved")
