"""iPET's arithmetic: the generations' sizes, who teaches whom, and which texts are drawn."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from pet.arrays import Floats, Ints
from pet.config.params import MAX_GENERATIONS, Ipet

ENOUGH = 1000
"""`generations: auto` stops once a member trains on this many examples."""
SHORTLIST = 100
"""With no gold labels, generation 1 draws from this many of each label's most probable texts."""
MAX_COVERAGE = 0.85
"""A label gets at most this part of the texts that it wins. Members that learn every one of their
teacher's answers only copy it, and the texts left out are those that they can correct."""
MIN_GAIN = 1.5
"""A generation is trained only if its labels are worth this many times as much as the last's."""


def generation_sizes(gold: int, settings: Ipet) -> list[int]:
    """The number of training examples, gold ones included, in generations 1, 2, ..."""
    first = gold * settings.growth if gold else settings.start
    sizes = [round(first * settings.growth**power) for power in range(MAX_GENERATIONS)]
    if settings.generations == "auto":
        return sizes[: sum(size < ENOUGH for size in [gold, *sizes])]
    return sizes[: settings.generations]


def draw_teachers(
    members: Sequence[tuple[str, int]],
    student: tuple[str, int],
    share: float | Literal["all"],
    rng: np.random.Generator,
) -> list[tuple[str, int]]:
    """Draw from the (pattern, repetition) members with another pattern, or else another seed."""
    if share == "all":
        return list(members)
    others = [member for member in members if member[0] != student[0]]
    others = sorted(others or [member for member in members if member != student])
    # The small addend keeps 0.29 * 100 from rounding down to 28.
    count = max(1, math.floor(share * len(others) + 1e-9))
    return [others[index] for index in np.sort(rng.choice(len(others), count, replace=False))]


def quotas(total: int, labeled_counts: Ints, caps: Ints | None = None) -> Ints:
    """Share `total` new examples among the labels as the gold set does; each gets at least 1.

    With no gold examples the shares are equal. What a label's cap denies it goes to the others.
    """
    wanted = labeled_counts if labeled_counts.any() else np.ones_like(labeled_counts)
    ideal = total * wanted / wanted.sum()
    given = np.ones(len(wanted), int)
    for _ in range(total - len(wanted)):
        shortfall = ideal - given
        if caps is not None and (given < caps).any():
            shortfall[given >= caps] = -np.inf
        given[shortfall.argmax()] += 1
    return given


def select(
    probabilities: Floats, wanted: Ints, rng: np.random.Generator, shortlist: int | None = None
) -> dict[int, int]:
    """Draw `wanted[label]` rows for each label, as {row: label}, until the rows run out.

    A label draws from the rows predicted as it, in proportion to confidence, and from only the
    `shortlist` most probable if that is given. A label with too few such rows first takes the
    free rows where it is most probable, before the others can draw those.
    """
    predicted = probabilities.argmax(axis=1)
    free = np.ones(len(probabilities), bool)
    chosen: dict[int, int] = {}

    def own(label: int) -> Ints:
        return np.flatnonzero(free & (predicted == label))

    def most_probable(rows: Ints, label: int, count: int) -> Ints:
        ranked: Ints = rows[np.argsort(-probabilities[rows, label], kind="stable")]
        return ranked[:count]

    def take(rows: Ints, label: int) -> None:
        free[rows] = False
        chosen.update(dict.fromkeys(rows.tolist(), label))

    surplus = np.bincount(predicted, minlength=len(wanted)) - wanted
    for label in np.flatnonzero(surplus < 0).tolist():
        take(own(label), label)
    for label in np.flatnonzero(surplus < 0).tolist():
        missing = -surplus[label]
        for row in most_probable(np.flatnonzero(free), label, len(free)):
            if missing and surplus[predicted[row]] > 0:  # No label is robbed of its own quota.
                take(np.array([row]), label)
                surplus[predicted[row]] -= 1
                missing -= 1
    for label in np.flatnonzero(surplus >= 0).tolist():
        rows = own(label)
        if shortlist is not None:
            rows = most_probable(rows, label, max(shortlist, wanted[label]))
        if wanted[label]:
            confidence = probabilities[rows, label]
            take(rng.choice(rows, wanted[label], False, confidence / confidence.sum()), label)
    return dict(sorted(chosen.items()))


def surest(probabilities: Floats, wanted: Ints) -> dict[int, int]:
    """Give each label up to `wanted[label]` rows, as {row: label}: the surest of those it wins."""
    answers = probabilities.argmax(axis=1)
    won = np.bincount(answers, minlength=len(wanted))
    wanted = np.minimum(wanted, np.ceil(MAX_COVERAGE * won).astype(int))
    ranked = np.argsort(-probabilities.max(axis=1), kind="stable")
    rows = [ranked[answers[ranked] == label][:quota] for label, quota in enumerate(wanted)]
    return {row: int(answers[row]) for row in np.sort(np.concatenate(rows)).tolist()}


def effective_size(confidence: Floats) -> float:
    """Return the number of correct labels that teach as much as pseudo-labels of this confidence.

    Under label noise, a label that is right with probability p is worth (2p - 1)² of a correct one,
    and nothing if it is more likely wrong.
    """
    return float(np.square((2 * confidence - 1).clip(0)).sum())
