"""iPET's arithmetic: the generations' sizes, who teaches whom, and which texts are drawn."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Literal

import numpy as np

from pet.arrays import Floats, Ints
from pet.config.params import MAX_GENERATIONS, Ipet

ENOUGH = 1000
"""`generations: auto` stops once a member trains on this many examples."""
SHORTLIST = 100
"""With no gold labels, generation 1 draws from this many of each label's most probable texts."""
_SUREST = 0.85  # Of a label's texts, the least sure are never learnt.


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
        return rows[np.argsort(-probabilities[rows, label], kind="stable")[:count]]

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
    """Each label's `wanted[label]` most probable rows, but no more than most of those it wins.

    A label that wins none still takes one: its most probable row that is free.
    """
    predicted = probabilities.argmax(axis=1)
    chosen: dict[int, int] = {}
    for label in np.argsort(np.bincount(predicted, minlength=len(wanted)), kind="stable").tolist():
        ranked = np.argsort(-probabilities[:, label], kind="stable")
        own = ranked[predicted[ranked] == label]
        count = min(wanted[label], max(1, math.floor(_SUREST * len(own))))
        free = (row for row in (own if len(own) else ranked).tolist() if row not in chosen)
        chosen |= dict.fromkeys(islice(free, count), label)
    return dict(sorted(chosen.items()))
