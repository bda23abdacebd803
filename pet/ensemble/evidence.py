"""What held-out predictions and agreement on the pool say of members, with no test label."""

from collections.abc import Sequence

import numpy as np

from pet.arrays import Floats, centred, softmax, standard_deviation
from pet.ensemble.class_prior import offsets_for, presumed_prior

_INVERSE_TEMPERATURES = (0, 0.25, 0.5, 1, 1.5, 2, 3, 4)
_AGREEMENT_NATS = 4.0  # What the best agreement on the pool is worth beside held-out evidence.
_LEAD = 0.5  # How fast a lead in evidence, in standard errors, multiplies a weight.
_SCALE_LABELS, _SCALE_ROWS_PER_LABEL = 4, 4  # With fewer, any labels may seem to lie on a line.
_SCALE_LEAD, _SCALE_EVENNESS = 3.0, 0.95
_SCALE_SLACK = 0.05  # Nats a row that one direction may lose to all of them, and still be chosen.
_KEPT_AGREEMENT, _TEACHABLE = 0.8, 0.6


def log_likelihood_gain(out_of_fold: Floats, targets: Floats) -> float:
    """Nats by which standardised held-out scores foretell the labels better than chance does."""
    labels = targets.shape[1]
    return max(
        float(np.vdot(targets, np.log(softmax(factor * out_of_fold) * labels + 1e-12)))
        for factor in _INVERSE_TEMPERATURES
    )


def weigh(pools: Sequence[Floats], log_likelihoods: Sequence[float], examples: int) -> Floats:
    """Each member's part in the ensemble, from its evidence and its agreement with the rest.

    With few labelled examples agreement decides, and with many the evidence does.
    """
    scores = np.array([centred(pool, pool).ravel() / standard_deviation(pool) for pool in pools])
    alike, evidence = scores @ scores.T / scores.shape[1], np.array(log_likelihoods).clip(0)
    speaks = alike.diagonal() > 0.5
    others = (1 - np.eye(len(pools))) * (evidence + 1) * speaks
    agreement = ((alike * others).sum(axis=1) / others.sum(axis=1).clip(1e-9)).clip(0) ** 2
    weights = evidence + _AGREEMENT_NATS * (agreement + 1e-9) / (agreement.max() + 1e-9)
    weights *= np.exp(_LEAD * (evidence - evidence.max()) / np.sqrt(max(examples, 1)))
    weights = weights * speaks if speaks.any() else weights
    parts: Floats = weights / weights.sum()
    return parts


def scale_of(pool: Floats, out_of_fold: Floats, targets: Floats) -> Floats | None:
    """[labels, labels]: the projection on one direction, if the labels lie along it as ratings do.

    Every other direction then holds only what a few examples happen to share. It takes three
    signs: that direction leads the next by far, the labels are evenly spaced along it, and it
    foretells held-out examples about as well as all directions do.
    """
    rows, labels = targets.shape
    if labels < _SCALE_LABELS or targets.sum(axis=0).min() < _SCALE_ROWS_PER_LABEL:
        return None
    scores, labeled = centred(pool, pool), centred(out_of_fold, pool)
    variances, directions = np.linalg.eigh(scores.T @ scores)
    direction = directions[:, -1]
    if variances[-1] <= _SCALE_LEAD * max(variances[-2], 1e-9):
        return None
    if np.corrcoef(np.sort(direction), np.arange(labels))[0, 1] < _SCALE_EVENNESS:
        return None
    line: Floats = np.outer(direction, direction)

    def foretold(view: Floats) -> float:
        unit = standard_deviation(scores @ view)
        offsets = offsets_for(scores @ view / unit, presumed_prior(targets))
        return log_likelihood_gain(labeled @ view / unit + offsets, targets)

    along, whole = foretold(line), foretold(np.eye(labels))
    return line if along > max(whole - _SCALE_SLACK * rows, whole / 2, 1) else None


def mostly_wrong(out_of_fold: Floats, targets: Floats) -> bool:
    """Whether held-out examples show that too many answers are wrong to be worth learning."""
    rows = len(targets)
    return rows >= 16 and bool(hits(out_of_fold, targets).mean() + 0.5 / np.sqrt(rows) < _TEACHABLE)


def degraded(
    pool: Floats, labeled: Floats, before: Floats, out_of_fold: Floats, targets: Floats
) -> bool:
    """Whether a generation with logits `pool` and `labeled` is worse than the one that taught it.

    It is if it overturns what that one was surest of, or if it misses clearly more labelled
    examples, which it saw, than generation 0 did without seeing them (`out_of_fold`).
    """
    sure = np.argsort(-softmax(before).max(axis=1), kind="stable")[: (len(before) + 1) // 2]
    if np.mean(pool[sure].argmax(axis=1) == before[sure].argmax(axis=1)) < _KEPT_AGREEMENT:
        return True
    now, then = (hits(each, targets) for each in (labeled, out_of_fold))
    return bool(then.sum() - now.sum() > np.sqrt(np.abs(then - now).sum()))


def hits(scores: Floats, targets: Floats) -> Floats:
    """[rows]: 1 where the best label is a right one."""
    return np.take_along_axis(targets, scores.argmax(axis=1)[:, None], 1)[:, 0]
