"""Which texts are asked for, and which labels are doubted."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pet.arrays import unit_rows
from pet.labelling.features import View
from pet.labelling.selection import RANDOM_EVERY, doubt, herd, next_reason, suspects

CLUSTER = np.repeat(np.arange(4), [200, 100, 90, 10])
POOL = unit_rows(np.eye(4)[CLUSTER] + np.random.default_rng(0).normal(0, 0.05, (400, 4)))


def test_herding_covers_the_largest_groups_that_have_no_labelled_text():
    ones = np.ones(400)
    assert CLUSTER[herd(POOL @ POOL.T, POOL[:, 0], ones, ones, 2)].tolist() == [1, 2]
    assert sorted(herd(POOL[:3] @ POOL.T, 0 * ones, ones[:3], ones, 32)) == [0, 1, 2]


def test_herding_prefers_a_small_doubtful_group_but_takes_one_text_of_it():
    doubts = np.where(CLUSTER == 3, 1, 0.1)
    picks = herd(POOL @ POOL.T, np.zeros(400), doubts, doubts, 2)
    assert CLUSTER[picks].tolist() == [3, 0]


def test_a_close_call_counts_more_when_it_involves_a_rare_label():
    sure = [[0.98, 0.01, 0.01]] * 10 + [[0.01, 0.98, 0.01]] * 10
    doubts = doubt(np.array([*sure, [0.5, 0.5, 0], [0.5, 0, 0.5]]), exclusive=True)
    assert doubts[-1] > doubts[-2] > doubts[:-2].max()


@given(st.integers(0, 1000), st.integers(0, 200))
def test_a_random_text_comes_every_few_texts(asked, sample):
    assert "random" in [next_reason(asked + step, sample) for step in range(RANDOM_EVERY)]


def test_suspects_are_confident_contradictions():
    first = np.array([0.9, 0.4, 0.1, 0.01])
    assert suspects(np.stack([first, 1 - first], axis=1), np.eye(2)[[0] * 4]).tolist() == [3, 2]


def test_a_view_follows_the_labels_by_name_and_fills_gaps_with_averages():
    view = View("v", ["a", "b"], ["x", "y"], np.array([[1.0, 2, 4], [3, 6, 8]]))
    found = view.inputs(["y", "unread"], ["b", "new", "a"])
    assert found.tolist() == [[3, 8, 7, 6], [2, 6, 5, 4]]
