"""Estimating each label's share of the unlabelled pool, and the offsets that give it that share."""

import numpy as np

from pet.arrays import Floats, softmax

# These were chosen on rows of training files, balanced and skewed.
_ITERATIONS = 30
_SOFTNESS = 0.25  # Of the count of a label's texts, in units of the scores' spread.
_GOLD_WEIGHT = 0.4  # The labelled rows together weigh at least this much of the pool.
_EVEN_PRIOR = 0.05  # The pull toward equal prior, as a fraction of the pool.
_FREEDOM = 0.8  # How far a component may leave its label's axis; at 1 it may track any cluster.
_TRUST = (0.05, 0.15)  # The distances from the presumed shares over which an estimate takes over.


def presumed_prior(targets: Floats) -> Floats:
    """Those of the labelled rows, drawn toward equal ones; equal if the rows were drawn evenly."""
    counts = targets.sum(axis=0)
    smoothed: Floats = counts * (np.ptp(counts) > 1) + 8
    return smoothed / float(smoothed.sum())


def offsets_for(scores: Floats, prior: Floats) -> Floats:
    """[labels]: what to add to standardised scores so that each label wins its share of rows."""
    offsets, kernel = np.zeros(len(prior)), softmax(scores / _SOFTNESS) + 1e-100
    for _ in range(60):
        pull = np.exp(offsets / _SOFTNESS)
        won = pull * (kernel.T @ (1 / (kernel @ pull))) / len(scores)
        offsets += 0.9 * _SOFTNESS * np.log(prior / (won + 1e-9))
    offsets -= offsets.mean()
    return offsets


def mixture(pool: Floats, labeled: Floats, targets: Floats) -> Floats:
    """[pool, labels]: the posterior of a Gaussian mixture on standardised scores.

    It has a component for each label, one shared covariance, and the labelled rows as anchors.
    """
    labels = pool.shape[1]
    identity, x = np.eye(labels), np.concatenate([pool, labeled])
    anchors = targets * max(1, _GOLD_WEIGHT * len(pool) / max(len(labeled), 1))
    posterior = softmax(2 * (pool + offsets_for(pool, presumed_prior(targets))))
    scatter = pool.T @ pool + (labeled.T * anchors.sum(axis=1)) @ labeled
    for _ in range(_ITERATIONS):
        membership = np.concatenate([posterior, anchors])
        counts, sums = membership.sum(axis=0)[:, None] + 1e-9, membership.T @ x
        prior = (posterior.mean(axis=0) + _EVEN_PRIOR / labels) / (1 + _EVEN_PRIOR)
        # Ideally a text raises its own label's score by one margin, and no other.
        axes = identity - prior
        margin = (sums * axes).sum() / (counts * axes**2).sum()
        means = _FREEDOM * sums / counts + (1 - _FREEDOM) * margin * axes
        within = scatter - sums.T @ means - means.T @ sums + (counts * means).T @ means
        within /= counts.sum()
        variance = max(np.trace(within) / (labels - 1), 1e-6)
        # Rows sum to zero, so unit variance along that direction only makes this invertible.
        covariance = 0.95 * within + 0.05 * variance * (identity - 1 / labels) + 1 / labels
        pull = np.linalg.solve(covariance, means.T).T
        posterior = softmax(pool @ pull.T - (pull * means).sum(axis=1) / 2 + np.log(prior))
    return posterior


def estimate_prior(pool: Floats, labeled: Floats, targets: Floats) -> Floats:
    """The mixture's prior, as far as they differ from the presumed ones by more than its error."""
    presumed = presumed_prior(targets)
    found = mixture(pool, labeled, targets).mean(axis=0)
    found = (found + _EVEN_PRIOR / len(found)) / (1 + _EVEN_PRIOR)
    # With many labels, each one's share strays far from the presumed by chance alone.
    distance = np.abs(found - presumed).sum() / 2 * max(1, len(found) / 4)
    trust = np.interp(distance, _TRUST, (0, 1))
    prior: Floats = presumed + trust * (found - presumed)
    return prior
