"""Whole runs of the other members, baselines and final models, on a tiny model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.toy import (
    PLAIN_PET,
    contents,
    edit,
    other_model,
    read_rows,
    write_rows,
)

from pet import Classifier, PetError
from pet.config.params import flatten, preset_values
from pet.models.checkpoint import Checkpoint

PATTERNS = Path("tasks/toy.yaml")
LONG_WORDS = "verbalizer:\n  tool: [very big tool, axe]\n  animal: [my animal]\npatterns:"
ENSEMBLE = {"distill.model": "none", "precision": "fp32"}
BASELINES = {"zero_shot.enabled": True, "supervised.enabled": True, "supervised.epochs": 0}
PRETRAIN = {"pretrain.enabled": True, "pretrain.steps": 30, "pretrain.learning_rate": 3e-3}


def add_pattern(name, **entry):
    PATTERNS.write_text(PATTERNS.read_text() + f"  {name}: {json.dumps(entry)}\n")


def record(run, name):
    [found] = [each for each in run.result.trainings if each.name == name]
    return found


def test_every_decoding_learns_and_the_stored_ensemble_is_the_one_that_was_measured(fit):
    edit(PATTERNS, "patterns:", LONG_WORDS)
    kinds = {
        "max_first": "hinge",
        "free": "generation",
        "constrained": "generation",
        "joint": "joint",
    }
    for kind in kinds:
        add_pattern(kind, template="{text}{sep}{mask}", decoding=kind)
    settings = {"patterns": list(kinds), "train.steps": 80, "train.layers": "all", "train.alpha": 1}
    run = fit(PLAIN_PET | ENSEMBLE | settings)
    [generation] = run.result.metrics["generations"].values()
    assert min(generation["members"].values()) > 0.7, generation
    assert run.result.metrics["accuracy"] == generation["accuracy"]
    for kind, loss in kinds.items():
        assert f"loss_{loss}" in record(run, f"generation 0, {kind}-0").history[0]


def test_generative_and_cloze_members_teach_each_other(fit):
    add_pattern("written", template="{text}{sep}{mask}", decoding="free")
    run = fit({"patterns": ["first", "written"], "split.labeled": 0, "ipet.start": 12})
    generations = run.result.metrics["generations"]
    assert list(generations["1"]["members"]) == ["first-0", "written-0"]
    assert record(run, "generation 1, written-0").settings["examples"] == 12
    # Untrained, it writes no label, which counts as wrong and teaches nothing.
    assert generations["0"]["members"]["written-0"] == 0
    assert "generation 1, first-0" not in run.trained
    with pytest.raises(PetError, match="gave no answer for any text"):
        fit(PLAIN_PET | {"patterns": ["written"], "split.labeled": 0})


def test_an_ensemble_of_two_models_moves_and_outlives_the_cache(fit):
    add_pattern("foreign", template="{mask} {text}", model=other_model())
    settings = ENSEMBLE | {"repetitions": 2, "patterns": ["first", "foreign"]}
    run = fit(settings)
    assert record(run, "generation 1, foreign-1").settings["model"] == "other"
    assert "student" not in run.trained
    shutil.rmtree(".pet-cache/weights")
    assert len(fit(settings, out="again").trained) == 4
    assert contents("out") == contents("again")
    for folder in ("other", ".pet-cache"):
        shutil.rmtree(folder)
    Classifier.load("out/classifier").save("moved")
    shutil.rmtree("out/classifier")
    pool = [line.split(",") for line in Path("out/pool_labels.csv").read_text().splitlines()[1:]]
    found = Classifier.load("moved").predict_proba([row[1] for row in pool])
    assert found == pytest.approx(np.array([row[3:] for row in pool], float), abs=2e-3)
    Path("moved/model.1-0.safetensors").write_bytes(b"cut short")
    with pytest.raises(PetError, match=r"model\.1-0\.safetensors is missing or damaged"):
        Classifier.load("moved")


def test_repeated_students_report_their_spread_and_the_first_is_shipped(fit):
    settings = PLAIN_PET | {"distill.steps": 30}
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


def test_baselines_stand_beside_pet_and_change_nothing(fit):
    fit(PLAIN_PET, out="without")
    settings = {
        "supervised.steps": 40,
        "supervised.layers": "all",
        "supervised.learning_rate": 3e-3,
    }
    run = fit(PLAIN_PET | BASELINES | settings)
    assert contents("without/classifier") == contents("out/classifier")
    baselines = run.result.metrics["baselines"]
    assert baselines["majority"]["accuracy"] == pytest.approx(1 / 3)
    assert baselines["supervised"]["accuracy"] > 0.8
    assert record(run, "supervised baseline").settings["examples"] == 30
    assert fit(PLAIN_PET | BASELINES | settings).trained == ["student"]
    unlabelled = fit(PLAIN_PET | BASELINES | {"split.labeled": 0}).result.metrics
    assert "supervised" not in unlabelled["baselines"]
    assert baselines["zero_shot"] == unlabelled["baselines"]["zero_shot"]
    assert baselines["zero_shot"].items() <= unlabelled["generations"]["0"].items()


def test_continued_pretraining_is_cached_and_comes_before_all_training(fit):
    settings = PLAIN_PET | BASELINES | {"supervised.steps": 2, "pretrain.masking": "whole_word"}
    plain, run = fit(settings), fit(settings | PRETRAIN)
    first, *rest = run.trained
    assert first.startswith("pretraining")
    losses = [row["loss_mlm"] for row in record(run, first).history]
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    assert rest == plain.trained
    for name in rest:
        assert record(run, name).history[0]["loss"] != record(plain, name).history[0]["loss"]
    zero_shot = [each.result.metrics["baselines"]["zero_shot"] for each in (plain, run)]
    assert zero_shot[0] == zero_shot[1]
    assert fit(settings | PRETRAIN).trained == ["student"]


@pytest.mark.parametrize("layers", [2, 3])
def test_frozen_outputs_are_shared_only_with_pretraining_that_left_them_alone(fit, layers):
    fit(PLAIN_PET)
    kept = set(Path(".pet-cache/frozen").iterdir())
    fit(PLAIN_PET | PRETRAIN | {"pretrain.layers": layers, "pretrain.steps": 2})
    assert (set(Path(".pet-cache/frozen").iterdir()) == kept) == (layers == 2)


def test_alpha_is_chosen_on_held_out_labelled_examples(fit):
    """With next to no weight on the labels, a member cannot learn them."""
    settings = PLAIN_PET | {"train.steps": 40, "train.layers": "all", "train.mlm_ratio": 1}
    run = fit(settings | {"train.alpha": [1e-9, 1], "patterns": ["first"]})
    assert run.result.metrics["alpha"]["chosen"] == 1
    assert list(run.result.metrics["alpha"]["trials"]) == ["1e-09", "1.0"]
    assert record(run, "trial of alpha 1.0, first-0").settings["examples"] == 15
    fit(settings | {"train.alpha": 1, "patterns": ["first"]}, out="given")
    assert contents("given/classifier") == contents("out/classifier")


def test_optional_patterns_run_only_when_asked_for(fit):
    add_pattern("extra", template="{mask} {text}", optional=True)
    for wanted, count in (("auto", 3), ("all", 4), (["extra"], 1)):
        metrics = fit(PLAIN_PET | {"patterns": wanted}).result.metrics
        assert len(metrics["generations"]["0"]["members"]) == count


def test_a_language_column_is_read_by_members_but_not_by_the_student(fit):
    for path in Path("data/toy").iterdir():
        rows = read_rows(path)
        write_rows(path, [row | {"lang": ("DE", "it")[n % 2]} for n, row in enumerate(rows)])
    edit(PATTERNS, "labels:", "  language_column: lang\nlanguages: {de: {tool: old axe}}\nlabels:")
    run = fit(PLAIN_PET)
    assert run.said("Rows in the languages 'it' get the general label words")
    assert list(run.result.metrics["macro_f1_by_language"]) == ["de", "it"]
    assert Classifier.load("out/classifier").fields == ["text"]
    fit(PLAIN_PET | ENSEMBLE)
    rows = [{"text": "my saw", "lang": language} for language in ("de", "it")]
    german, other = Classifier.load("out/classifier").predict_proba(rows)
    assert german != pytest.approx(other)


@pytest.mark.parametrize(
    ("entry", "changes", "message"),
    [
        ({"template": "{mask} {text}", "decoding": "free"}, {}, "End the template with {mask}"),
        (
            {"template": "{text}{mask}", "decoding": "joint", "model": "other"},
            {},
            "needs the UniLM",
        ),
        ({"template": "{text}{mask}", "model": "./nowhere"}, {}, "Cannot load model './nowhere'"),
        ({"template": "{text}{mask}", "languages": {"de": {}}}, {}, "data.language_column"),
        (None, {"patterns": ["second"]}, "names 'second', but the task has 'first'"),
        (None, {"train.alpha": [0.9, 1], "split.labeled": 3}, "no label has two examples"),
        (None, ENSEMBLE | {"distill.repetitions": 2}, "repeats the student"),
    ],
)
def test_what_cannot_work_is_refused_before_any_model_loads(
    fit, monkeypatch, entry, changes, message
):
    other_model()
    monkeypatch.setattr(Checkpoint, "_load", lambda *_, **__: pytest.fail("a model was loaded"))
    if entry:
        add_pattern("odd", **entry)
    with pytest.raises(PetError, match=message):
        fit(PRETRAIN | changes)


def test_the_paper_preset_is_the_published_recipe():
    values = flatten(preset_values("paper"))
    optimizer = {"layers": "all", "learning_rate": 1e-5, "weight_decay": 0.01, "max_grad_norm": 1}
    optimizer |= {"warmup": 0, "epochs": 0, "dropout": True}
    published = {
        "model": "FacebookAI/roberta-large",
        "max_length": 256,
        "repetitions": 3,
        "patterns": "all",
        "split": {"unlabeled": 20000},
        "pretrain": {"enabled": False},
        # Four accumulated micro-batches of 1 labelled and 3 unlabelled texts, for 4 x 250 steps.
        "train": optimizer | {"alpha": 0.9999, "batch_size": 4, "mlm_ratio": 3, "steps": 1000},
        "train.masking": "token",
        "train.decoding": "max_first",
        "ipet": {"generations": "auto", "growth": 5, "teacher_share": 0.25, "start": 10},
        "ipet.cap_quotas": False,
        "merge": {"reduction": "wmean", "debias": False, "scale": False, "fallback": False},
        "ipet.selection": "drawn",
        "embedding": {"model": "none", "words": 0},
        "choose": {"patterns": "all", "words": 0},
        "calibrate": False,
        "distill": optimizer | {"model": "same", "steps": 5000, "batch_size": 16, "temperature": 2},
        "distill.gold": False,
        "supervised": optimizer | {"steps": 250, "batch_size": 16},
    }
    assert {key: values[key] for key in flatten(published)} == flatten(published)
