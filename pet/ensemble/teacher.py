"""The teacher: the generation that the student learns from, with calibrated probabilities."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from pet.arrays import standard_deviation
from pet.config.params import Merge
from pet.data.splits import Splits
from pet.ensemble import calibration
from pet.ensemble.combiner import Combiner, labels_per_text
from pet.ensemble.evidence import degraded, mostly_wrong
from pet.ensemble.outputs import MemberOutput

Generations = Sequence[Sequence[MemberOutput]]
_GROWN = 1.05


def examples_of(outputs: Sequence[MemberOutput]) -> int:
    """Return the number of texts that a generation trained on."""
    return max(output.examples for output in outputs)


def _best_generation(generations: Generations, combiners: list[Combiner], splits: Splits) -> int:
    """Return the last generation before one that is worse than its teachers, or did not grow.

    Learning the same texts again only entrenches their mistakes. So does learning from teachers
    who are mostly wrong, or from the surest texts of a scale, which are not its middle ones.
    """
    out_of_fold = combiners[0].logits(generations[0], "out_of_fold", splits)
    if combiners[0].projection or mostly_wrong(out_of_fold, splits.targets):
        return 0
    for number in range(1, len(generations)):
        combiner, outputs, teachers = (
            combiners[number],
            generations[number],
            generations[number - 1],
        )
        pool, labeled = (combiner.logits(outputs, role, splits) for role in ("pool", "labeled"))
        before = combiners[number - 1].logits(teachers, "pool", splits)
        if (
            examples_of(outputs) < _GROWN * examples_of(teachers)
            or combiner.projection
            or degraded(pool, labeled, before, out_of_fold, splits.targets)
        ):
            return number - 1
    return len(generations) - 1


class Teacher(BaseModel):
    """Each generation's combiner, and the one generation that is calibrated and teaches."""

    combiners: list[Combiner]
    generation: int
    calibrated: Combiner

    @classmethod
    def fit(
        cls, generations: Generations, splits: Splits, settings: Merge, calibrate: bool
    ) -> Self:
        """Fit a combiner to each generation, choose one, and apply temperature scaling to it."""
        combiners = [Combiner.fit(outputs, splits, settings) for outputs in generations]
        number = len(generations) - 1
        if settings.fallback:
            number = _best_generation(generations, combiners, splits)
        combiner, outputs, targets = combiners[number], generations[number], splits.targets
        pool = combiner.logits(outputs, "pool", splits)
        first, out_of_fold = (
            combiners[0].logits(generations[0], role, splits) for role in ("pool", "out_of_fold")
        )
        factor, shift = 1.0, 0.0
        if not splits.space.exclusive:
            slope = calibration.slope_for(out_of_fold / standard_deviation(first), targets)
            factor = slope / standard_deviation(pool)
            shift = calibration.shift_for(factor * pool, labels_per_text(targets))
        elif calibrate and any(output.has_class_bias for output in outputs):
            accuracy = calibration.expected_accuracy(
                first, out_of_fold, targets, pool.argmax(axis=1)
            )
            factor = calibration.inverse_temperature_for(pool, accuracy)
        calibrated = combiner.calibrated(factor, shift, outputs, splits)
        return cls(combiners=combiners, generation=number, calibrated=calibrated)
