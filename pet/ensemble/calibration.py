"""Making probabilities mean what they say."""

from collections.abc import Callable

import numpy as np

from pet.arrays import Floats, Ints, centred, sigmoid, softmax, standard_deviation
from pet.ensemble.class_prior import mixture
from pet.ensemble.evidence import hits

_OVERCONFIDENCE = 1.4  # Errors, for each that the mixture expects: measured on training files.
# The mixture counts as this many examples; or more with many labels, where holding out one of a
# label's few examples makes it look harder than it is.
_GUESS_EXAMPLES, _GUESS_EXAMPLES_A_LABEL = 60, 6


def _solve(rising: Callable[[float], float], wanted: float, low: float, high: float) -> float:
    """Return where a rising function reaches `wanted`, or the nearer bound if it never does."""
    from scipy.optimize import brentq  # Most commands never need it, and it is slow to import.

    if not rising(low) < wanted < rising(high):
        return low if wanted <= rising(low) else high
    return float(brentq(lambda x: rising(x) - wanted, low, high, xtol=1e-9))


def expected_accuracy(first: Floats, out_of_fold: Floats, targets: Floats, answers: Ints) -> float:
    """How many of the `answers` for the pool are right, judged with no test label.

    Generation 0 judges, by its logits `first` and `out_of_fold`, since self-training makes later
    ones sure of themselves. A mixture on its scores shows how far the labels overlap, and the
    held-out examples take over from that as they grow in number.
    """
    unit, labels = standard_deviation(first), first.shape[1]
    posterior = mixture(centred(first, first) / unit, centred(out_of_fold, first) / unit, targets)
    doubt = _OVERCONFIDENCE * (1 - posterior.max(axis=1).mean())
    guess = 1 - max(doubt, 1 - posterior[np.arange(len(answers)), answers].mean())
    worth = min(len(first) / 4, max(_GUESS_EXAMPLES, _GUESS_EXAMPLES_A_LABEL * labels))
    right = hits(out_of_fold, targets).sum() + worth * guess
    return float(np.clip(right / (len(targets) + worth), 1.1 / labels, 0.99))


def inverse_temperature_for(logits: Floats, accuracy: float) -> float:
    """The factor on these logits that makes their mean confidence `accuracy`."""

    def confidence(power: float) -> float:
        return float(softmax(logits * np.exp(power)).max(axis=1).mean())

    return float(np.exp(_solve(confidence, accuracy, -4, 4)))


def shift_for(logits: Floats, count: float) -> float:
    """What to add to multi-label logits so that a row is expected to have `count` labels."""
    return _solve(lambda shift: float(sigmoid(logits + shift).sum(axis=1).mean()), count, -50, 50)


def slope_for(out_of_fold: Floats, targets: Floats) -> float:
    """The factor with which standardised held-out scores best foretell each of several labels."""

    def loss(slope: float) -> float:
        logits = slope * out_of_fold
        logits = logits + shift_for(logits, targets.sum() / max(len(targets), 1))
        # The prior decides where there are few examples, or none.
        return float((np.logaddexp(0, logits) - targets * logits).sum() + (slope - 1.5) ** 2)

    return float(min(np.arange(0.25, 5, 0.25), key=loss)) if len(targets) else 1.5


def threshold_for(logits: Floats, count: float) -> float:
    """Return the probability that `count` of a row's multi-label logits reach, on average."""
    return float(sigmoid(np.quantile(logits, np.clip(1 - count / logits.shape[1], 0, 1))))
