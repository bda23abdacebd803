"""Removing the members' bias toward some labels, so that each gets its share of the pool.

Subtracting the pool's mean logit is right only for a balanced pool: on a skewed one it splits the
common label among the rare ones. So the shares are estimated first.
"""

import numpy as np

from pet.arrays import Floats, centred, standard_deviation
from pet.ensemble.class_prior import estimate_prior, offsets_for, presumed_prior

MIN_ROWS_PER_LABEL = 5
"""A smaller pool says too little to be used."""


def estimate_bias(pool: Floats, labeled: Floats, targets: Floats, clustered: bool = True) -> Floats:
    """[labels]: what to subtract from logits like the pool's.

    `labeled` holds the labelled rows' logits, and `targets` a 1 for each of their labels. Unless
    the labels are `clustered`, the pool cannot show where one ends, and its shares are presumed.
    """
    rows, labels = pool.shape
    bias: Floats = np.zeros(labels)
    if rows >= MIN_ROWS_PER_LABEL * labels:
        unit = standard_deviation(pool)
        scores, anchors = centred(pool, pool) / unit, centred(labeled, pool) / unit
        prior = estimate_prior(scores, anchors, targets) if clustered else presumed_prior(targets)
        bias = pool.mean(axis=0, dtype=float) - unit * offsets_for(scores, prior)
    elif targets.any(axis=0).all():
        bias = ((targets / targets.sum(axis=0)).T @ labeled).mean(axis=0)
    return bias - float(bias.mean())
