"""Merging, bias removal and metrics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pet.steps.merged import Ensemble
from sklearn.metrics import f1_score

from pet.arrays import Logits
from pet.config.params import Merge
from pet.ensemble.bias import estimate_bias, without
from pet.ensemble.combiner import merge
from pet.members.base import Member
from pet.reporting.metrics import classification_report

TABLES = [Logits(["x"], ["a", "b"], np.array([row])) for row in ([1.0, 4.0], [3.0, -2.0])]


def no_gold(labels):
    return np.zeros((0, labels)), np.zeros((0, labels))


def test_merging():
    assert merge(TABLES, [0.9, 0.3], "mean").values.tolist() == [[2.0, 1.0]]
    assert merge(TABLES, [0.9, 0.3], "wmean").values[0] == pytest.approx([1.5, 2.5])


def test_all_zero_weights_are_equal_weights():
    assert merge(TABLES, [0.0, 0.0], "wmean").values.tolist() == [[2.0, 1.0]]


def test_tables_of_different_examples_do_not_merge():
    with pytest.raises(ValueError, match="different examples"):
        merge([TABLES[0], Logits(["y"], ["a", "b"], TABLES[1].values)], [1, 1], "mean")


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


def test_each_language_loses_its_own_bias():
    truth, languages = np.arange(200) % 2, ["de"] * 150 + ["fr"] * 50
    logits = 3 * np.eye(2)[truth] + np.random.default_rng(0).normal(0, 0.3, (200, 2))
    logits[150:, 0] += 9
    pool = Logits([str(row) for row in range(200)], ["0", "1"], logits)
    member = Member("a", 0, 1, 0, None, pool, *[pool.head(0)] * 4, languages={"pool": languages})
    bias = Ensemble([member], Merge(reduction="mean", debias=True)).bias
    assert (without(logits, languages, bias).argmax(axis=1) == truth).all()
    assert without(logits[:1], ["it"], bias).tolist() == logits[:1].tolist()


@given(st.integers(0, 80), st.integers(2, 5), st.sampled_from([0, 1e-3, 1, 50]), st.booleans())
def test_the_estimate_is_finite_on_any_pool(rows, labels, scale, two_points):
    logits = np.random.default_rng(rows).normal(size=(rows, labels)) * scale
    logits = logits[np.arange(rows) % 2] if two_points else logits
    assert np.isfinite(estimate_bias(logits, *no_gold(labels))).all()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_metrics_agree_with_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    table = Logits([str(i) for i in range(len(pairs))], list("0123"), np.eye(4)[predicted])
    report = classification_report(table, [str(label) for label in truth])
    assert report["accuracy"] == pytest.approx(np.mean(truth == predicted))
    assert report["macro_f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert report["never_predicted"] == [str(k) for k in range(4) if k not in predicted]
