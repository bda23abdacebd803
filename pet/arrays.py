"""Array types, and the few operations on logits and features that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
ABSENT = -1e4
"""The logit of a place past the end of an example's candidates."""


def softmax(logits: Floats) -> Floats:
    """Return probabilities along the last axis, in double precision."""
    powers = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    probabilities: Floats = powers / powers.sum(axis=-1, keepdims=True)
    return probabilities


def sigmoid(logits: Floats) -> Floats:
    """Return each logit's own probability, in double precision."""
    probabilities: Floats = np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
    return probabilities


def centred(logits: Floats, pool: Floats) -> Floats:
    """Subtract each label's mean on `pool` from [rows, labels] logits, and then each row's mean."""
    result: Floats = logits - pool.mean(axis=0, dtype=np.float64)
    result -= result.mean(axis=1, keepdims=True)
    return result


def standard_deviation(pool: Floats) -> float:
    """Return that of the centred logits, or 1 if they never vary."""
    deviation = float(centred(pool, pool).std())
    return deviation if deviation > 1e-9 else 1.0


def standardized(logits: Floats, pool: Floats) -> Floats:
    """Centre and scale logits by the same model's logits on the pool, so that models compare."""
    return centred(logits, pool) / standard_deviation(pool)


def answered(logits: Floats) -> Bools:
    """Return whether each row is an answer. Logits that are all equal favour no label."""
    varied: Bools = np.ptp(logits, axis=-1) > 0
    return varied


def unit_rows(vectors: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays as it is."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled
