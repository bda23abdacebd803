"""Temperature scaling, and its counterparts for several labels a text."""

from collections.abc import Callable

import numpy as np

from pet.arrays import Floats, sigmoid, softmax


def _solve(rising: Callable[[float], float], wanted: float, low: float, high: float) -> float:
    """Return where a rising function reaches `wanted`, or the nearer bound if it never does."""
    from scipy.optimize import brentq  # Most commands never need it, and it is slow to import.

    if not rising(low) < wanted < rising(high):
        return low if wanted <= rising(low) else high
    return float(brentq(lambda x: rising(x) - wanted, low, high, xtol=1e-9))


def inverse_temperature_for(logits: Floats, accuracy: float) -> float:
    """Return the factor on these logits that makes their mean confidence `accuracy`."""

    def confidence(power: float) -> float:
        return float(softmax(logits * np.exp(power)).max(axis=1).mean())

    return float(np.exp(_solve(confidence, accuracy, -4, 4)))


def shift_for(logits: Floats, count: float) -> float:
    """Return what to add to multi-label logits for a row to have `count` labels on average."""
    return _solve(lambda shift: float(sigmoid(logits + shift).sum(axis=1).mean()), count, -50, 50)


def slope_for(out_of_fold: Floats, targets: Floats) -> float:
    """Return the factor with which standardized out-of-fold logits best predict each label."""

    def loss(slope: float) -> float:
        logits = slope * out_of_fold
        logits = logits + shift_for(logits, float(targets.sum()) / max(len(targets), 1))
        # The prior decides where there are few examples, or none.
        return float((np.logaddexp(0, logits) - targets * logits).sum() + (slope - 1.5) ** 2)

    return float(min(np.arange(0.25, 5, 0.25), key=loss)) if len(targets) else 1.5


def threshold_for(logits: Floats, count: float) -> float:
    """Return the probability that `count` of a row's multi-label logits reach, on average."""
    return float(sigmoid(np.quantile(logits, np.clip(1 - count / logits.shape[1], 0, 1))))
