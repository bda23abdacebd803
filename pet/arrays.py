"""The table of logits that members yield and every later step takes."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from pet.runtime.files import atomic_write

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
ABSENT = -1e4
"""The logit of a place past the end of an example's candidates."""


def softmax(scores: Floats) -> Floats:
    """Probabilities along the last axis, in double precision."""
    powers = np.exp(scores.astype(np.float64) - scores.max(axis=-1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def sigmoid(scores: Floats) -> Floats:
    shares: Floats = np.exp(-np.logaddexp(0, -scores.astype(np.float64)))
    return shares


def centred(scores: Floats, pool: Floats) -> Floats:
    """Less each label's mean on `pool`, and then less each row's mean."""
    offsets: Floats = scores - pool.mean(axis=0, dtype=np.float64)
    offsets -= offsets.mean(axis=1, keepdims=True)
    return offsets


def spread(pool: Floats) -> float:
    """The unit in which different members' scores compare; 1 if they never vary."""
    deviation = float(centred(pool, pool).std())
    return deviation if deviation > 1e-9 else 1.0


def answered(scores: Floats) -> NDArray[np.bool_]:
    """Scores that are all equal are no answer: free generation wrote something that is no label."""
    varied: NDArray[np.bool_] = np.ptp(scores, axis=-1) > 0
    return varied


@dataclass(frozen=True, eq=False)
class Logits:
    ids: list[str]
    labels: list[str]
    values: Floats
    """[examples, labels]"""
    cut: float | None = None
    """In a multi-label task, the logit from which a label applies."""

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.ids), len(self.labels)):
            raise ValueError(
                f"{self.values.shape} logits for {len(self.ids)} ids and {len(self.labels)} labels"
            )

    def with_values(self, values: Floats) -> "Logits":
        return replace(self, values=values)

    def head(self, rows: int) -> "Logits":
        return replace(self, ids=self.ids[:rows], values=self.values[:rows])

    def take(self, rows: list[int]) -> "Logits":
        return replace(self, ids=[self.ids[row] for row in rows], values=self.values[rows])

    @property
    def probabilities(self) -> Floats:
        return softmax(self.values) if self.cut is None else sigmoid(self.values)

    @property
    def predictions(self) -> list[str | None]:
        pairs = zip(self.values.argmax(axis=1), answered(self.values), strict=True)
        return [self.labels[index] if given else None for index, given in pairs]

    def save(self, path: Path) -> None:
        axes = {"axes": json.dumps([self.ids, self.labels, self.cut])}
        with atomic_write(path) as draft:
            draft.write_bytes(save({"logits": np.ascontiguousarray(self.values, np.float32)}, axes))

    @classmethod
    def load(cls, path: Path) -> "Logits":
        with safe_open(path, framework="numpy") as file:
            ids, labels, *cut = json.loads(file.metadata()["axes"])
            return cls(ids, labels, file.get_tensor("logits"), *cut)
