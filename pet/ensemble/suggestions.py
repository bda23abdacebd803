"""Which texts are most worth a person's time."""

import numpy as np

from pet.arrays import Floats, Ints

_MOST_ROWS = 2000  # The pool is in random order, and these are compared each with each.
_SUSPECT = 4.0  # How many times likelier than the given label another must be.


def worth_labelling(pool: Floats, gold: Floats, count: int) -> list[int]:
    """Rows of the pool that are typical of many others, and unlike those that are labelled.

    `pool` and `gold` are features of length 1. Each pick adds most to how near the pool's rows
    are to a labelled one. The most doubtful rows would be worse than random ones: they are poor
    anchors for a label, and for its share.
    """
    pool = pool[:_MOST_ROWS]
    alike, covered = pool @ pool.T, (pool @ gold.T).max(axis=1, initial=0)
    picks: list[int] = []
    for _ in range(min(count, len(pool))):
        gains = (alike - covered).clip(0).sum(axis=1)
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, alike[picks[-1]])
    return picks


def suspects(probabilities: Floats, targets: Floats) -> Ints:
    """Labelled rows whose held-out probabilities much prefer another label, worst first."""
    odds = probabilities.max(axis=1) / (probabilities * targets).max(axis=1).clip(1e-12)
    doubted = (odds > _SUSPECT) & (probabilities.max(axis=1) > 0.6)
    return np.argsort(-odds * doubted, kind="stable")[: doubted.sum()]
