"""A linear head on fixed features that starts from a model's zero-shot scores.

The head is the posterior mean of a Gaussian process with a linear kernel, which is ridge
regression. Its prior mean is a multiple of the zero-shot scores, and the examples decide that
multiple. Everything has a closed form, including the leave-one-out scores.
"""

from dataclasses import dataclass

import numpy as np

from pet.arrays import TINY, Floats, Standardizer, standardized

PENALTY = 1.5
"""The ridge penalty, for features whose mean squared norm is 1. Anything from 1 to 2 does as well,
and choosing it by marginal likelihood did no better."""
TRUST, TRUST_PRECISION = 0.3, 4.0
"""The Gaussian prior of the factor on the zero-shot scores. It is worth about ten examples."""
PSEUDO_LABEL_WEIGHT = 0.25
"""A pseudo-labelled row counts as this much of a labelled one, since its label may be wrong."""


def ridge(design: Floats, targets: Floats, penalty: float, rows: int = 0) -> Floats:
    """Regress [rows, outputs] on [rows, features] with no intercept, and return the weights.

    Further columns say how the weights move with the target of each of the first `rows` rows.
    """
    dual = len(design) < design.shape[1]  # The smaller system is solved.
    gram = design @ design.T if dual else design.T @ design
    gram[np.diag_indices_from(gram)] += penalty
    if not dual:
        return np.linalg.solve(gram, np.hstack([design.T @ targets, design[:rows].T]))
    solved = np.linalg.solve(gram, np.hstack([targets, np.eye(len(gram), rows)]))
    weights: Floats = design.T @ solved
    return weights


@dataclass(frozen=True)
class HeadFit:
    """A fitted head, which is an affine map of a row's inputs."""

    weight: Floats
    """[features + labels, labels]"""
    bias: Floats
    leave_one_out: Floats
    """[labelled, labels]: each labelled row's logits from a fit to all the other rows."""

    def logits(self, inputs: Floats) -> Floats:
        """Map [rows, features + labels] to [rows, labels]."""
        logits: Floats = inputs @ self.weight + self.bias
        return logits

    def out_of_fold(self, pool: Floats) -> Floats:
        """Return the leave-one-out logits, standardized by the logits of the pool's inputs."""
        return standardized(self.leave_one_out, self.logits(pool))


class LinearHead:
    """Fits heads whose inputs are standardized on one pool.

    A row's inputs are its features followed by its zero-shot scores. Either may be constant.
    """

    def __init__(self, pool: Floats, labels: int) -> None:
        features, scores = np.hsplit(pool, [-labels])
        standardizer = Standardizer.of(scores)
        self._score_mean = standardizer.mean
        self._score_map = (np.eye(labels) - 1 / labels) / standardizer.deviation / np.sqrt(labels)
        self._feature_mean = features.sum(axis=0, dtype=float) / max(len(features), 1)
        parts = np.array_split(features, 1 + len(features) // 1000)  # To keep the copies small.
        squares = np.sum([np.square(x - self._feature_mean).sum(axis=0) for x in parts], axis=0)
        variances = squares / max(len(features), 1)
        # A few dimensions of a language model dwarf the rest, so each is scaled by its deviation.
        # Adding the mean variance keeps rare words and dead dimensions from being magnified.
        damped = variances + variances.mean() + TINY
        self._feature_scale = 1 / np.sqrt(damped * max(np.sum(variances / damped), 1 / 2))

    def fit(self, inputs: Floats, targets: Floats, labeled: int) -> HeadFit:
        """Learn [rows, labels] targets of 0 and 1. The rows after `labeled` are pseudo-labelled.

        The regression has a free intercept, which the logits leave out, because the labels' counts
        are evidence for the combiner to weigh.
        """
        features, scores = np.hsplit(inputs, [-targets.shape[1]])
        x = (features - self._feature_mean) * self._feature_scale
        z = (scores - self._score_mean) @ self._score_map
        weights = np.where(np.arange(len(x)) < labeled, 1, PSEUDO_LABEL_WEIGHT)
        portions, roots = weights / weights.sum(), np.sqrt(weights)[:, None]
        design, z_wanted, y_wanted = (roots * (each - portions @ each) for each in (x, z, targets))

        # Regress the targets and the zero-shot scores on the features. The trust in those scores
        # is then a regression of one residual on the other (the Frisch-Waugh theorem).
        solved = ridge(design, np.hstack([y_wanted, z_wanted]), PENALTY, labeled)
        y_slopes, z_slopes, own = np.hsplit(solved, [targets.shape[1], 2 * targets.shape[1]])
        y_residuals, z_residuals = y_wanted - design @ y_slopes, z_wanted - design @ z_slopes
        gain = np.vdot(z_wanted, y_residuals) + PENALTY * TRUST_PRECISION * TRUST
        cost = np.vdot(z_wanted, z_residuals) + PENALTY * TRUST_PRECISION
        trust = max(gain / cost, 0)
        feature_weight = self._feature_scale[:, None] * (y_slopes - trust * z_slopes)
        weight = np.concatenate([feature_weight, trust * self._score_map])
        bias = -np.concatenate([self._feature_mean, self._score_mean]) @ weight

        # Leaving a row out is a rank-one update of both regressions, and so of the trust.
        x, z, y_residuals, z_residuals = (a[:labeled] for a in (x, z, y_residuals, z_residuals))
        slack = np.maximum(1 - portions[:labeled, None] - _row_dots(design[:labeled], own.T), TINY)
        influence = _row_dots(x, own.T) / slack
        gains = gain - _row_dots(z_residuals, y_residuals) / slack
        costs = cost - _row_dots(z_residuals, z_residuals) / slack
        y_out_of_fold = x @ y_slopes - influence * y_residuals
        z_out_of_fold = x @ z_slopes - influence * z_residuals
        out_of_fold = y_out_of_fold + np.maximum(gains / costs, 0) * (z - z_out_of_fold)
        return HeadFit(weight, bias, out_of_fold)


def _row_dots(first: Floats, second: Floats) -> Floats:
    """Return each pair of rows' dot product, as [rows, 1]."""
    dots: Floats = (first * second).sum(axis=1, keepdims=True)
    return dots
