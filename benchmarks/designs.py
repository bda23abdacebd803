"""The ways in which a user may pick examples, for the benchmarks on stored features.

A design is `random:N`, with N examples drawn at random, `even:N`, with N examples of each label, or
`clear:N`, which takes those from the clearer half of the label's texts.
"""

import numpy as np

from pet.arrays import Ints
from pet.data.splits import Splits
from pet.estimation.closed_form import Inputs, blank_splits, rows_of
from pet.training.ridge import LinearHead


def trial(
    inputs: Inputs, truth: Ints, design: str, seed: int
) -> tuple[Inputs, Inputs, Splits, Ints]:
    """Draw examples. Return their inputs, the pool's inputs, the splits and the pool's labels."""
    kind, size = design.split(":")
    order = np.random.default_rng(seed).permutation(len(truth))
    targets = np.eye(truth.max() + 1)[truth]
    each = [order[truth[order] == label] for label in np.unique(truth)]
    if kind == "clear":  # A text is clear if a head that learnt all the others is sure of it.
        own = next(iter(inputs.values()))
        fit = LinearHead(own, targets.shape[1]).fit(own, targets, len(own))
        sureness = (fit.leave_one_out * targets).sum(axis=1)
        each = [rows[sureness[rows] >= np.median(sureness[rows])] for rows in each]
    known = np.concatenate([rows[: min(int(size), len(rows) // 2)] for rows in each])
    known = order[: int(size)] if kind == "random" else known
    rest = order[~np.isin(order, known)]
    splits = blank_splits(targets[known], len(rest))
    return rows_of(inputs, known), rows_of(inputs, rest), splits, truth[rest]
