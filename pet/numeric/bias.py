"""Estimating the patterns' bias toward some labels from the unlabelled pool.

The bias is the mean logit that each label would have on a *balanced* pool. The plain mean over
the pool equals that only if the pool is balanced: subtracting it from a skewed pool's logits
splits the common label among the rare ones. So a Gaussian mixture, with a component for each
label, first estimates the shares, and the bias is the unweighted mean of the components' means.
The constants were chosen on rows of training files, balanced and skewed (benchmarks/bias.py).
"""

from dataclasses import dataclass

import numpy as np

from pet.values.logits import Floats, softmax

MIN_ROWS_PER_LABEL = 5
"""A smaller pool says too little, and its logits are left alone."""

_ITERATIONS = 60
_SKEWED_STARTS = 8
_EVEN_PRIOR = 0.05  # The pull toward equal shares, as a fraction of the pool.
_FREEDOM = 0.5  # How far a component may leave its label's axis; at 1 it may track any cluster.
_EVEN, _SKEWED = 0.1, 0.25  # Between these distances from equal shares, trust the mixture more.


@dataclass(frozen=True)
class _Mixture:
    fit: float
    shares: Floats
    means: Floats


def estimate_bias(logits: Floats) -> Floats:
    """[labels]: what to subtract from logits like these, [pool, labels]."""
    rows, labels = logits.shape
    if rows < MIN_ROWS_PER_LABEL * labels:
        return np.zeros(labels)
    scores = logits.astype(np.float64) - logits.mean(axis=1, keepdims=True)
    mean: Floats = scores.mean(axis=0)
    spread = (scores - mean).std()
    if spread < 1e-6:
        return mean
    x = (scores - mean) / spread
    # Start from a balanced pool, from no bias, and from each favoured label being the common one.
    offsets = [0, mean / spread, *2 * np.eye(labels)[np.argsort(-mean)[:_SKEWED_STARTS]]]
    best = max((_fit(x, softmax(3 * (x + offset))) for offset in offsets), key=lambda m: m.fit)
    skew = np.abs(best.shares - 1 / labels).sum() / 2
    trust = np.clip((skew - _EVEN) / (_SKEWED - _EVEN), 0, 1)
    bias: Floats = mean + trust * spread * best.means.mean(axis=0)
    return bias


def _fit(x: Floats, membership: Floats) -> _Mixture:
    """Expectation-maximisation with one shared covariance, on doubly centred logits."""
    rows, labels = x.shape
    identity, scatter = np.eye(labels), x.T @ x
    for _ in range(_ITERATIONS):
        counts = membership.sum(axis=0)[:, None] + 1e-9
        shares, sums = counts[:, 0] / rows, membership.T @ x
        # Ideally a text raises its own label's logit by one margin, and no other.
        axes = identity - shares
        margin = max((sums * axes).sum() / ((counts * axes**2).sum() + 1e-9), 1e-3)
        means = _FREEDOM * sums / counts + (1 - _FREEDOM) * margin * axes
        within = (scatter - sums.T @ means - means.T @ sums + (counts * means).T @ means) / rows
        variance = max(np.trace(within) / (labels - 1), 1e-6)
        # Rows sum to zero, so unit variance along that direction only makes this invertible.
        covariance = 0.95 * within + 0.05 * variance * (identity - 1 / labels) + 1 / labels
        precision = np.linalg.inv(covariance)
        log_prior = np.log((shares + _EVEN_PRIOR / labels) / (1 + _EVEN_PRIOR))
        pull = means @ precision
        evidence = x @ pull.T - (pull * means).sum(axis=1) / 2 + log_prior
        membership = softmax(evidence)
    likelihood = np.logaddexp.reduce(evidence, axis=1).mean()
    likelihood -= ((precision * scatter).sum() / rows + np.linalg.slogdet(covariance)[1]) / 2
    return _Mixture(likelihood + _EVEN_PRIOR * log_prior.mean(), shares, means)
