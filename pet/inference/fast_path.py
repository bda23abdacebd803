"""Whether int8 keeps a student's labels, once fp32 has decided the close calls."""

from collections.abc import Callable

import numpy as np
from pydantic import BaseModel

from pet.arrays import Floats, Ints
from pet.data.label_space import LabelSpace

_AGREEMENT = 0.995
_MOST_RESCORED = 0.4  # Beyond this share of close calls, fp32 alone is about as fast.
_ROWS_AT_ONCE = 48
_DEVIATIONS = (2, 3, 4, 6)


class FastPath(BaseModel):
    """A cascade: every row runs in int8, and a close call runs again in fp32."""

    margin: float
    """A row is a close call if its logits in int8 are nearer than this to another answer."""
    rescored: float
    """The share of the measured rows that were close calls."""
    agreement: float
    """The share of the measured rows that got the label that fp32 gives."""


def measure_fast_path(
    quick: Floats, exact: Callable[[Ints], Floats], space: LabelSpace, threshold: float
) -> FastPath | None:
    """Return the cascade that keeps 99.5% of the labels, or None if it would save no time.

    `quick` holds some rows' logits in int8, and `exact` computes those of the given rows in fp32.
    It is called for the closest calls first. The rest are spared once their margins are wider
    than the largest error that int8 has made.
    """
    margins = space.margins(quick, threshold)
    order, errors = np.argsort(margins, kind="stable"), np.empty(0)
    flipped = np.zeros(len(quick), bool)
    for start in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        if start and margins[rows[0]] > np.abs(errors).max():
            break
        logits = exact(rows)
        ours, theirs = (
            space.decide(space.probabilities(x), threshold) for x in (quick[rows], logits)
        )
        flipped[rows] = (ours != theirs).any(axis=1)
        signed = np.where(flipped[rows], -1, 1) * space.margins(logits, threshold)
        errors = np.append(errors, margins[rows] - signed)
    for deviations in _DEVIATIONS:
        margin = deviations * float(np.sqrt(np.mean(errors**2)))
        close = margins < margin
        agreement = 1 - float(np.mean(flipped & ~close))
        if agreement >= _AGREEMENT and close.mean() <= _MOST_RESCORED:
            return FastPath(margin=margin, rescored=float(close.mean()), agreement=agreement)
    return None
