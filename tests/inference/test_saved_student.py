"""A run's classifier, as `Classifier.load`, `pet predict` and the server open it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas
import pytest
import torch
import transformers
from pet.stages.tracking.logged_model import log_classifier
from safetensors.numpy import load_file
from support.toy import TEST, change_weights, contents, read_rows, toy_rows, write_rows

from pet import Classifier, PetError
from pet.inference.profile import Profile

TEXTS = [row["text"] for row in toy_rows(40, seed=3)]
MIXED = ["cat plum saw", "dog pear", "axe goat", "drill apple", "the old red"]


@pytest.fixture
def folder(toy, finished):
    return Path(shutil.copytree(finished / "out/classifier", "classifier"))


def labels(printed):
    return [json.loads(line)["label"] for line in printed.out.splitlines()]


def test_the_default_is_int8_and_close_calls_are_exact(folder):
    fast, exact = Classifier.load(folder), Classifier.load(folder, "fp32")
    assert fast.profile.fast_path.agreement >= 0.995
    assert fast.predict(TEXTS + MIXED) == exact.predict(TEXTS + MIXED)
    quick, truth = (each.score(each.examples(TEXTS))[0] for each in (fast, exact))
    assert not np.array_equal(quick, truth)

    margins = fast.space.margins(quick, 0)
    fast.profile.fast_path.margin = float(np.median(margins))
    fast.save("wider")
    again, close = (
        Classifier.load("wider").score(fast.examples(TEXTS))[0],
        margins < np.median(margins),
    )
    assert np.array_equal(again, np.where(close[:, None], truth, quick))


@pytest.mark.parametrize("precision", [None, "fp32"])
def test_an_answer_is_the_same_to_the_last_bit_among_any_neighbours(folder, precision, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    predict = Classifier.load(folder, precision).predict_proba
    assert np.array_equal(predict(TEXTS), np.concatenate([predict([text]) for text in TEXTS]))


def test_predicting_imports_no_heavy_library(folder):
    heavy = ["torch", "transformers", "onnx", "sklearn", "scipy", "pandas", "mlflow"]
    code = f"import sys; sys.modules.update(dict.fromkeys({heavy}))\n"
    code += "from pet.stages.cli import main; main()"
    printed = subprocess.check_output([sys.executable, "-c", code, "predict", folder, TEST])
    assert len(printed.splitlines()) == len(read_rows(TEST))


def test_the_weights_are_halved_load_in_fp32_and_are_saved_unchanged(folder):
    assert {x.dtype.name for x in load_file(folder / "model.safetensors").values()} == {"float16"}
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    assert stock.dtype == torch.float32
    Classifier.load(folder).save("again")
    assert contents("again") == contents(folder)


def test_a_fine_tuned_folder_predicts_with_its_new_weights_and_says_so(folder, pet):
    change_weights(folder)
    assert "has changed since it was trained" in pet("predict", folder, TEST).err
    with pytest.warns(UserWarning, match="without the fast path"):
        ours = Classifier.load(folder).predict_proba(TEXTS).max(axis=1)
    stock = transformers.pipeline("text-classification", str(folder))
    assert ours == pytest.approx([answer["score"] for answer in stock(TEXTS)], abs=1e-4)


def test_a_device_that_only_torch_has_is_asked_of_torch(folder, monkeypatch):
    assert Classifier.load(folder, "bf16").uses_torch
    monkeypatch.setenv("PET_DEVICE", "tpu")
    with pytest.raises(PetError, match="PET_DEVICE is 'tpu'"):
        Classifier.load(folder)


@pytest.mark.parametrize("change", [{"words": "none"}, {"heads": 5}, {"first_position": 10**6}])
def test_a_wrong_blueprint_is_one_message(folder, pet, change):
    profile, _ = Profile.load(folder)
    profile.blueprint = profile.blueprint.model_copy(update=change)
    profile.save(folder)
    assert "Cannot load classifier" in pet("predict", folder, TEST, status=2).err
    (folder / "inference.json").write_text("{")
    assert "is damaged" in pet("predict", folder, TEST, status=2).err


def test_abstaining_is_the_same_in_python_the_command_and_the_server(folder, pet, store):
    texts = [*TEXTS, *MIXED, "asdf qwer"]
    write_rows(Path("a.jsonl"), [{"text": text} for text in texts])
    uri = f"sqlite:///{Path('mlflow.db').absolute()}"
    client = mlflow.MlflowClient(uri)
    run = client.create_run(client.create_experiment("served", str(Path("artifacts").absolute())))
    served = mlflow.pyfunc.load_model(log_classifier(folder, run.info.run_id, uri))
    classifier = Classifier.load(folder)
    target = classifier.profile.precisions[50].precision
    refused = []
    for options, flags in (
        ({"label_unfamiliar": True}, ["--label-unfamiliar"]),
        ({}, []),
        ({"precision_target": target}, [f"--precision-target={target}"]),
    ):
        expected = classifier.predict(texts, **options)
        assert labels(pet("predict", folder, "a.jsonl", *flags)) == expected
        answers = served.predict(pandas.DataFrame({"text": texts}), options)
        assert answers["label"].tolist() == expected
        refused.append([text for text, x in zip(texts, expected, strict=True) if x is None])
    assert refused[:2] == [[], ["asdf qwer"]]
    assert 1 < len(refused[2]) < len(texts)


def test_a_long_prediction_reports_its_progress(folder, pet, monkeypatch):
    monkeypatch.setattr("pet.stages.commands.predict._ROWS_AT_ONCE", 25)
    assert not pet("predict", folder, TEST).err
    monkeypatch.setattr("pet.stages.commands.predict._SECONDS_BETWEEN_NOTES", 0)
    notes = pet("predict", folder, TEST).err.splitlines()
    assert [note.split()[1] for note in notes] == ["25", "50", "60"]
