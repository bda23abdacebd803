"""How much of an accuracy, or of the difference of two, may be the luck of the test rows."""

import numpy as np
from numpy.typing import NDArray

Right = NDArray[np.bool_]
"""Whether each test row's answer is right."""
_DRAWS = 10_000


def _interval(values: NDArray[np.int_]) -> tuple[float, float]:
    """The central 95% of the means of resampled rows. Only each value's count matters."""
    kinds, counts = np.unique(values, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(values), counts / len(values), _DRAWS)
    low, high = np.quantile(drawn @ kinds / len(values), [0.025, 0.975])
    return float(low), float(high)


def accuracy_interval(right: Right) -> tuple[float, float]:
    return _interval(right.astype(int))


def gain(before: Right, after: Right) -> dict[str, float]:
    """The rise in accuracy on the same rows, with its paired interval."""
    changes = after.astype(int) - before
    low, high = _interval(changes)
    return {"gain": float(changes.mean()), "gain_low": low, "gain_high": high}


def mcnemar(before: Right, after: Right) -> float:
    """The exact two-sided chance of so uneven a split of the rows on which the two differ."""
    won, lost = int((after & ~before).sum()), int((before & ~after).sum())
    rows, steps = won + lost, np.arange(min(won, lost))
    log_counts = np.append(0, np.log((rows - steps) / (steps + 1)).cumsum())
    return float(min(1, 2 * np.exp(log_counts - rows * np.log(2)).sum()))
