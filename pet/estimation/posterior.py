"""Accuracy, F1 and the labels' shares with their intervals, from labelled rows alone.

All come from one posterior over the confusion matrix. The pool tells how often each answer is
given. The cross-validated rows tell which labels the texts with that answer really have
(post-stratification). Where few rows got an answer, the model's own probabilities fill in as a
weak Dirichlet prior.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pet.arrays import TINY, Bools, Floats
from pet.data.splits import Splits
from pet.estimation.cross_validation import MIN_SCORED, Validation

LEVEL = 0.9
DRAWS = 1000
ROW_WEIGHT = 0.6
"""A cross-validated row counts as this much of a test row. The folds share their examples, so their
mistakes are correlated, and each fold's teacher differs from the one that is shipped."""
PRIOR_ROWS = 0.6
"""For each answer, the model's own probabilities count as this many labelled rows."""
FLAT_ROWS = 0.6
"""This many more are spread over the whole confusion matrix, in case the model is too sure."""
SELECTED_WEIGHT = 0.15
"""A row that the model selected is never scored, but it helps to calibrate the probabilities. So
these count as this many more labelled rows for each such row."""
MOST_TRUST = 10
"""No number of selected rows makes the probabilities count as more rows than this."""
SHARE_ROWS = 4.0
"""Where the examples were chosen, the model's class prior counts as this many rows a label."""
_SURE_ROWS = 1  # This many right answers, and as many wrong ones, are taken to be as expected.


class Interval(NamedTuple):
    """A figure, and the range that holds its true value with the probability `LEVEL`."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """Summarize draws from a posterior."""
        draws = draws.clip(0, 1)
        low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
        mean = float(draws.mean())
        return cls(mean, min(low, mean), max(high, mean))


@dataclass(frozen=True)
class Estimate:
    """How good a classifier is on the pool, and what the pool holds. Lists follow the labels."""

    shares: list[Interval]
    accuracy: Interval | None = None
    """This and the rest are missing if too few rows have a label."""
    macro_f1: Interval | None = None
    f1: list[Interval] | None = None
    majority: float | None = None
    """The accuracy of always giving the commonest answer."""
    probe: float | None = None
    """The accuracy of the plain linear head."""
    chosen: bool = False
    """Whether the rows that it rests on were chosen, rather than drawn at random."""
    multi_label: bool = False


def estimate(found: Validation, splits: Splits, shipped: Bools | None = None) -> Estimate:
    """Return the estimate for the cross-validated recipe.

    `shipped` is [texts, labels]: the decisions on the first texts of the pool of a classifier that
    the recipe stands in for. The more it departs from the recipe, the lower its estimate reaches.
    """
    rng, exclusive = np.random.default_rng(0), splits.space.exclusive
    truth, decisions = found.truth, found.decisions
    answers = found.pool_decisions.mean(axis=0)
    right = (truth == decisions).all(axis=1)
    if exclusive:
        weights = _weights(found, splits.shares, rng)
        trust = min(SELECTED_WEIGHT * splits.origins.count("selected"), MOST_TRUST)
        shares, f1, accuracy = _posterior(
            truth, decisions, found.pool, answers, weights, rng, trust
        )
        if splits.shares:
            shares = np.tile(splits.shares, (DRAWS, 1))
        majority, row_weights = shares.mean(axis=0).max(), truth @ weights.mean(axis=0)
    else:
        shares, f1 = _each_label(truth, decisions, found.pool, answers, rng)
        hits, misses = ROW_WEIGHT * right.sum(), ROW_WEIGHT * (~right).sum()
        accuracy = rng.beta(hits + 1 / 2, misses + 1 / 2, DRAWS)
        commonest = np.unique(truth, axis=0, return_counts=True)[1].max(initial=0)
        majority, row_weights = commonest / max(len(truth), 1), np.ones(len(truth))
    intervals = [Interval.of(own) for own in shares.T]
    if len(truth) < MIN_SCORED:
        return Estimate(intervals)
    if shipped is not None:
        # The truth lies between no loss and the loss that the recipe expects of those answers.
        part, pool = rng.random(DRAWS), found.pool[: len(shipped)]
        ours = [_expected(pool, x[: len(shipped)], exclusive) for x in found.pool_decisions]
        loss = (np.mean(ours, axis=0) - _expected(pool, shipped, exclusive)).clip(0)
        accuracy, f1 = accuracy - part * loss[0], f1 - np.outer(part, loss[1:])
    probe = None
    if found.probe is not None:
        lead = np.average(1.0 * right - (truth == found.probe).all(axis=1), weights=row_weights)
        probe = float(np.clip(accuracy.mean() - lead, 0, 1))
    return Estimate(
        shares=intervals,
        accuracy=Interval.of(accuracy),
        macro_f1=Interval.of(f1.clip(0).mean(axis=1)),
        f1=[Interval.of(own) for own in f1.T],
        majority=float(majority),
        probe=probe,
        chosen=found.random_sample < 0.5,
        multi_label=not exclusive,
    )


def _weights(found: Validation, known: list[float] | None, rng: np.random.Generator) -> Floats:
    """Return [draws, labels]: how much a row counts, to undo a choice of examples by label."""
    counts, labels = found.truth.sum(axis=0), found.truth.shape[1]
    prior = rng.dirichlet(SHARE_ROWS * labels * found.pool.mean(axis=0) + TINY, DRAWS)
    chosen = (prior if known is None else np.array(known)) * (counts + 1).sum() / (counts + 1)
    return np.where(rng.random((DRAWS, 1)) < found.random_sample, 1, chosen + TINY)


def _posterior(
    truth: Bools,
    decisions: Bools,
    pool: Floats,
    answers: Floats,
    weights: Floats,
    rng: np.random.Generator,
    trust: float = 0,
) -> tuple[Floats, Floats, Floats]:
    """Draw the [draws, labels] shares and F1, and the [draws] accuracy, for exclusive labels.

    `answers` is [texts, labels]: how often each text of the pool gets each answer. The model's
    own probabilities count as `trust` more rows.
    """
    labels, given = truth.shape[1], answers.sum(axis=0)
    believed = (answers.T @ pool + TINY) / (given[:, None] + labels * TINY)
    table = (ROW_WEIGHT * decisions.T) @ truth
    corrections = _odds_corrections(table, believed.diagonal(), rng)
    answered = rng.dirichlet(given + 1 / 2, DRAWS)
    shares, hits = np.zeros((DRAWS, labels)), np.zeros((DRAWS, labels))
    for answer, counts in enumerate(table):  # One answer at a time keeps the memory linear.
        prior = np.tile(believed[answer], (DRAWS, 1))
        prior[:, answer] *= corrections[:, answer]
        prior = PRIOR_ROWS * prior / prior.sum(axis=1, keepdims=True) + FLAT_ROWS / labels**2
        prior += trust * given[answer] / (given.sum() + TINY) * believed[answer]
        cells = rng.standard_gamma(counts + prior) * weights + TINY**2
        cells *= (answered[:, answer] / cells.sum(axis=1))[:, None]
        shares += cells
        hits[:, answer] = cells[:, answer]
    return shares, 2 * hits / (shares + answered), hits.sum(axis=1)


def _odds_corrections(table: Floats, believed: Floats, rng: np.random.Generator) -> Floats:
    """Draw [draws, labels] factors by which the model misjudges the odds that an answer is right.

    With many labels, most answers have few rows of their own, so each learns this from the others.
    `table` counts the rows by answer and label, and `believed` is each answer's expected precision.
    """

    def excess(seen: Floats, expected: Floats) -> Floats:
        seen, expected = (x.sum() - x + _SURE_ROWS for x in (seen, expected))
        # All answers share one normal draw, since they learn from nearly the same rows.
        ratios: Floats = seen / expected * np.exp(rng.normal(size=(DRAWS, 1)) / np.sqrt(seen))
        return ratios

    rows, right = table.sum(axis=1), table.diagonal()
    return excess(right, rows * believed) / excess(rows - right, rows * (1 - believed))


def _each_label(
    truth: Bools, decisions: Bools, pool: Floats, answers: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw the [draws, labels] shares and F1 where each label is a question of yes or no."""
    shares, f1 = np.zeros((2, DRAWS, truth.shape[1]))
    for label in range(truth.shape[1]):
        tables: list[Any] = [
            np.c_[x[:, label], 1 - x[:, label]] for x in (truth, decisions, pool, answers)
        ]
        own = _posterior(tables[0], tables[1], tables[2], tables[3], np.ones(2), rng)
        shares[:, label], f1[:, label] = own[0][:, 0], own[1][:, 0]
    return shares, f1


def _expected(probabilities: Floats, decisions: Bools, exclusive: bool) -> Floats:
    """Return the accuracy and then each label's F1 that the probabilities expect of decisions."""
    hits = probabilities * decisions
    each = np.where(decisions, probabilities, 1 - probabilities)
    right = hits.sum(axis=1) if exclusive else each.prod(axis=1)
    f1 = 2 * hits.sum(axis=0) / (probabilities.sum(axis=0) + decisions.sum(axis=0) + TINY)
    return np.append(right.mean(), f1)
