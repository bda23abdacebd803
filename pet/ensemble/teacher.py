"""The teacher: the last generation with calibrated probabilities, which the student learns."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel

from pet.config.params import Merge
from pet.data.splits import Splits
from pet.ensemble.combiner import Combiner
from pet.ensemble.outputs import MemberOutput

Generations = Sequence[Sequence[MemberOutput]]


def examples_of(outputs: Sequence[MemberOutput]) -> int:
    """Return the number of texts that a generation trained on."""
    return max(output.examples for output in outputs)


class Teacher(BaseModel):
    """Each generation's combiner, and that of the last generation once it is calibrated."""

    combiners: list[Combiner]
    calibrated: Combiner

    @property
    def generation(self) -> int:
        """The number of the last generation."""
        return len(self.combiners) - 1

    @classmethod
    def fit(
        cls, generations: Generations, splits: Splits, settings: Merge, calibrate: bool
    ) -> Self:
        """Fit a combiner to each generation, and calibrate the last one."""
        first = Combiner.fit(generations[0], splits, settings)
        combiners = [first, *(Combiner.fit(x, splits, settings, first) for x in generations[1:])]
        last = combiners[-1]
        if calibrate or not splits.space.exclusive:
            last = last.calibrated(generations[-1], splits)
        return cls(combiners=combiners, calibrated=last)
