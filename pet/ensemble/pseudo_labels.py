"""iPET's pseudo-labelling: one generation labels texts of the pool for the next."""

from collections.abc import Sequence

import numpy as np

from pet.arrays import answered, softmax
from pet.config.params import Params
from pet.data.splits import Splits
from pet.ensemble.combiner import Combiner
from pet.ensemble.ipet import SHORTLIST, draw_teachers, quotas, select, surest
from pet.ensemble.outputs import MemberOutput
from pet.runtime.hashing import derive_seed

Key = tuple[str, int]
"""A member's group and repetition."""


class PseudoLabeler:
    """Labels enough of the pool for each member of a generation to train on `size` texts."""

    def __init__(
        self,
        generation: int,
        size: int,
        teachers: Sequence[MemberOutput],
        splits: Splits,
        params: Params,
    ) -> None:
        self._generation = generation
        self._count = size - len(splits.labeled)
        self._teachers = {(output.group, output.repetition): output for output in teachers}
        self._splits = splits
        self._params = params
        self._combiners: dict[tuple[Key, ...], Combiner] = {}

    def __call__(self, member: Key) -> dict[int, list[int]]:
        """Return the columns of the labels for each row of the pool that this member learns."""
        settings, splits, space = self._params.ipet, self._splits, self._splits.space
        seed = derive_seed(self._params.seed, "teachers", self._generation, *member)
        rng = np.random.default_rng(seed)
        keys = tuple(draw_teachers(list(self._teachers), member, settings.teacher_share, rng))
        teachers = [self._teachers[key] for key in keys]
        if keys not in self._combiners:
            self._combiners[keys] = Combiner.fit(teachers, splits, self._params.merge)
        combiner = self._combiners[keys]
        logits = combiner.logits(teachers, "pool", splits)
        rows = np.flatnonzero(answered(logits)).tolist()
        probabilities = softmax(logits[rows])
        if not space.has_classes:  # A place in a list is no class, so there are no quotas.
            drawn = select(probabilities.max(axis=1, keepdims=True), np.array([self._count]), rng)
            return {rows[row]: [int(probabilities[row].argmax())] for row in drawn}
        caps = np.ceil(probabilities.sum(axis=0)).astype(int) if settings.cap_quotas else None
        counts = splits.targets.sum(axis=0).astype(int)
        if combiner.bias:  # Removing it made the answers follow the estimated class prior.
            counts = np.bincount(probabilities.argmax(axis=1), minlength=len(counts))
        wanted = quotas(self._count, counts, caps)
        if settings.selection == "surest":
            drawn = surest(probabilities, wanted)
        else:
            first = self._generation == 1 and not splits.labeled
            drawn = select(probabilities, wanted, rng, SHORTLIST if first else None)
        if space.exclusive:
            return {rows[row]: [label] for row, label in drawn.items()}
        applies = space.decide(space.probabilities(logits[rows]), combiner.threshold)
        return {
            rows[row]: sorted({label, *np.flatnonzero(applies[row]).tolist()})
            for row, label in drawn.items()
        }
