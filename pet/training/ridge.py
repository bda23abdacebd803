"""A linear head on fixed features: ridge regression, with exact leave-one-out predictions."""

from dataclasses import dataclass

import numpy as np

from pet.arrays import Floats, centred, standard_deviation

_PENALTY = 1.0
_EMPHASIS = 0.25
"""Directions in which the pool varies most are stretched by this power of their variance."""
_LABELED_WEIGHT = 4  # A labelled row counts as this many that teachers labelled.
# The prior on the zero-shot scores' weight is a normal distribution with this mean and deviation.
_ZERO_SHOT_MEAN, _ZERO_SHOT_DEVIATION = 0.15, 0.1


class Ridge:
    """Regression without an intercept on [rows, features]."""

    def __init__(self, x: Floats, penalty: float = _PENALTY) -> None:
        self._x, (rows, size) = x, x.shape
        if rows < size:
            self._solver = np.linalg.solve(x @ x.T + penalty * np.eye(rows), x).T
        else:
            self._solver = np.linalg.solve(x.T @ x + penalty * np.eye(size), x.T)

    def weights(self, targets: Floats) -> Floats:
        """Return the [features, outputs] weights that fit [rows, outputs] targets."""
        return self._solver @ targets

    def residuals(self, targets: Floats) -> Floats:
        """Return what the fit leaves unexplained."""
        return targets - self._x @ self.weights(targets)

    def leave_one_out(self, targets: Floats) -> Floats:
        """Return what each row would get from a fit to all the others."""
        leverage: Floats = np.einsum("ij,ji->i", self._x, self._solver)
        return targets - self.residuals(targets) / (1 - leverage[:, None])


@dataclass(frozen=True)
class HeadFit:
    """A fitted head, as an affine map of a row's features and zero-shot scores."""

    feature_weights: Floats
    """[features, labels]"""
    score_weights: Floats
    """[labels, labels]"""
    bias: Floats
    leave_one_out: Floats
    """[rows, labels]: each training row's logits from a fit that did not see it."""

    def logits(self, features: Floats, scores: Floats) -> Floats:
        """Return [rows, labels]."""
        return features @ self.feature_weights + scores @ self.score_weights + self.bias


class LinearHead:
    """Learns from features, starting from zero-shot scores such as a label's similarity to a text.

    Both are standardized on the pool, which is how unlabelled texts shape even the first fit.
    """

    def __init__(self, features: Floats, scores: Floats) -> None:
        """These are the pool's, [pool, features] and [pool, labels]."""
        self._mean = features.mean(axis=0, dtype=np.float64)
        pool = features - self._mean
        variances, axes = np.linalg.eigh(pool.T @ pool / len(pool))
        stretch = (1 + variances.clip(0) / max(variances.mean(), 1e-12)) ** _EMPHASIS
        self._basis = axes * stretch / np.sqrt(max(variances @ stretch**2, 1e-12))
        self._scores = scores
        self._unit = standard_deviation(scores) * np.sqrt(scores.shape[1])

    def fit(self, features: Floats, scores: Floats, targets: Floats, labeled: int) -> HeadFit:
        """Learn [rows, labels] of zeros and ones, of which the first `labeled` are the user's.

        With labelled rows alone, the head trusts the zero-shot scores as far as those rows agree.
        Rows of the pool were labelled with the scores' help, and take their place.
        """
        labels = targets.shape[1]
        x = (features - self._mean) @ self._basis
        prior = centred(scores, self._scores) / self._unit
        counts = np.ones((len(x), 1))
        if labeled == len(x):  # A few chosen examples say nothing of the class prior.
            wanted = targets - targets.sum() / max(targets.size, 1)
        else:
            counts[:labeled] = _LABELED_WEIGHT
            wanted = targets - (counts * targets).sum(axis=0) / counts.sum()
        root = np.sqrt(counts)
        ridge, trust = Ridge(root * x), 0.0
        if labeled == len(x):
            unexplained = ridge.residuals(prior) * 4 * labels * _ZERO_SHOT_DEVIATION**2
            gain, cost = (float(np.vdot(unexplained, each)) for each in (wanted, prior))
            trust = max(0, (_ZERO_SHOT_MEAN + gain) / (1 + cost))
        rest = root * (wanted - trust * prior)
        weights = ridge.weights(rest)
        # The head is centred on the pool. Whether to trust the pool's mean is the combiner's
        # choice, so an offset centres it on the examples, or restores the scores' own mean.
        mean = self._scores.mean(axis=0, dtype=np.float64)
        offset = trust * mean / self._unit
        if (seen := targets.sum(axis=0)).any():
            means = (targets.T @ (x @ weights + trust * prior))[seen > 0] / seen[seen > 0, None]
            offset = -means.mean(axis=0)
        on_scores = trust * (np.eye(labels) - 1 / labels) / self._unit
        on_features = self._basis @ weights
        bias = offset - self._mean @ on_features - mean @ on_scores
        leave_one_out = ridge.leave_one_out(rest) / root + trust * prior + offset
        return HeadFit(on_features, on_scores, bias, leave_one_out)
