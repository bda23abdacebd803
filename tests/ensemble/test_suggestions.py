"""Which texts are suggested for labelling, and which labels are doubted."""

import numpy as np

from pet.arrays import unit_rows
from pet.ensemble.suggestions import suspects, worth_labelling


def test_suggestions_cover_the_largest_groups_that_have_no_labelled_text():
    cluster = np.repeat(np.arange(4), [200, 100, 90, 10])
    pool = unit_rows(np.eye(4)[cluster] + np.random.default_rng(0).normal(0, 0.05, (400, 4)))
    assert cluster[worth_labelling(pool, np.eye(4)[:1], 2)].tolist() == [1, 2]
    assert sorted(worth_labelling(pool[:3], pool[:0], 32)) == [0, 1, 2]


def test_suspects_are_confident_contradictions():
    first = np.array([0.9, 0.4, 0.1, 0.01])
    assert suspects(np.stack([first, 1 - first], axis=1), np.eye(2)[[0] * 4]).tolist() == [3, 2]
