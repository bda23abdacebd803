"""Which texts are most worth a person's time."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from pet.arrays import TINY, Floats, Ints, unit_rows
from pet.estimation.cross_validation import MIN_SCORED

Reason = Literal["random", "doubtful", "novel"]
"""A text is drawn at `random`, or the model is `doubtful` of it, or it is like no labelled one."""

RANDOM_EVERY = 5
"""One text in this many is a random one, and this part of the pool is kept for those draws."""
NOVEL_EVERY = 10
CANDIDATES = 500
"""Each pick is the best of this many texts."""
_SUSPECT = 4.0  # How many times likelier than the given label another must be.


def next_reason(asked: int, sample: int) -> Reason:
    """Return the kind of text to ask for, after `asked` answers and with `sample` random labels.

    Until there are enough random labels for an estimate, every other text is a random one.
    """
    every = 2 if sample < MIN_SCORED else RANDOM_EVERY
    if asked % every == 0:
        return "random"
    return "novel" if asked % NOVEL_EVERY == 1 else "doubtful"


def doubt(probabilities: Floats, exclusive: bool) -> Floats:
    """Return how much is at stake in each row of [rows, labels] probabilities.

    That is how close its decision is, weighted toward rare labels, because each label counts the
    same in macro-F1.
    """
    rarity = probabilities / (probabilities.mean(axis=0) + TINY)
    if not exclusive:
        return np.asarray(((1 - probabilities) * rarity).sum(axis=1))
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return np.asarray((1 - first + second) * rarity.sum(axis=1))


class Geometry:
    """Joins the members' features into vectors of length 1, whose dot products are similarities."""

    def __init__(self, pool: Mapping[str, Floats]) -> None:
        self._means = {name: own.mean(axis=0) for name, own in pool.items()}
        # As in the heads, the few dimensions that dwarf the rest are scaled down.
        variances = {name: own.var(axis=0) for name, own in pool.items()}
        self._scales = {name: (x + x.mean() + TINY) ** -0.5 for name, x in variances.items()}

    def __call__(self, features: Mapping[str, Floats]) -> Floats:
        """Return [rows, all features]. Each member has an equal part in the length."""
        parts = [unit_rows((x - self._means[k]) * self._scales[k]) for k, x in features.items()]
        return unit_rows(np.hstack(parts))


def herd(alike: Floats, covered: Floats, own: Floats, others: Floats, count: int) -> list[int]:
    """Pick candidates one by one, each the one that brings the pool nearest to a labelled text.

    `alike` is the [candidates, pool] similarities, and `covered` each pool text's similarity to its
    nearest labelled one. `own` weighs the candidates, and `others` the pool. With doubts for
    weights this is uncertainty herding, and with ones it finds the largest unlabelled groups.
    """
    picks: list[int] = []
    others = others.astype(alike.dtype)
    for _ in range(min(count, len(alike))):
        scores = ((alike - covered).clip(0) @ others) * own
        scores[picks] = -1
        picks.append(int(scores.argmax()))
        covered = np.maximum(covered, alike[picks[-1]])
    return picks


def suspects(probabilities: Floats, targets: Floats) -> Ints:
    """Return the rows whose held-out probabilities much prefer another label, worst first."""
    odds = probabilities.max(axis=1) / (probabilities * targets).max(axis=1).clip(1e-12)
    doubted = (odds > _SUSPECT) & (probabilities.max(axis=1) > 0.6)
    return np.argsort(-odds * doubted, kind="stable")[: doubted.sum()]
