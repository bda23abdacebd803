"""Merging members' logits."""

from collections.abc import Sequence

import numpy as np

from pet.arrays import Floats, Logits


def shares(weights: Sequence[float], reduction: str) -> list[float]:
    """Each member's part in the mean: equal, unless under `wmean` some weight is above 0."""
    if reduction == "mean" or not any(weights):
        weights = [1.0] * len(weights)
    return [weight / sum(weights) for weight in weights]


def weighted_sum(tables: Sequence[Logits], factors: Sequence[float]) -> Floats:
    first = tables[0]
    if any((table.ids, table.labels) != (first.ids, first.labels) for table in tables):
        raise ValueError("members scored different examples or labels")
    return np.tensordot(factors, [table.values for table in tables], 1)


def merge(tables: Sequence[Logits], weights: Sequence[float], reduction: str) -> Logits:
    return tables[0].with_values(weighted_sum(tables, shares(weights, reduction)))
