"""Which texts are most worth a person's time."""

import numpy as np

from pet.values.logits import Floats, Ints

_SHORTLIST = 8  # Uncertain texts considered for each that is suggested.
_SUSPECT = 4.0  # How many times likelier than the given label another must be.


def doubts(probabilities: Floats, multi_label: bool) -> Floats:
    """[rows]: from 0 where the answer is sure to 1 where it is a toss-up."""
    if multi_label:
        nearest: Floats = 1 - np.abs(2 * probabilities - 1).min(axis=1)
        return nearest
    ranked = np.sort(probabilities, axis=1)
    return 1 - (ranked[:, -1] - ranked[:, -2])


def worth_labelling(doubt: Floats, pool: Floats, gold: Floats, count: int) -> list[int]:
    """Doubtful rows of the pool, each typical of many others and unlike those that are labelled.

    `pool` and `gold` are features of length 1. Each pick adds most to how near the doubtful
    rows are to a labelled one.
    """
    rows = np.argsort(-doubt, kind="stable")[: max(_SHORTLIST * count, min(len(doubt) // 4, 1000))]
    alike = pool[rows] @ pool[rows].T
    covered = (pool[rows] @ gold.T).max(axis=1, initial=0)
    picks: list[int] = []
    for _ in range(min(count, len(rows))):
        gains = (alike - covered).clip(0) @ doubt[rows]
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, alike[picks[-1]])
    return [int(rows[pick]) for pick in picks]


def suspects(probabilities: Floats, targets: Floats) -> Ints:
    """Labelled rows whose held-out probabilities much prefer another label, worst first."""
    odds = probabilities.max(axis=1) / (probabilities * targets).max(axis=1).clip(1e-12)
    doubted = (odds > _SUSPECT) & (probabilities.max(axis=1) > 0.6)
    return np.argsort(-odds * doubted, kind="stable")[: doubted.sum()]
