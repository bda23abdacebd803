"""The members' weights, by stacking: a regression of the labels on out-of-fold logits."""

from collections.abc import Sequence

import numpy as np

from pet.arrays import TINY, Floats, standardized
from pet.ensemble.outputs import MemberOutput

AGREEMENT_ROWS = 20.0
"""The members' agreement on the pool says as much about their weights as this many examples."""


def ensemble_weights(members: Sequence[MemberOutput], targets: Floats) -> Floats:
    """Return [members] weights that sum to 1. A row of `targets` may have several labels.

    They are non-negative least squares on the out-of-fold scores, shrunk toward each group's
    squared correlation with the other groups on the pool. Repetitions share one vote.
    """
    from scipy.optimize import nnls  # Most commands never need SciPy, which is slow to import.

    names = [member.group for member in members]
    _, groups, sizes = np.unique(names, return_inverse=True, return_counts=True)
    averaging = np.eye(len(sizes))[:, groups] / sizes[:, None]
    pool = averaging @ [standardized(x, x).ravel() for x in (m.logits["pool"] for m in members)]
    correlation = pool @ pool.T / max(pool.shape[1], 1)
    agreement = correlation.sum(axis=1) - correlation.diagonal()
    weights = np.square(agreement.clip(0)) + TINY
    weights /= weights.sum()
    if np.any(targets != targets[:1]):
        scores = averaging @ [(m.out_of_fold - m.out_of_fold.mean(axis=0)).ravel() for m in members]
        wanted = (targets - targets.mean(axis=0)).ravel()
        ridge = np.sqrt(AGREEMENT_ROWS * targets.shape[1]) * np.eye(len(sizes))
        design = np.concatenate([scores.T, ridge])
        stacked, _ = nnls(design, np.concatenate([wanted / wanted.std(), ridge @ weights]))
        weights = stacked + TINY * weights
    parts: Floats = weights @ averaging / weights.sum()
    return parts
