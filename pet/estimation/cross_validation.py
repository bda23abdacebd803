"""Answers for the labelled rows, each from a run of the recipe that never saw the row."""

from dataclasses import dataclass, replace

import numpy as np

from pet.arrays import MIN_ROWS_PER_LABEL, Bools, Floats, Ints
from pet.config.params import Params
from pet.data.splits import Splits
from pet.estimation.closed_form import Inputs, LinearRecipe, rows_of
from pet.training.ridge import LinearHead

FOLDS = 5
MIN_SCORED = 10
"""Fewer rows say nothing of the accuracy."""
ENOUGH_SCORED = 400
"""No further fold is run once this many rows have an answer, and a few for each label."""
TRAINING_POOL = 500
"""Each fold trains with this much of the pool, or with more if there are many labels."""
ANSWERED_POOL = 2000
"""Each fold answers for at most this much of the pool."""


@dataclass(frozen=True)
class Validation:
    """What the folds' teachers say of the rows that they left out, and of the pool."""

    rows: Ints
    """The labelled rows that were left out and answered."""
    truth: Bools
    """[rows, labels]"""
    decisions: Bools
    """[rows, labels], which is true at each label that was predicted."""
    probe: Bools | None
    """[rows, labels]: the decisions of a linear head on one member's features alone."""
    pool: Floats
    """[texts, labels]: the folds' mean probabilities for the first texts of the pool."""
    pool_decisions: Bools
    """[folds, texts, labels]"""
    random_sample: float
    """The probability that the answered rows are a random sample of the texts."""


def cross_validate(
    labeled: Inputs,
    pool: Inputs,
    splits: Splits,
    params: Params,
    sample: Bools | None = None,
    probe: str | None = None,
) -> Validation:
    """Leave each fold out of the heads, their weights, the class prior and the self-training.

    Where `sample` marks enough labelled rows as randomly drawn, only those are answered, and the
    others always train. `probe` names the member whose features the plain baseline reads. The
    pool must be in random order.
    """
    space, targets = splits.space, splits.targets
    size = max(TRAINING_POOL, 2 * MIN_ROWS_PER_LABEL * len(space.labels))
    recipe = LinearRecipe(rows_of(pool, slice(size)), len(space.labels), params)
    pool, languages = rows_of(pool, slice(ANSWERED_POOL)), splits.languages("pool")[:ANSWERED_POOL]
    drawn = sample is not None and sample.sum() >= MIN_SCORED
    folds = _folds(targets, np.flatnonzero(sample) if drawn else np.arange(len(targets)))
    decisions, probed, probabilities, pool_decisions, chances = [], [], [], [], []
    for fold in folds:
        kept = np.setdiff1d(np.arange(len(targets)), fold)
        examples = [splits.labeled[row] for row in kept]
        own = replace(splits, labeled=examples, unlabeled=splits.pool[:size])
        teacher = recipe.fit(rows_of(labeled, kept), own)
        threshold, spoken = teacher.combiner.threshold, [splits.labeled[x].language for x in fold]
        logits = teacher.logits(rows_of(labeled, fold), tuple(spoken))
        decisions.append(space.decide(space.probabilities(logits), threshold))
        probabilities.append(space.probabilities(teacher.logits(pool, tuple(languages))))
        pool_decisions.append(space.decide(probabilities[-1], threshold))
        chances.append(_random_sample(splits, teacher.random_sample))
        if probe:
            scores = _probe(labeled[probe], targets, kept)[fold]
            probed.append(space.decide(scores, -np.inf if space.exclusive else 0.5))
    rows = np.concatenate(folds)
    return Validation(
        rows=rows,
        truth=targets[rows] > 0,
        decisions=np.concatenate(decisions),
        probe=np.concatenate(probed) if probe else None,
        pool=np.mean(probabilities, axis=0),
        pool_decisions=np.array(pool_decisions),
        random_sample=1.0 if drawn else float(np.mean(chances)),
    )


def _folds(targets: Floats, rows: Ints) -> list[Ints]:
    """Deal the rows into stratified folds, and return as many as are needed."""
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(targets[rows].argmax(axis=1), kind="stable")]
    wanted = max(ENOUGH_SCORED, MIN_ROWS_PER_LABEL * targets.shape[1])
    needed = int(np.ceil(FOLDS * wanted / max(len(rows), 1)))
    return [rows[start::FOLDS] for start in range(min(FOLDS, needed))]


def _random_sample(splits: Splits, judged: float | None) -> float:
    """Where nothing else tells, equal numbers of each label are the sign of chosen examples."""
    if splits.sampling != "auto":
        return float(splits.sampling == "random")
    return float(np.ptp(splits.targets.sum(axis=0)) > 1) if judged is None else judged


def _probe(inputs: Floats, targets: Floats, kept: Ints) -> Floats:
    """Return every row's scores from a ridge regression on the kept rows' features alone."""
    labels = targets.shape[1]
    inputs = np.pad(inputs[:, :-labels], [(0, 0), (0, labels)])
    scores = LinearHead(inputs[kept], labels).fit(inputs[kept], targets[kept], len(kept))
    logits = scores.logits(inputs)
    shifted: Floats = logits + (targets[kept] - logits[kept]).mean(axis=0)
    return shifted
