"""What held-out predictions and agreement on the pool say of members, with no test label."""

from collections.abc import Sequence

import numpy as np

from pet.arrays import Floats, centred, softmax, spread
from pet.ensemble.class_prior import offsets_for, presumed_shares

_SHARPNESSES = (0, 0.25, 0.5, 1, 1.5, 2, 3, 4)
_AGREEMENT_NATS = 4.0  # What the best agreement on the pool is worth beside held-out evidence.
_LEAD = 0.5  # How fast a lead in evidence, in standard errors, multiplies a weight.
_SCALE_LABELS, _SCALE_ROWS_PER_LABEL = 4, 4  # With fewer, any labels may seem to lie on a line.
_SCALE_LEAD, _SCALE_EVENNESS = 3.0, 0.95
_SCALE_SLACK = 0.05  # Nats a row that one direction may lose to all of them, and still be chosen.
_KEPT_AGREEMENT, _TEACHABLE = 0.8, 0.6


def evidence(held_out: Floats, targets: Floats) -> float:
    """Nats by which standardised held-out scores foretell the labels better than chance does."""
    labels = targets.shape[1]
    return max(
        float(np.vdot(targets, np.log(softmax(sharpness * held_out) * labels + 1e-12)))
        for sharpness in _SHARPNESSES
    )


def weigh(pools: Sequence[Floats], nats: Sequence[float], examples: int) -> Floats:
    """Each member's part in the ensemble, from its evidence and its agreement with the rest.

    With few labelled examples agreement decides, and with many the evidence does.
    """
    scores = np.array([centred(pool, pool).ravel() / spread(pool) for pool in pools])
    alike, proof = scores @ scores.T / scores.shape[1], np.array(nats).clip(0)
    speaks = alike.diagonal() > 0.5
    others = (1 - np.eye(len(pools))) * (proof + 1) * speaks
    agreement = ((alike * others).sum(axis=1) / others.sum(axis=1).clip(1e-9)).clip(0) ** 2
    weights = proof + _AGREEMENT_NATS * (agreement + 1e-9) / (agreement.max() + 1e-9)
    weights *= np.exp(_LEAD * (proof - proof.max()) / np.sqrt(max(examples, 1)))
    weights = weights * speaks if speaks.any() else weights
    parts: Floats = weights / weights.sum()
    return parts


def scale_of(pool: Floats, held_out: Floats, targets: Floats) -> Floats | None:
    """[labels, labels]: the projection on one direction, if the labels lie along it as ratings do.

    Every other direction then holds only what a few examples happen to share. It takes three
    signs: that direction leads the next by far, the labels are evenly spaced along it, and it
    foretells held-out examples about as well as all directions do.
    """
    rows, labels = targets.shape
    if labels < _SCALE_LABELS or targets.sum(axis=0).min() < _SCALE_ROWS_PER_LABEL:
        return None
    scores, gold = centred(pool, pool), centred(held_out, pool)
    variances, directions = np.linalg.eigh(scores.T @ scores)
    direction = directions[:, -1]
    if variances[-1] <= _SCALE_LEAD * max(variances[-2], 1e-9):
        return None
    if np.corrcoef(np.sort(direction), np.arange(labels))[0, 1] < _SCALE_EVENNESS:
        return None
    line: Floats = np.outer(direction, direction)

    def foretold(view: Floats) -> float:
        unit = spread(scores @ view)
        offsets = offsets_for(scores @ view / unit, presumed_shares(targets))
        return evidence(gold @ view / unit + offsets, targets)

    along, whole = foretold(line), foretold(np.eye(labels))
    return line if along > max(whole - _SCALE_SLACK * rows, whole / 2, 1) else None


def mostly_wrong(held_out: Floats, targets: Floats) -> bool:
    """Whether held-out examples show that too many answers are wrong to be worth learning."""
    rows = len(targets)
    return rows >= 16 and bool(hits(held_out, targets).mean() + 0.5 / np.sqrt(rows) < _TEACHABLE)


def degraded(pool: Floats, gold: Floats, before: Floats, held_out: Floats, targets: Floats) -> bool:
    """Whether a generation with logits `pool` and `gold` is worse than the one that taught it.

    It is if it overturns what that one was surest of, or if it misses clearly more labelled
    examples, which it saw, than generation 0 did without seeing them (`held_out`).
    """
    sure = np.argsort(-softmax(before).max(axis=1), kind="stable")[: (len(before) + 1) // 2]
    if np.mean(pool[sure].argmax(axis=1) == before[sure].argmax(axis=1)) < _KEPT_AGREEMENT:
        return True
    now, then = (hits(each, targets) for each in (gold, held_out))
    return bool(then.sum() - now.sum() > np.sqrt(np.abs(then - now).sum()))


def hits(scores: Floats, targets: Floats) -> Floats:
    """[rows]: 1 where the best label is a right one."""
    return np.take_along_axis(targets, scores.argmax(axis=1)[:, None], 1)[:, 0]
