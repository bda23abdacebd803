"""Whole runs on a tiny model, in this process, with more or less data."""

import json
import logging
import pickle
import random
import re
import resource
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from support.runs import BASELINES, ONE_GENERATION, ONE_PATTERN, POOL, TASK_FILE, record_of
from support.toy import (
    LABELED,
    PATTERNS_ALONE,
    TEST,
    edit,
    read_rows,
    toy_rows,
    toy_settings,
    write_rows,
)

import pet as library
from pet import Classifier, PetError
from pet.config.params import flatten, preset_values

TWO = ["first", "last"]


def test_linear_members_carry_useless_patterns_and_the_student_learns_from_them_alone(fit):
    result = fit({"distill.gold": False}).result
    generations = result.metrics["generations"]
    assert [each["examples"] for each in generations.values()] == [30, 60]
    kinds = [re.split("[ -]", name)[0] for name in generations["1"]["members"]]
    assert kinds == ["embedding", "common", "first", "last", "topic"]
    assert result.metrics["accuracy"] > 0.8
    weights = result.metrics["teacher"]["weights"]
    assert max(weights, key=weights.get) == "common words-0"
    assert result.trainings[5].settings["examples"] == 60
    assert json.loads(Path("out/metrics.json").read_text()) == result.metrics
    assert set(result.trainings[2].history[0]) == {"loss", "loss_ce", "loss_mlm", "learning_rate"}
    assert set(result.trainings[-1].history[0]) == {"loss", "loss_kl", "learning_rate"}
    assert len(Path("out/pool_labels.csv").read_text().splitlines()) == 1 + 150


def test_a_student_learns_from_patterns_alone(fit):
    settings = {"train.steps": 60, "train.layers": "all", "train.alpha": 1}
    settings |= {"distill.steps": 120, "distill.gold": False}
    result = fit(PATTERNS_ALONE | ONE_GENERATION | settings).result
    assert result.metrics["accuracy"] > 0.8
    assert "loss_mlm" not in result.trainings[0].history[0]


def short(model):
    steps = {"train.steps": 1, "distill.steps": 2, "supervised.steps": 2, "supervised.epochs": 0}
    return steps | {"model": model, "distill.model": "same", "split.test": 10}


def test_the_paper_preset_runs(fit, tiny_model):
    sizes = {"split.labeled": 10, "split.unlabeled": 50, "patterns": TWO}
    run = fit(flatten(preset_values("paper")) | short(tiny_model) | sizes)
    assert [g["examples"] for g in run.result.metrics["generations"].values()] == [10, 50, 60, 60]
    assert len(run.trained) == 4 * 2 * 3 + 2
    assert run.result.trainings[-1].name == "student"
    assert "loss_ce" not in run.result.trainings[-1].history[0]


def test_from_no_labels(fit):
    sizes = {"split.labeled": 0, "ipet.start": 10, "ipet.growth": 5, "ipet.generations": 2}
    run = fit(ONE_PATTERN | sizes)
    assert [g["examples"] for g in run.result.metrics["generations"].values()] == [0, 10, 50]
    assert not any(name.startswith("generation 0") for name in run.trained)


def test_a_small_pool_caps_a_generation(fit):
    run = fit(PATTERNS_ALONE | {"split.unlabeled": 40, "ipet.growth": 5, "patterns": TWO})
    assert run.said("up to 70 examples")
    assert run.result.metrics["generations"]["1"]["examples"] == 70


def test_with_only_labelled_rows_all_train_and_nothing_is_claimed(fit):
    edit(TASK_FILE, "  unlabeled: data/toy/pool.jsonl\n  test: data/toy/test.jsonl\n", "")
    write_rows(LABELED, toy_rows(610))
    run = fit(ONE_PATTERN)
    assert run.said("iPET is skipped")
    assert run.said("labelled texts serve as one")
    assert run.result.metrics["accuracy"] is None
    assert [x["examples"] for x in run.result.metrics["generations"].values()] == [610]
    assert "accuracy" not in run.result.metrics["generations"]["0"]
    assert len(record_of(run, "generation 0, first-0").history) * 16 >= 610


def test_with_no_monitor_rows_only_the_classifier_is_scored(fit):
    metrics = fit(ONE_PATTERN | BASELINES | {"split.monitor": 0}).result.metrics
    assert metrics["accuracy"] > 0.8
    found = [(x["examples"], "accuracy" in x) for x in metrics["generations"].values()]
    assert found == [(30, False), (60, False)]
    assert list(metrics["baselines"]) == ["majority"]


def test_long_texts_are_shortened_and_counted_at_every_step(fit):
    for path, word in ((POOL, "old "), (TEST, "new ")):
        write_rows(path, [*read_rows(path), {"text": "cat " + word * 600, "label": "animal"}])
    run = fit(ONE_GENERATION | {"patterns": ["last"]})
    assert run.said("The pattern last shortens 2 text(s) to 128 tokens")
    assert run.said("Shortened 1 text(s)")
    assert run.said("Shortened 1 test text(s)")
    with pytest.warns(UserWarning, match="Shortened 1 text"):
        long, cut = Classifier.load("out/classifier").predict_proba(["cat " * 600, "cat " * 126])
    assert long == pytest.approx(cut)


def process_state():
    loggers = [logging.root, *map(logging.getLogger, ("pet", "transformers", "huggingface_hub"))]
    return {
        "open files": resource.getrlimit(resource.RLIMIT_NOFILE),
        "torch": (torch.initial_seed(), torch.get_rng_state().tolist()),
        "numpy": pickle.dumps(np.random.get_state()),
        "random": random.getstate(),
        "logging": [(x.level, x.propagate, x.disabled, list(x.handlers)) for x in loggers],
        "disabled logging": logging.root.manager.disable,
        "progress bars": transformers.utils.logging.is_progress_bar_enabled(),
    }


def test_the_library_leaves_its_process_as_it_was(toy, tiny_model, request):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    request.addfinalizer(lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard)))
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(soft, 777), hard))  # So that it could rise.
    settings = toy_settings(tiny_model) | {"train.dropout": True}
    before = process_state()
    classifier = library.fit(toy_rows(12), unlabeled=read_rows(POOL)[:30], settings=settings)
    classifier.predict(["my cat"])
    assert process_state() == before


def test_the_classic_preset_runs(fit, tiny_model):
    run = fit(flatten(preset_values("classic")) | short(tiny_model) | {"split.labeled": 6})
    generations = run.result.metrics["generations"].values()
    assert [each["examples"] for each in generations] == [6, 30, 150]
    assert all(list(x["members"]) == ["first-0", "last-0", "topic-0"] for x in generations)
    assert "loss_mlm" in run.result.trainings[0].history[0]


def test_ipet_stops_before_a_generation_that_would_learn_nothing_new(fit):
    run = fit(ONE_PATTERN | {"ipet.generations": 3, "ipet.growth": 5})
    assert list(run.result.metrics["generations"]) == ["0", "1"]
    assert not any(name.startswith("generation 2") for name in run.trained)
    assert run.said(f"iPET stops after generation 1. {run.result.metrics['ipet_stopped']}")


def test_known_shares_reach_the_teacher_and_wrong_ones_are_refused(fit):
    TASK_FILE.write_text(TASK_FILE.read_text() + "shares: {fruit: 80%, animal: 0.15}\n")
    assert fit(ONE_GENERATION).result.metrics["teacher"]["shares"]["fruit"] > 0.55
    edit(TASK_FILE, "0.15", "0.5")
    with pytest.raises(PetError, match=r"shares add up to 1\.3"):
        fit(ONE_GENERATION)
