"""The members' weights."""

from dataclasses import replace

import numpy as np
import pytest
from support.blank import merged, noisy_member

from pet.config.params import Merge

TRUTH, GOLD = np.arange(1200) % 4, np.arange(32) % 4


def accuracy(members, gold, **changes):
    return np.mean(merged(members, gold, Merge(**changes))[1].argmax(axis=1) == TRUTH)


@pytest.mark.parametrize("gold", [GOLD[:0], GOLD[:8], GOLD])
@pytest.mark.parametrize("bad", [np.zeros((4, 4)), 2 * np.roll(np.eye(4), 1, axis=1)])
def test_a_useless_or_wrong_member_costs_under_a_point(gold, bad):
    good = [noisy_member(seed, 1.5 * np.eye(4), TRUTH, gold) for seed in range(3)]
    loud = [*good, noisy_member(9, bad, TRUTH, gold, unit=30)]
    assert accuracy(loud, gold) > accuracy(good, gold) - 0.01
    assert accuracy(loud, gold, reduction="mean") < accuracy(good, gold) - 0.3


def test_held_out_examples_outvote_useless_members_that_agree():
    gold = np.arange(100) % 4
    good = noisy_member(0, 2.5 * np.eye(4), TRUTH, gold)
    useless = [replace(noisy_member(1, np.zeros((4, 4)), TRUTH, gold), group=x) for x in "abc"]
    assert accuracy([good, *useless], gold) > accuracy([good], gold) - 0.01


def test_repetitions_add_nothing_to_a_vote():
    good, poor = (noisy_member(x, x * np.eye(4), TRUTH, GOLD) for x in (3, 1))
    once, thrice = (merged([good] + [poor] * count, GOLD)[0].weights for count in (1, 3))
    assert thrice[0] == pytest.approx(once[0])
    assert thrice[1:] == pytest.approx([once[1] / 3] * 3)
