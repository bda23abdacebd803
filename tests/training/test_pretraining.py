"""Continued pretraining on the pool."""

from pathlib import Path

import numpy as np
from support.runs import BASELINES, ONE_GENERATION, PRETRAIN, record_of
from support.toy import PATTERNS_ALONE


def test_continued_pretraining_is_cached_and_comes_before_all_training(fit):
    settings = {"supervised.steps": 2, "pretrain.masking": "whole_word"}
    settings = PATTERNS_ALONE | ONE_GENERATION | BASELINES | settings
    plain, run = fit(settings), fit(settings | PRETRAIN)
    first, *rest = run.trained
    assert first.startswith("pretraining")
    losses = [row["loss_mlm"] for row in record_of(run, first).history]
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    assert rest == plain.trained
    for name in rest:
        assert record_of(run, name).history[0]["loss"] != record_of(plain, name).history[0]["loss"]
    zero_shot = [each.result.metrics["baselines"]["zero_shot"] for each in (plain, run)]
    assert zero_shot[0] == zero_shot[1]
    assert fit(settings | PRETRAIN).trained == ["student"]


def test_frozen_outputs_are_shared_only_with_pretraining_that_left_them_alone(fit):
    settings = PATTERNS_ALONE | ONE_GENERATION
    fit(settings)
    kept = set(Path(".pet-cache/frozen").iterdir())
    for layers in (2, 3):
        fit(settings | PRETRAIN | {"pretrain.layers": layers, "pretrain.steps": 2})
        assert (set(Path(".pet-cache/frozen").iterdir()) == kept) == (layers == 2)
