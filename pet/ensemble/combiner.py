"""The `Combiner`, which is fitted to members' outputs once and then merges any rows' logits."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from pet.arrays import Floats, standard_deviation
from pet.config.params import Merge
from pet.data.splits import Splits
from pet.ensemble.bias import estimate_bias
from pet.ensemble.calibration import threshold_for
from pet.ensemble.evidence import log_likelihood_gain, scale_of, weigh
from pet.ensemble.outputs import MemberOutput

_DEVIATION = 2.0
"""The standard deviation of logits merged by evidence, where the members' own units are lost."""


def _weighted_sum(coefficients: Sequence[float], tables: Sequence[Floats]) -> Floats:
    return np.tensordot(coefficients, tables, 1)


def _weights(
    outputs: Sequence[MemberOutput], targets: Floats, reduction: str
) -> tuple[list[float], list[float]]:
    """Return the ensemble weights, and the coefficients on the logits that give those weights."""
    if reduction == "evidence" and any(output.has_class_bias for output in outputs):
        pools = [output.logits["pool"] for output in outputs]
        gains = [log_likelihood_gain(output.out_of_fold, targets) for output in outputs]
        weights = weigh(pools, gains, len(targets))
        coefficients = weights / [standard_deviation(pool) for pool in pools]
        coefficients *= _DEVIATION / standard_deviation(_weighted_sum([*coefficients], pools))
        return weights.tolist(), coefficients.tolist()
    accuracies = [output.zero_shot_accuracy for output in outputs]
    if reduction == "mean" or not any(accuracies):
        accuracies = [1.0] * len(outputs)
    mean = [accuracy / sum(accuracies) for accuracy in accuracies]
    return mean, mean


def labels_per_text(targets: Floats) -> float:
    """Return the labelled rows' mean number of labels, or 1 if they have none."""
    return float(targets.sum() / len(targets)) if targets.any() else 1.0


class Combiner(BaseModel):
    """An affine map from the members' logits to the ensemble's. It is stored as JSON.

    `merge.reduction` says how the members are weighed: equally (`mean`), by their zero-shot
    accuracy (`wmean`, as in PET), or by their out-of-fold log-likelihood and agreement.
    """

    model_config = ConfigDict(frozen=True)

    weights: list[float]
    """Each member's say in the result. They sum to 1."""
    coefficients: list[float]
    """The factor on each member's logits that gives it that say."""
    projection: list[list[float]] | None = None
    """[labels, labels], if the labels lie on one scale."""
    bias: dict[str, list[float]] = {}
    """By language, what is subtracted so that the labels follow the estimated class prior."""
    inverse_temperature: float = 1
    shift: float = 0
    threshold: float = 0
    """In a multi-label task, the probability from which a label applies."""

    @classmethod
    def fit(cls, outputs: Sequence[MemberOutput], splits: Splits, settings: Merge) -> Self:
        """Fit the weights and the bias to the members' outputs on the labelled rows and pool."""
        targets, exclusive = splits.targets, splits.space.exclusive
        has_bias = any(output.has_class_bias for output in outputs)
        weights, coefficients = _weights(outputs, targets, settings.reduction)
        pool, out_of_fold = (
            _weighted_sum(coefficients, [output.table(role) for output in outputs])
            for role in ("pool", "out_of_fold")
        )
        projection = None
        if settings.scale and has_bias and exclusive:
            projection = scale_of(pool, out_of_fold, targets)
        if projection is not None:
            projection *= standard_deviation(pool) / standard_deviation(pool @ projection)
            pool, out_of_fold = pool @ projection, out_of_fold @ projection
        bias = {}
        if settings.debias and has_bias:
            # Each language has its own label words, or its own model's habits.
            in_pool, in_labeled = (np.array(splits.languages(x), str) for x in ("pool", "labeled"))
            for language in sorted({*in_pool.tolist(), *in_labeled.tolist()}):
                known = in_labeled == language
                clustered = exclusive and projection is None
                offsets = estimate_bias(
                    pool[in_pool == language], out_of_fold[known], targets[known], clustered
                )
                bias[language] = offsets.tolist()
        combiner = cls(
            weights=weights,
            coefficients=coefficients,
            projection=None if projection is None else projection.tolist(),
            bias=bias,
        )
        return combiner.calibrated(1, 0, outputs, splits)

    def calibrated(
        self, factor: float, shift: float, outputs: Sequence[MemberOutput], splits: Splits
    ) -> Self:
        """Return it with this inverse temperature and shift, and the threshold that suits them."""
        combiner = self.model_copy(update={"inverse_temperature": factor, "shift": shift})
        if splits.space.exclusive:
            return combiner
        pool = combiner.logits(outputs, "pool", splits)
        threshold = threshold_for(pool, labels_per_text(splits.targets))
        return combiner.model_copy(update={"threshold": threshold})

    def transform(self, tables: Sequence[Floats], languages: Sequence[str]) -> Floats:
        """Merge each member's [rows, labels] logits. A language that was not seen has no bias."""
        logits = _weighted_sum(self.coefficients, tables)
        if self.projection:
            logits = logits @ self.projection
        for language, offsets in self.bias.items():
            logits[np.array(languages, str) == language] -= offsets
        return self.inverse_temperature * logits + self.shift

    def logits(self, outputs: Sequence[MemberOutput], role: str, splits: Splits) -> Floats:
        """Merge the members' stored logits for `labeled`, `pool`, `monitor` or `out_of_fold`."""
        rows = {"pool": splits.pool, "monitor": splits.monitor}.get(role, splits.labeled)
        return self.transform([x.table(role) for x in outputs], [row.language for row in rows])
