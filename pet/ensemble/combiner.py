"""The `Combiner`, which is fitted to members' outputs once and then merges any rows' logits."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from pet.arrays import MIN_ROWS_PER_LABEL, Floats, Standardizer, standard_deviation
from pet.config.params import Merge
from pet.data.splits import Splits
from pet.ensemble.calibration import inverse_temperature_for, shift_for, slope_for, threshold_for
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.stacking import ensemble_weights

_DEVIATION = 2.0
"""The standard deviation of logits merged by evidence, where the members' own units are lost."""
_PSEUDO_COUNT = 8  # Added to each label's examples in a multi-label task, to even out their counts.


def _weighted_sum(coefficients: Sequence[float], tables: Sequence[Floats]) -> Floats:
    return np.tensordot(coefficients, tables, 1)


def _weights(
    outputs: Sequence[MemberOutput], targets: Floats, reduction: str
) -> tuple[list[float], list[float]]:
    """Return the ensemble weights, and the coefficients on the logits that give those weights."""
    if reduction == "evidence" and any(output.has_class_bias for output in outputs):
        pools = [output.logits["pool"] for output in outputs]
        weights = ensemble_weights(outputs, targets)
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


def _language_bias(pool: Floats, languages: Sequence[str]) -> dict[str, list[float]]:
    """Return how far each language's mean logits lie from those of the whole pool.

    Each language may have its own label words, and a model has its own habits in each.
    """
    spoken = np.array(languages, str)
    parts = {language: pool[spoken == language] for language in sorted(set(languages) - {""})}
    return {
        language: (own.mean(axis=0) - pool.mean(axis=0)).tolist()
        for language, own in parts.items()
        if len(own) >= MIN_ROWS_PER_LABEL * pool.shape[1]
    }


class Combiner(BaseModel):
    """An affine map from the members' logits to the ensemble's. It is stored as JSON.

    `merge.reduction` says how the members are weighed: equally (`mean`), by their zero-shot
    accuracy (`wmean`, as in PET), or by stacking (`evidence`).
    """

    model_config = ConfigDict(frozen=True)

    weights: list[float]
    """Each member's say in the result. They sum to 1."""
    coefficients: list[float]
    """The factor on each member's logits that gives it that say."""
    bias: dict[str, list[float]] = {}
    """What is subtracted from the sum for a row in each language."""
    mixing: list[list[float]] | None = None
    """[labels, labels], by which the sum is then multiplied."""
    offsets: list[float] | None = None
    """What is then added, so that the answers follow the class prior."""
    inverse_temperature: float = 1
    shift: float = 0
    threshold: float = 0
    """In a multi-label task, the probability from which a label applies."""
    class_prior: list[float] | None = None
    """Each label's estimated share of the pool."""
    accuracy: float | None = None
    """The share of the pool that it expects to get right."""
    random_sample: float | None = None
    """The probability that the labelled rows are a random sample of the texts."""

    @classmethod
    def fit(
        cls,
        outputs: Sequence[MemberOutput],
        splits: Splits,
        settings: Merge,
        first: "Combiner | None" = None,
    ) -> Self:
        """Fit it to the members' outputs on the labelled rows and the pool.

        Self-trained members are sure of the texts that they learnt, right or wrong. So a later
        generation keeps the class prior and the accuracy of generation 0's combiner, `first`.
        """
        # Only fitting needs SciPy, which is slow to import.
        from pet.ensemble.class_prior import fit_class_prior, sinkhorn_offsets

        weights, coefficients = _weights(outputs, splits.targets, settings.reduction)
        combiner = cls(weights=weights, coefficients=coefficients)
        if not any(output.has_class_bias for output in outputs):
            return combiner._rescaled(1, 0, outputs, splits)
        if settings.debias:
            bias = _language_bias(
                combiner.logits(outputs, "pool", splits), splits.languages("pool")
            )
            combiner = combiner.model_copy(update={"bias": bias})
        pool, out_of_fold = (combiner.logits(outputs, x, splits) for x in ("pool", "out_of_fold"))
        known = first.class_prior if first else splits.shares
        learnt: dict[str, object] = {}
        if splits.space.exclusive:
            shares = None if known is None else np.array(known)
            fit = fit_class_prior(
                pool, out_of_fold, splits.targets, splits.sampling, shares, splits.origins
            )
            learnt = {"accuracy": first.accuracy if first else fit.accuracy}
            if settings.debias:
                learnt |= {"mixing": fit.mixing.tolist(), "offsets": fit.offsets.tolist()}
                learnt |= {"class_prior": fit.class_prior.tolist()}
                learnt |= {"random_sample": fit.random_sample}
        elif settings.debias and len(pool) >= MIN_ROWS_PER_LABEL * pool.shape[1]:
            # With several labels a text, each is the best one as often as the examples have it.
            counts, mean = splits.targets.sum(axis=0) + _PSEUDO_COUNT, Standardizer.of(pool).mean
            offsets = sinkhorn_offsets(pool - mean, counts / counts.sum()) - mean
            learnt = {"offsets": (offsets - offsets.mean()).tolist()}
        return combiner.model_copy(update=learnt)._rescaled(1, 0, outputs, splits)

    def calibrated(self, outputs: Sequence[MemberOutput], splits: Splits) -> Self:
        """Return it with temperature scaling, so that its mean confidence is its `accuracy`.

        With several labels a text, the out-of-fold logits set the scale, and a shift gives the
        pool's texts as many labels as the examples have.
        """
        pool = self.logits(outputs, "pool", splits)
        if splits.space.exclusive:
            factor = inverse_temperature_for(pool, self.accuracy) if self.accuracy else 1
            return self._rescaled(factor, 0, outputs, splits)
        unit, out_of_fold = standard_deviation(pool), self.logits(outputs, "out_of_fold", splits)
        factor = slope_for(out_of_fold / unit, splits.targets) / unit
        shift = shift_for(factor * pool, labels_per_text(splits.targets))
        return self._rescaled(factor, shift, outputs, splits)

    def _rescaled(
        self, factor: float, shift: float, outputs: Sequence[MemberOutput], splits: Splits
    ) -> Self:
        combiner = self.model_copy(update={"inverse_temperature": factor, "shift": shift})
        if splits.space.exclusive:
            return combiner
        pool = combiner.logits(outputs, "pool", splits)
        threshold = threshold_for(pool, labels_per_text(splits.targets))
        return combiner.model_copy(update={"threshold": threshold})

    def transform(self, tables: Sequence[Floats], languages: Sequence[str]) -> Floats:
        """Merge each member's [rows, labels] logits. A language that was not seen has no bias."""
        logits = _weighted_sum(self.coefficients, tables)
        for language, bias in self.bias.items():
            logits[np.array(languages, str) == language] -= bias
        if self.mixing:
            logits = logits @ self.mixing
        merged: Floats = self.inverse_temperature * (logits + np.array(self.offsets or 0))
        return merged + self.shift

    def logits(self, outputs: Sequence[MemberOutput], role: str, splits: Splits) -> Floats:
        """Merge the members' stored logits for `labeled`, `pool`, `monitor` or `out_of_fold`."""
        rows = {"pool": splits.pool, "monitor": splits.monitor}.get(role, splits.labeled)
        return self.transform([x.table(role) for x in outputs], [row.language for row in rows])
