"""Array types, and the few operations on logits and features that every layer shares."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
ABSENT = -1e4
"""The logit of a place past the end of an example's candidates."""
MIN_ROWS_PER_LABEL = 5
"""The mean logits of a smaller pool say more about its texts than about the model's bias."""
TINY = 1e-9


def rows_to_fit(labels: int) -> int:
    """Return how many rows of the pool a head that stands in for a member is fitted with."""
    return max(512, 2 * MIN_ROWS_PER_LABEL * labels)


def softmax(logits: Floats) -> Floats:
    """Return probabilities along the last axis, in double precision."""
    powers = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    probabilities: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return probabilities


def sigmoid(logits: Floats) -> Floats:
    """Return each logit's own probability, in double precision."""
    probabilities: Floats = np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
    return probabilities


@dataclass(frozen=True)
class Standardizer:
    """Puts a model's [rows, labels] logits in the unit in which different models compare."""

    mean: Floats
    """[labels]: the pool's mean logits, or zeros if the pool is too small to tell."""
    deviation: float
    """The standard deviation of the pool's centred logits, or 1 if they never vary."""

    @classmethod
    def of(cls, pool: Floats) -> Self:
        """Fit it to the model's logits on the pool."""
        rows, labels = pool.shape
        enough = rows >= MIN_ROWS_PER_LABEL * labels
        mean = pool.mean(axis=0, dtype=float) if enough else np.zeros(labels)
        deviation = float(cls(mean, 1)(pool).std()) if rows else 0
        return cls(mean, deviation if deviation > TINY else 1)

    def __call__(self, logits: Floats) -> Floats:
        """Subtract each label's mean and then each row's, and divide by the deviation."""
        centred = logits - self.mean
        result: Floats = (centred - centred.mean(axis=1, keepdims=True)) / self.deviation
        return result


def standard_deviation(pool: Floats) -> float:
    """Return that of the centred logits, or 1 if they never vary."""
    return Standardizer.of(pool).deviation


def standardized(logits: Floats, pool: Floats) -> Floats:
    """Centre and scale logits by the same model's logits on the pool, so that models compare."""
    return Standardizer.of(pool)(logits)


def answered(logits: Floats) -> Bools:
    """Return whether each row is an answer. Logits that are all equal favour no label."""
    varied: Bools = np.ptp(logits, axis=-1) > 0
    return varied


def unit_rows(vectors: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays as it is."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled
