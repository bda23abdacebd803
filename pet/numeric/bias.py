"""Estimating the patterns' bias toward some labels from the unlabelled pool.

The bias is the mean logit that each label would have on a *balanced* pool. The plain mean over
the pool equals that only if the pool is balanced: subtracting it from a skewed pool's logits
splits the common label among the rare ones. So the mean is trusted only as far as a second
estimate, which is noisier but blind to the shares, finds the pool balanced. That estimate comes
from the gold examples if each label has one, and otherwise from a Gaussian mixture on the pool.
The constants were chosen on rows of training files, balanced and skewed (benchmarks/bias.py).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pet.values.example import Example
from pet.values.logits import Floats, Logits, softmax

MIN_ROWS_PER_LABEL = 5
"""A smaller pool says too little to be used."""

_ITERATIONS = 60
_SKEWED_STARTS = 8
_EVEN_PRIOR = 0.05  # The pull toward equal shares, as a fraction of the pool.
_FREEDOM = 0.5  # How far a component may leave its label's axis; at 1 it may track any cluster.
# The distances from equal shares over which trust passes from the mean to the second estimate.
_TRUST_GOLD, _TRUST_MIXTURE = (0.05, 0.2), (0.1, 0.25)


@dataclass(frozen=True)
class _Mixture:
    fit: float
    shares: Floats
    means: Floats


def balanced_means(gold: Logits, rows: Sequence[Example]) -> Logits:
    """The mean of each label's mean logits, for each language that has every label."""
    truth, spoken = np.array([row.label for row in rows]), np.array([row.language for row in rows])
    means = {}
    for language in sorted({row.language for row in rows}):
        own = spoken == language
        if set(truth[own]) == set(gold.labels):
            each = [gold.values[own & (truth == label)].mean(axis=0) for label in gold.labels]
            means[language] = np.mean(each, axis=0)
    return Logits(list(means), gold.labels, np.reshape([*means.values()], (-1, len(gold.labels))))


def biases(pool: Logits, languages: Sequence[str], anchors: Logits) -> dict[str, Floats]:
    """A bias for each language, since each has its own label words or its own model's habits."""
    anchor, spoken = dict(zip(anchors.ids, anchors.values, strict=True)), np.array(languages)
    return {
        language: estimate_bias(pool.values[spoken == language], anchor.get(language))
        for language in sorted({*languages, *anchor})
    }


def without(logits: Floats, languages: Sequence[str], bias: Mapping[str, Floats]) -> Floats:
    """The logits less each row's bias; a language that has none stays as it is."""
    result, spoken = logits.astype(np.float64), np.array(languages, str)
    for language, offset in bias.items():
        result[spoken == language] -= offset
    return result


def estimate_bias(logits: Floats, anchor: Floats | None = None) -> Floats:
    """[labels]: what to subtract from logits like the pool's, [pool, labels].

    `anchor` is the balanced mean of the gold examples' logits, if there is one.
    """
    rows, labels = logits.shape
    if rows < MIN_ROWS_PER_LABEL * labels:
        return np.zeros(labels) if anchor is None else anchor
    scores = logits.astype(np.float64) - logits.mean(axis=1, keepdims=True)
    mean: Floats = scores.mean(axis=0)
    if anchor is None:
        (second, shares), trust = _mixture_estimate(scores - mean, mean), _TRUST_MIXTURE
    else:
        second, trust = anchor - anchor.mean(), _TRUST_GOLD
        shares = np.bincount((scores - second).argmax(axis=1), minlength=labels) / rows
    skew = np.abs(shares - 1 / labels).sum() / 2
    bias: Floats = mean + np.interp(skew, trust, (0, 1)) * (second - mean)
    return bias


def _mixture_estimate(centred: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """The unweighted mean of a component for each label, and the components' shares."""
    spread, labels = centred.std(), len(mean)
    if spread < 1e-6:
        return mean, np.full(labels, 1 / labels)
    x = centred / spread
    # Start from a balanced pool, from no bias, and from each favoured label being the common one.
    offsets = [0, mean / spread, *2 * np.eye(labels)[np.argsort(-mean)[:_SKEWED_STARTS]]]
    best = max((_fit(x, softmax(3 * (x + offset))) for offset in offsets), key=lambda m: m.fit)
    return mean + spread * best.means.mean(axis=0), best.shares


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
