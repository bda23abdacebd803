"""Making probabilities mean what they say, and measuring how far they do."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pet.arrays import Floats, Ints, centred, sigmoid, softmax, spread
from pet.ensemble.class_prior import mixture
from pet.ensemble.evidence import hits

_BINS = 10
_OVERCONFIDENCE = 1.4  # Errors, for each that the mixture expects: measured on training files.
# The mixture counts as this many examples; or more with many labels, where holding out one of a
# label's few examples makes it look harder than it is.
_GUESS_EXAMPLES, _GUESS_EXAMPLES_A_LABEL = 60, 6


def _solve(rising: Callable[[float], float], wanted: float, low: float, high: float) -> float:
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < wanted else (low, middle)
    return (low + high) / 2


def expected_accuracy(first: Floats, held_out: Floats, targets: Floats, answers: Ints) -> float:
    """How many of the `answers` for the pool are right, judged with no test label.

    The judge is generation 0, with logits `first` and `held_out`, since self-training makes later
    ones sure of themselves. A mixture on its scores shows how far the labels overlap, and the
    held-out examples take over from that as they grow in number.
    """
    unit, labels = spread(first), first.shape[1]
    posterior = mixture(centred(first, first) / unit, centred(held_out, first) / unit, targets)
    doubt = _OVERCONFIDENCE * (1 - posterior.max(axis=1).mean())
    guess = 1 - max(doubt, 1 - posterior[np.arange(len(answers)), answers].mean())
    worth = min(len(first) / 4, max(_GUESS_EXAMPLES, _GUESS_EXAMPLES_A_LABEL * labels))
    right = hits(held_out, targets).sum() + worth * guess
    return float(np.clip(right / (len(targets) + worth), 1.1 / labels, 0.99))


def sharpness_for(logits: Floats, accuracy: float) -> float:
    """The factor on these logits that makes their mean confidence `accuracy`."""

    def confidence(power: float) -> float:
        return float(softmax(logits * np.exp(power)).max(axis=1).mean())

    return float(np.exp(_solve(confidence, accuracy, -4, 4)))


def shift_for(logits: Floats, count: float) -> float:
    """What to add to multi-label logits so that a row is expected to have `count` labels."""
    return _solve(lambda shift: float(sigmoid(logits + shift).sum(axis=1).mean()), count, -50, 50)


def slope_for(held_out: Floats, targets: Floats) -> float:
    """The factor with which standardised held-out scores best foretell each of several labels."""

    def loss(slope: float) -> float:
        logits = slope * held_out
        logits = logits + shift_for(logits, targets.sum() / max(len(targets), 1))
        # The prior decides where there are few examples, or none.
        return float((np.logaddexp(0, logits) - targets * logits).sum() + (slope - 1.5) ** 2)

    return float(min(np.arange(0.25, 5, 0.25), key=loss)) if len(targets) else 1.5


def cut_for(logits: Floats, count: float) -> float:
    """The logit that `count` labels a row reach, on average."""
    return float(np.quantile(logits, np.clip(1 - count / logits.shape[1], 0, 1)))


def reliability_bins(confidence: Floats, right: NDArray[np.bool_]) -> list[dict[str, float]]:
    """The answers in each of ten bins of equal width that has any."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return [
        {
            "confidence": float(confidence[own].mean()),
            "accuracy": float(right[own].mean()),
            "answers": int(own.sum()),
        }
        for own in (bins == each for each in np.unique(bins))
    ]


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float:
    """The mean gap between confidence and accuracy, over those bins."""
    bins = reliability_bins(confidence, right)
    return sum(x["answers"] * abs(x["accuracy"] - x["confidence"]) for x in bins) / len(right)
