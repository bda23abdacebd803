"""How common each label is in the pool, and the answers that follow from it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blank import merged, noisy_member

from pet.ensemble.class_prior import fit_class_prior

SKEWED = [0.7, 0.1, 0.1, 0.1]


def sample(shares, rows, seed=0):
    return np.random.default_rng(seed).choice(len(shares), rows, p=shares)


def answered(signal, truth, gold, bias=0, **more):
    """Return the combiner, and the label that it gives each row of the pool."""
    combiner, logits = merged([noisy_member(0, signal, truth, gold, bias)], gold, **more)
    return combiner, logits.argmax(axis=1)


@pytest.mark.parametrize("shares", [[0.25] * 4, SKEWED, [0.85, 0.05, 0.05, 0.05]])
@pytest.mark.parametrize("bias", [[3, 0, -1, -2], [-3, 3, 0, 0]])
@pytest.mark.parametrize("chosen", [True, False])
def test_bias_is_removed_and_the_shares_survive(shares, bias, chosen):
    truth, gold = sample(shares, 2000), np.arange(40) % 4 if chosen else sample(shares, 40, 1)
    _, answers = answered(3.5 * np.eye(4), truth, gold, bias)
    assert np.bincount(answers) / 2000 == pytest.approx(shares, abs=0.06)
    assert np.mean(answers == truth) > 0.92


def test_the_evidence_tells_a_random_sample_from_chosen_examples():
    truth = sample(SKEWED, 2000)
    assert answered(2 * np.eye(4), truth, sample(SKEWED, 40, 1))[0].random_sample > 0.5
    assert answered(2 * np.eye(4), truth, np.arange(40) % 4)[0].random_sample < 0.1


def test_the_counts_of_a_sample_set_the_shares_only_if_it_is_random():
    truth, gold = np.arange(2000) % 2, (np.arange(40) < 6).astype(int)
    random, chosen = (
        answered(0.7 * np.eye(2), truth, gold, sampling=x)[0] for x in ("random", "chosen")
    )
    assert random.class_prior[1] < 0.25 < chosen.class_prior[1]


@pytest.mark.parametrize("examples", [0, 24])
def test_known_shares_are_kept(examples):
    shares, gold = [0.8, 0.15, 0.05], np.arange(examples) % 3
    _, answers = answered(2 * np.eye(3), sample(shares, 2000), gold, shares=shares)
    assert np.bincount(answers) / 2000 == pytest.approx(shares, abs=0.04)


@pytest.mark.parametrize("labels", [2, 4])
@pytest.mark.parametrize("chosen", [True, False])
def test_a_pool_of_one_label_stays_one_label(labels, chosen):
    gold = np.arange(8 * labels) % labels if chosen else np.zeros(40, int)
    _, answers = answered(4 * np.eye(labels), np.zeros(1000, int), gold)
    assert np.mean(answers == 0) > 0.97


def test_skewed_ratings_are_not_forced_to_equal_shares():
    places, shares = np.linspace(-2, 2, 5), [0.05, 0.05, 0.1, 0.2, 0.6]
    truth = sample(shares, 2000)
    _, answers = answered(np.outer(places, places) * 0.7, truth, np.arange(40) % 5)
    assert np.mean(answers == 4) > 0.45
    assert np.mean(answers == truth) > 0.7


@given(
    st.sampled_from([0, 1, 3, 80]),
    st.sampled_from([0, 1, 2, 40]),
    st.integers(2, 7),
    st.sampled_from([0, 1e-3, 1, 50]),
    st.sampled_from(["auto", "random", "chosen"]),
    st.booleans(),
)
def test_the_fit_is_finite_at_any_size(rows, examples, labels, scale, sampling, known):
    rng = np.random.default_rng(rows)
    pool, out_of_fold = (scale * rng.normal(size=(count, labels)) for count in (rows, examples))
    targets = np.eye(labels)[rng.integers(2, size=examples)]
    fit = fit_class_prior(
        pool, out_of_fold, targets, sampling, np.eye(labels)[0] if known else None
    )
    assert np.isfinite(pool @ fit.mixing + fit.offsets).all()
    assert fit.class_prior.sum() == pytest.approx(1)


@pytest.mark.parametrize("sampling", ["auto", "random", "chosen"])
def test_how_a_row_was_found_decides_what_it_says_of_the_shares(sampling):
    """The scores are noise, so only the counts can tell that the first label has 80%."""
    rng, gold = np.random.default_rng(0), np.repeat([0, 1, 1], [80, 20, 60])
    pool, out_of_fold = rng.normal(size=(1000, 2)), rng.normal(size=(160, 2))
    origins = ["random"] * 100 + ["searched"] * 60
    fit = fit_class_prior(pool, out_of_fold, np.eye(2)[gold], sampling, None, origins)
    assert fit.class_prior[0] == pytest.approx(0.8, abs=0.05)
    assert fit.random_sample is None
