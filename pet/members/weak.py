"""Members that are a column of weak labels, and are weighed like any other."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from pet.example import Example
from pet.members.base import Context
from pet.members.linear import LinearMember


class WeakLabelMember(LinearMember):
    """A head on the column's probabilities, which learns what labels the column confuses."""

    kind = "weak labels"

    def __init__(self, name: str, column: str, labels: int) -> None:
        super().__init__(name, [])
        self._column = column
        self._labels = labels

    @classmethod
    def build(cls, context: Context) -> Iterator[Self]:
        """Yield a member for each column that has a label for some row that trains."""
        splits = context.splits
        columns = dict.fromkeys(name for row in splits.labeled + splits.pool for name in row.weak)
        for number, column in enumerate(sorted(columns), 1):
            # A member's name ends up in a path, where a column's name might not be safe.
            name = column if column.replace("_", "").isalnum() and len(column) < 40 else number
            member = cls(f"weak labels {name}", column, len(splits.space.labels))
            member.standardize(context, [column, [row.weak.get(column) for row in splits.pool]])
            yield member

    def encode(self, rows: Sequence[Example]) -> Any:
        """Return the probabilities twice, as features and as zero-shot scores. A gap has zeros."""
        given = [row.weak.get(self._column, [0] * self._labels) for row in rows]
        return np.tile(np.reshape(given, (-1, self._labels)).astype(np.float32), 2)
