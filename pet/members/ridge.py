"""A linear head on fixed features, fitted in closed form, with exact held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pet.arrays import Floats, centred, spread
from pet.data.example import Example

_PENALTY = 1.0
_EMPHASIS = 0.25
"""Directions in which the pool varies most are stretched by this power of their variance."""
_GOLD_COUNT = 4  # A gold row counts as this many that teachers labelled.
_NAMES_PRIOR, _NAMES_DOUBT = 0.15, 0.1  # The mean and deviation of the names' weight in a score.


def indicators(chosen: Sequence[Sequence[int]], labels: int) -> Floats:
    """[rows, labels]: 1 at each row's labels."""
    targets = np.zeros((len(chosen), labels))
    for row, own in zip(targets, chosen, strict=True):
        row[list(own)] = 1
    return targets


def targets_of(rows: Sequence[Example], labels: list[str]) -> Floats:
    place = {label: index for index, label in enumerate(labels)}
    return indicators([[place[label] for label in row.own_labels] for row in rows], len(labels))


class Ridge:
    """Regression without an intercept on [rows, features]."""

    def __init__(self, x: Floats, penalty: float = _PENALTY) -> None:
        self._x, (rows, size) = x, x.shape
        if rows < size:
            self._solver = np.linalg.solve(x @ x.T + penalty * np.eye(rows), x).T
        else:
            self._solver = np.linalg.solve(x.T @ x + penalty * np.eye(size), x.T)

    def weights(self, targets: Floats) -> Floats:
        return self._solver @ targets

    def residuals(self, targets: Floats) -> Floats:
        return targets - self._x @ self.weights(targets)

    def leave_one_out(self, targets: Floats) -> Floats:
        """What each row would get from a fit to all the others."""
        leverage: Floats = np.einsum("ij,ji->i", self._x, self._solver)
        return targets - self.residuals(targets) / (1 - leverage[:, None])


@dataclass(frozen=True)
class Fit:
    scores: dict[str, Floats]
    held_out: Floats
    """For each training row, its scores from a fit that did not see it."""

    def standardised_held_out(self) -> Floats:
        pool = self.scores["pool"]
        return centred(self.held_out, pool) / spread(pool)


class LinearHead:
    """Scores some sets of rows, from their features and from how well each label's name fits them.

    Both are standardised on the set `pool`, which is how unlabelled texts shape even the first fit.
    """

    def __init__(self, features: dict[str, Floats], names: dict[str, Floats]) -> None:
        pool = features["pool"].astype(np.float64)
        mean = pool.mean(axis=0)
        variances, axes = np.linalg.eigh((pool - mean).T @ (pool - mean) / len(pool))
        stretch = (1 + variances.clip(0) / max(variances.mean(), 1e-12)) ** _EMPHASIS
        basis = axes * stretch / np.sqrt(max(variances @ stretch**2, 1e-12))
        self._x = {role: (each - mean) @ basis for role, each in features.items()}
        self._labels, unit = names["pool"].shape[1], spread(names["pool"])
        self._names = {
            role: centred(each, names["pool"]) / (unit * np.sqrt(self._labels))
            for role, each in names.items()
        }

    def fit(self, rows: dict[str, list[int]], targets: Floats) -> Fit:
        """Learn [rows, labels] of zeros and ones for these rows of each set, in that order.

        With `gold` rows alone, the head starts from the names, and trusts them as far as those
        rows agree. Rows of the pool were labelled with the names' help, and take their place.
        """
        named = not rows.get("pool")
        x, names = (
            np.concatenate([each[role][chosen] for role, chosen in rows.items()])
            for each in (self._x, self._names)
        )
        counts = np.ones((len(x), 1))
        if named:  # A few chosen examples say nothing of the labels' shares.
            wanted = targets - targets.sum() / max(targets.size, 1)
        else:
            counts[: len(rows["gold"])] = _GOLD_COUNT
            wanted = targets - (counts * targets).sum(axis=0) / counts.sum()
        root = np.sqrt(counts)
        ridge, trust = Ridge(root * x), 0.0
        if named:
            unexplained = ridge.residuals(names) * 4 * self._labels * _NAMES_DOUBT**2
            gain, cost = (float(np.vdot(unexplained, each)) for each in (wanted, names))
            trust = max(0, (_NAMES_PRIOR + gain) / (1 + cost))
        rest = root * (wanted - trust * names)
        weights = ridge.weights(rest)
        scores = {role: x @ weights + trust * self._names[role] for role, x in self._x.items()}
        return Fit(scores, ridge.leave_one_out(rest) / root + trust * names)
