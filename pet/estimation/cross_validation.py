"""Answers for the labelled rows, each from a run of the recipe that never saw the row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from pet.arrays import MIN_ROWS_PER_LABEL, Bools, Floats, Ints, rows_to_fit
from pet.config.params import Params
from pet.data.splits import Splits
from pet.estimation.closed_form import Inputs, LinearRecipe, rows_of
from pet.training.ridge import LinearHead

FOLDS = 5
MIN_SCORED = 10
"""Fewer rows say nothing of the accuracy."""
ENOUGH_SCORED = 600
"""No further fold is run once this many rows have an answer, and a few for each label."""
ANSWERED_POOL = 2000
"""Each fold answers for at most this much of the pool."""


@dataclass(frozen=True)
class Validation:
    """What the folds' teachers say of the rows that they left out, and of the pool."""

    rows: Ints
    """The labelled rows that were left out and answered."""
    truth: Bools
    """[rows, labels]"""
    probabilities: Floats
    threshold: float
    """In a multi-label task, the probability from which a label applies."""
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
    sizes: Sequence[int] | None = None,
    probe: str | None = None,
) -> Validation:
    """Leave each fold out of the heads, their weights, the class prior and the self-training.

    `pool` holds the first rows of the splits' pool, which must be in random order. `sizes` are
    those of the generations, and `probe` names the member whose features the plain baseline reads.
    """
    space, targets, labels = splits.space, splits.targets, len(splits.space.labels)
    pool = rows_of(pool, slice(min(ANSWERED_POOL, *map(len, pool.values()))))
    texts = splits.pool[: min(map(len, pool.values()))]
    size = rows_to_fit(labels)
    recipe = LinearRecipe(rows_of(pool, slice(size)), labels, params, sizes)
    scored = _scored(splits, lambda: recipe.fit(labeled, splits).random_sample)
    folds, teachers, left_out, probed = _folds(targets, scored), [], [], []
    for fold in folds:
        kept = np.setdiff1d(np.arange(len(targets)), fold)
        own = replace(splits, labeled=[splits.labeled[x] for x in kept], unlabeled=texts[:size])
        teachers.append(recipe.fit(rows_of(labeled, kept), own))
        languages = [splits.labeled[row].language for row in fold]
        left_out.append(teachers[-1].logits(rows_of(labeled, fold), languages))
        if probe:
            scores = _probe(labeled[probe], targets, kept)[fold]
            probed.append(space.decide(scores, -np.inf if space.exclusive else 0.5))
    rows, probabilities = np.concatenate(folds), space.probabilities(np.concatenate(left_out))
    thresholds = [teacher.combiner.threshold for teacher in teachers]
    languages = [text.language for text in texts]
    on_pool = [space.probabilities(teacher.logits(pool, languages)) for teacher in teachers]
    chances = [_random_sample(splits, scored, teacher.random_sample) for teacher in teachers]
    return Validation(
        rows=rows,
        truth=targets[rows] > 0,
        probabilities=probabilities,
        threshold=fmean(thresholds),
        decisions=space.decide(probabilities, fmean(thresholds)),
        probe=np.concatenate(probed) if probe else None,
        pool=np.mean(on_pool, axis=0),
        pool_decisions=np.array([*map(space.decide, on_pool, thresholds)]),
        random_sample=fmean(chances),
    )


def _scored(splits: Splits, judge: Callable[[], float | None]) -> Ints:
    """Return the rows that can stand for the pool. One that was picked for its text only trains.

    Once enough rows were drawn at random, the data's own rows count only if they look random too.
    """
    origins = np.array(splits.origins, str)
    drawn, given = (np.flatnonzero(origins == origin) for origin in ("random", "data"))
    if len(drawn) >= MIN_SCORED and len(given) and _random_sample(splits, given, judge()) < 0.5:
        return drawn
    return np.union1d(drawn, given)


def _folds(targets: Floats, rows: Ints) -> list[Ints]:
    """Deal the rows into stratified folds, and return as many as are needed."""
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(targets[rows].argmax(axis=1), kind="stable")]
    wanted = max(ENOUGH_SCORED, MIN_ROWS_PER_LABEL * targets.shape[1])
    needed = int(np.ceil(FOLDS * wanted / max(len(rows), 1)))
    return [rows[start::FOLDS] for start in range(max(1, min(FOLDS, needed, len(rows))))]


def _random_sample(splits: Splits, scored: Ints, judged: float | None) -> float:
    """Where nothing else tells, equal numbers of each label are the sign of chosen examples."""
    if len(scored) and all(splits.origins[row] == "random" for row in scored):
        return 1
    if splits.sampling != "auto":
        return float(splits.sampling == "random")
    return float(np.ptp(splits.targets[scored].sum(axis=0)) > 1) if judged is None else judged


def _probe(inputs: Floats, targets: Floats, kept: Ints) -> Floats:
    """Return every row's scores from a ridge regression on the kept rows' features alone."""
    labels = targets.shape[1]
    if not len(kept):
        return np.zeros_like(targets)
    inputs = np.pad(inputs[:, :-labels], [(0, 0), (0, labels)])
    scores = LinearHead(inputs[kept], labels).fit(inputs[kept], targets[kept], len(kept))
    logits = scores.logits(inputs)
    intercept = (targets[kept] - logits[kept]).mean(axis=0)
    # A few rows overstate how uneven the labels are, and the probe is more accurate with half.
    shifted: Floats = logits + (intercept + intercept.mean()) / 2
    return shifted
