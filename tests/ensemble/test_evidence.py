"""Weights from evidence, the fallback to an earlier generation, and calibration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blank import blank_splits

from pet.arrays import sigmoid, softmax, standardized
from pet.config.params import Merge
from pet.ensemble.calibration import inverse_temperature_for, shift_for, threshold_for
from pet.ensemble.combiner import Combiner
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.teacher import Teacher
from pet.reporting.metrics import calibration_error

TRUTH, GOLD = np.arange(1200) % 4, np.arange(32) % 4


def rng(seed=0):
    return np.random.default_rng(seed)


def member(seed, signal, gold=GOLD, noise=1.0, unit=1.0, examples=32):
    """Its logits are `signal[label]`, with noise of its own, in its own unit."""
    draw = rng(seed)
    pool, known = (unit * (signal[y] + draw.normal(0, noise, (len(y), 4))) for y in (TRUTH, gold))
    logits = {"pool": pool, "labeled": known}
    return MemberOutput(f"m{seed}", 0, logits, standardized(known, pool), 0.5, examples=examples)


def splits_of(members):
    return blank_splits(4, np.arange(len(members[0].out_of_fold)) % 4, [""] * len(TRUTH))


def accuracy(members, **changes):
    combiner = Combiner.fit(members, splits := splits_of(members), Merge(**changes))
    return np.mean(combiner.logits(members, "pool", splits).argmax(axis=1) == TRUTH)


def teacher(*generations, **changes):
    return Teacher.fit(generations, splits_of(generations[0]), Merge(**changes), calibrate=True)


@pytest.mark.parametrize("gold", [GOLD[:0], GOLD[:8], GOLD])
@pytest.mark.parametrize("bad", [np.zeros((4, 4)), 2 * np.roll(np.eye(4), 1, axis=1)])
def test_a_useless_or_wrong_member_costs_under_a_point(gold, bad):
    good = [member(seed, 1.5 * np.eye(4), gold) for seed in range(3)]
    loud = [*good, member(9, bad, gold, unit=30)]
    assert accuracy(loud) > accuracy(good) - 0.01
    assert accuracy(loud, reduction="mean") < accuracy(good) - 0.3


def test_held_out_examples_outvote_useless_members_that_agree():
    good, gold = 2.5 * np.eye(4), np.arange(100) % 4
    members = [member(0, good, gold), *(member(1, np.zeros((4, 4)), gold) for _ in range(3))]
    assert accuracy(members) > accuracy(members[:1]) - 0.01


def test_ratings_are_ranked_along_one_scale_and_topics_are_not():
    places = np.array([-3, -1, 1, 3]) / 2
    ratings = [member(0, np.outer(places, places) / 1.5)]
    assert teacher(ratings).calibrated.projection
    assert accuracy(ratings) > accuracy(ratings, scale=False) + 0.05
    assert not teacher([member(0, 2 * np.eye(4))]).calibrated.projection


def test_a_generation_that_degrades_or_cannot_grow_is_not_used():
    first, better = [member(0, 2.5 * np.eye(4))], [member(1, 4 * np.eye(4), examples=160)]
    collapsed = [member(2, 4 * np.eye(4)[[0, 1, 1, 0]], examples=800)]
    again = [member(3, 4 * np.eye(4), examples=160)]
    assert teacher(first, better).generation == 1
    assert teacher(first, better, collapsed).generation == 1
    assert teacher(first, better, again).generation == 1
    assert teacher(first, better, collapsed, fallback=False).generation == 2


@pytest.mark.parametrize("margin", [1.0, 2.0, 3.5])
def test_the_teacher_is_about_as_sure_as_it_is_right(margin):
    members = [member(0, margin * np.eye(4), np.arange(200) % 4)]
    logits = teacher(members).calibrated.logits(members, "pool", splits_of(members))
    assert calibration_error(softmax(logits).max(axis=1), logits.argmax(axis=1) == TRUTH) < 0.06


@given(st.floats(0.3, 0.95), st.integers(0, 99))
def test_the_solvers_hit_their_marks(share, seed):
    logits = rng(seed).normal(size=(200, 4))
    sure = softmax(logits * inverse_temperature_for(logits, share)).max(axis=1)
    assert sure.mean() == pytest.approx(share, abs=1e-3)
    assert sigmoid(logits + shift_for(logits, 4 * share)).mean() == pytest.approx(share, abs=1e-3)
    chosen = sigmoid(logits) >= threshold_for(logits, 4 * share)
    assert chosen.mean() == pytest.approx(share, abs=0.01)
