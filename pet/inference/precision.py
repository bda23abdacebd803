"""Selective classification: the threshold at which a wanted share of the answers is right.

No labelled row is spent on it. The teacher's calibrated probability of the label that the
classifier gives is taken as the chance that this label is right.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from pet.arrays import Floats
from pet.data.label_space import LabelSpace
from pet.errors import PetError

_POINTS = 100
_TEMPERATURE = 1.2
"""The teacher's probabilities are softened by this. Its calibration rests on a few examples, and
being too sure by some amount costs more precision than being too unsure by as much gains."""


class Point(BaseModel):
    """A threshold, with the share of the labels that reach it which are expected to be right."""

    threshold: float
    precision: float


def precision_curve(
    logits: Floats, teacher: Floats, space: LabelSpace, threshold: float
) -> list[Point]:
    """Return points from the strictest threshold down to 0.

    `logits` and `teacher` are the classifier's and the teacher's for the same rows, and
    `threshold` is the classifier's own.
    """
    probabilities = space.probabilities(logits)
    given = space.decide(probabilities, threshold)
    chances = space.probabilities(teacher / _TEMPERATURE)[given]
    order = np.argsort(-probabilities[given], kind="stable")
    if not len(order):
        return []
    thresholds = np.append(probabilities[given][order][:-1], 0)
    precisions = chances[order].cumsum() / np.arange(1, len(order) + 1)
    places = np.unique(np.ceil(np.linspace(0, len(order), _POINTS + 1)[1:]).astype(int)) - 1
    return [
        Point(threshold=round(thresholds[place], 6), precision=round(precisions[place], 6))
        for place in places
    ]


def threshold_for_target(curve: Sequence[Point], target: float) -> float:
    """Return the lowest threshold at which the expected precision reaches `target`.

    Where the curve cannot tell, each label must itself be at least as probable as the target.
    """
    if not 0 < target < 1:
        raise PetError(
            f"The precision target is {target}. Give a share between 0 and 1, such as 0.95."
        )
    if enough := [point.threshold for point in curve if point.precision >= target]:
        return min(enough)
    if not curve:
        return target
    warnings.warn(
        f"Even its surest answers are expected to be right only "
        f"{max(point.precision for point in curve):.1%} of the time, so the classifier will give "
        f"few labels or none. Lower the precision target, or train with more labelled texts.",
        stacklevel=4,
    )
    return max(target, curve[0].threshold)
