"""Merging members' logits."""

from collections.abc import Sequence

import numpy as np

from pet.values.logits import Logits


def merge(tables: Sequence[Logits], weights: Sequence[float], reduction: str) -> Logits:
    """The mean of the tables; under `wmean` the weighted mean, unless all weights are 0."""
    first = tables[0]
    if any((table.ids, table.labels) != (first.ids, first.labels) for table in tables):
        raise ValueError("members scored different examples or labels")
    if reduction == "mean" or not any(weights):
        weights = [1.0] * len(tables)
    values = [table.values.astype(np.float64) for table in tables]
    return first.with_values(np.average(values, axis=0, weights=weights))
