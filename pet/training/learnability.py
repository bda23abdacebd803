"""Whether a small encoder can learn a teacher's answers, judged before any student trains."""

from collections.abc import Mapping

import numpy as np

from pet.arrays import TINY, Floats, standardized
from pet.config.patterns import embedding_groups
from pet.training.ridge import LinearHead

_LEAST_CORRELATION = 0.6
"""Embeddings follow a teacher more closely on topics and tones, and less on reasoning."""


def correlation(inputs: Floats, logits: Floats) -> float:
    """Return how well a linear head on `inputs` predicts the logits of rows that it did not see."""
    wanted = standardized(logits, logits)
    said = LinearHead(inputs, logits.shape[1]).fit(inputs, wanted, len(inputs)).leave_one_out
    return float(np.vdot(said, wanted) / (np.linalg.norm(said) * np.linalg.norm(wanted) + TINY))


def is_learnable(head_inputs: Mapping[str, Mapping[str, Floats]], teacher: Floats) -> bool:
    """Tell whether some sentence embedding predicts the teacher's logits. Pairs have none."""
    pools = (head_inputs[group]["pool"] for group in embedding_groups(head_inputs))
    return any(correlation(x, teacher[: len(x)]) >= _LEAST_CORRELATION for x in pools)
