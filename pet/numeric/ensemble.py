"""Merging members' logits."""

from collections.abc import Sequence

import numpy as np

from pet.values.logits import Logits


def shares(weights: Sequence[float], reduction: str) -> list[float]:
    """Each member's part in the mean: equal, unless under `wmean` some weight is above 0."""
    if reduction == "mean" or not any(weights):
        weights = [1.0] * len(weights)
    return [weight / sum(weights) for weight in weights]


def merge(tables: Sequence[Logits], weights: Sequence[float], reduction: str) -> Logits:
    first = tables[0]
    if any((table.ids, table.labels) != (first.ids, first.labels) for table in tables):
        raise ValueError("members scored different examples or labels")
    values = [table.values.astype(np.float64) for table in tables]
    return first.with_values(np.average(values, axis=0, weights=shares(weights, reduction)))
