"""How much of an accuracy, or of the difference of two, may be the luck of the test rows."""

import numpy as np
from numpy.typing import NDArray

Right = NDArray[np.bool_]
"""Whether each test row's answer is right."""
_Z = 1.959964  # The normal distribution's quantile for a 95% interval.


def accuracy_interval(right: Right) -> tuple[float, float]:
    """Return Wilson's 95% interval, which keeps its width when every answer is right."""
    from scipy.stats import binomtest  # It takes half a second to import.

    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return float(low), float(high)


def discordant(before: Right, after: Right) -> tuple[int, int]:
    """Count the rows that only `after` gets right, and those that only `before` does."""
    return int((after & ~before).sum()), int((before & ~after).sum())


def gain(before: Right, after: Right) -> dict[str, float]:
    """Return the rise in accuracy on the same rows, with its 95% interval.

    The interval is that of Agresti and Min (2005) for matched pairs, which adds half a row to each
    cell of the two-by-two table.
    """
    won, lost = discordant(before, after)
    rows = len(before) + 2
    centre = (won - lost) / rows
    margin = _Z * ((won + lost + 1) / rows - centre**2) ** 0.5 / rows**0.5
    return {
        "gain": (won - lost) / len(before),
        "gain_low": max(centre - margin, -1.0),
        "gain_high": min(centre + margin, 1.0),
    }


def mcnemar(before: Right, after: Right) -> float:
    """Return the two-sided p-value of McNemar's exact test."""
    from scipy.stats import binomtest

    won, lost = discordant(before, after)
    return float(binomtest(won, won + lost).pvalue) if won + lost else 1.0
