"""Removing the members' bias toward some labels, so that each gets its share of the pool.

Subtracting the pool's mean logit is right only for a balanced pool: on a skewed one it splits the
common label among the rare ones. So the shares are estimated first.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from pet.arrays import Floats, centred, spread
from pet.ensemble.class_prior import estimate_shares, offsets_for, presumed_shares

MIN_ROWS_PER_LABEL = 5
"""A smaller pool says too little to be used."""


def estimate_bias(pool: Floats, gold: Floats, targets: Floats, clustered: bool = True) -> Floats:
    """[labels]: what to subtract from logits like the pool's.

    `gold` holds the labelled rows' logits, and `targets` a 1 for each of their labels. Unless
    the labels are `clustered`, the pool cannot show where one ends, and its shares are presumed.
    """
    rows, labels = pool.shape
    bias: Floats = np.zeros(labels)
    if rows >= MIN_ROWS_PER_LABEL * labels:
        unit = spread(pool)
        scores, anchors = centred(pool, pool) / unit, centred(gold, pool) / unit
        shares = (
            estimate_shares(scores, anchors, targets) if clustered else presumed_shares(targets)
        )
        bias = pool.mean(axis=0, dtype=float) - unit * offsets_for(scores, shares)
    elif targets.any(axis=0).all():
        bias = ((targets / targets.sum(axis=0)).T @ gold).mean(axis=0)
    return bias - float(bias.mean())


def without(logits: Floats, languages: Sequence[str], bias: Mapping[str, Floats]) -> Floats:
    """The logits less each row's bias; a language that has none stays as it is."""
    result, spoken = logits.astype(np.float64), np.array(languages, str)
    for language, offset in bias.items():
        result[spoken == language] -= offset
    return result
