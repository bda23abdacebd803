"""Estimating the members' bias toward some labels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pet.ensemble.bias import estimate_bias


def no_gold(labels):
    return np.zeros((0, labels)), np.zeros((0, labels))


def biased_pool(shares, bias):
    rng = np.random.default_rng(0)
    truth = rng.choice(len(shares), 2000, p=shares)
    return truth, 3.5 * np.eye(len(shares))[truth] + rng.normal(size=(2000, len(shares))) + bias


@pytest.mark.parametrize("shares", [[0.25] * 4, [0.7, 0.1, 0.1, 0.1], [0.9, 0.04, 0.03, 0.03]])
@pytest.mark.parametrize("bias", [[3, 0, -1, -2], [-3, 3, 0, 0]])
def test_bias_is_removed_and_the_shares_survive(shares, bias):
    truth, logits = biased_pool(shares, bias)
    estimate = estimate_bias(logits, *no_gold(4))
    predicted = (logits - estimate).argmax(axis=1)
    assert np.bincount(predicted) / 2000 == pytest.approx(shares, abs=0.04)
    assert all(np.mean(predicted[truth == label] == label) > 0.9 for label in range(4))


def test_gold_examples_keep_a_common_label_whole_that_forms_two_clusters():
    truth, logits = biased_pool([0.9, 0.04, 0.03, 0.03], [2, 0, -1, -1])
    logits[(truth == 0) & (np.arange(2000) % 2 == 0)] += [3, 3, -3, -3]
    rows = np.concatenate(
        [np.flatnonzero(truth == label)[:n] for label, n in enumerate([20, 5, 2, 2])]
    )
    bias = estimate_bias(logits, logits[rows], np.eye(4)[truth[rows]])
    assert np.mean((logits - bias).argmax(axis=1) == truth) > 0.9
    assert np.mean((logits - logits.mean(axis=0)).argmax(axis=1) == truth) < 0.5


def test_without_a_pool_the_examples_give_the_bias_if_each_label_has_one():
    gold = np.array([[4.0, 0], [2, 0], [1, 5]])
    assert estimate_bias(gold, gold, np.eye(2)[[0, 0, 1]]).tolist() == [-0.25, 0.25]
    assert estimate_bias(gold, gold, np.eye(2)[[0, 0, 0]]).tolist() == [0, 0]


@given(st.integers(0, 80), st.integers(2, 5), st.sampled_from([0, 1e-3, 1, 50]), st.booleans())
def test_the_estimate_is_finite_on_any_pool(rows, labels, scale, two_points):
    logits = np.random.default_rng(rows).normal(size=(rows, labels)) * scale
    logits = logits[np.arange(rows) % 2] if two_points else logits
    assert np.isfinite(estimate_bias(logits, *no_gold(labels))).all()
