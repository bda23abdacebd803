"""iPET's pseudo-labelling: one generation labels texts of the pool for the next, or stops."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from pet.arrays import answered, softmax
from pet.config.params import Params
from pet.data.splits import Splits
from pet.ensemble import ipet
from pet.ensemble.combiner import Combiner
from pet.ensemble.outputs import MemberOutput
from pet.runtime.hashing import derive_seed

Key = tuple[str, int]
"""A member's group and repetition."""


class SelfTraining(BaseModel):
    """What one generation hands on to the next, besides its logits."""

    first: Combiner | None = None
    """Generation 0's combiner, once that generation has taught."""
    effective_size: float = 0
    """The number of correct labels that this generation's pseudo-labels were worth."""
    stopped: str | None = None
    """Why this generation was not trained, if iPET stopped here."""


class PseudoLabeler:
    """Labels enough of the pool for each member of a generation to train on `size` texts."""

    def __init__(
        self,
        generation: int,
        size: int,
        teachers: Sequence[MemberOutput],
        before: SelfTraining,
        splits: Splits,
        params: Params,
    ) -> None:
        self._generation = generation
        self._count = size - len(splits.labeled)
        self._teachers = {(output.group, output.repetition): output for output in teachers}
        self._before = before
        self._splits = splits
        self._params = params
        whole = Combiner.fit(teachers, splits, params.merge, before.first)
        self._first = before.first or whole
        self._combiners = {tuple(self._teachers): whole}

    def outlook(self) -> SelfTraining:
        """Judge, before any training, whether the whole ensemble has enough more to teach.

        The one rule ends the loop both when the pool runs out and when the teachers are too often
        wrong. Where they cannot estimate their accuracy, every pseudo-label counts in full.
        """
        splits, teachers = self._splits, list(self._teachers.values())
        combiner, labeled = self._combiners[tuple(self._teachers)], len(splits.labeled)
        chosen = self._label(tuple(self._teachers), np.random.default_rng(self._params.seed))
        worth = float(len(chosen))
        if combiner.accuracy:
            logits = combiner.calibrated(teachers, splits).logits(teachers, "pool", splits)
            answers = [labels[0] for labels in chosen.values()]
            worth = ipet.effective_size(softmax(logits)[list(chosen), answers])
        before, after = labeled + self._before.effective_size, labeled + worth
        reason = None
        if self._params.merge.fallback and after <= ipet.MIN_GAIN * before:
            reason = (
                f"Another generation would learn too little. Its {labeled + len(chosen):,} texts "
                f"would be worth about {after:,.0f} correct labels, and the last had {before:,.0f}."
            )
        return SelfTraining(first=self._first, effective_size=worth, stopped=reason)

    def __call__(self, member: Key) -> dict[int, list[int]]:
        """Return the columns of the labels for each row of the pool that this member learns."""
        seed = derive_seed(self._params.seed, "teachers", self._generation, *member)
        rng, share = np.random.default_rng(seed), self._params.ipet.teacher_share
        return self._label(tuple(ipet.draw_teachers(list(self._teachers), member, share, rng)), rng)

    def _label(self, keys: tuple[Key, ...], rng: np.random.Generator) -> dict[int, list[int]]:
        settings, splits, space = self._params.ipet, self._splits, self._splits.space
        teachers = [self._teachers[key] for key in keys]
        if keys not in self._combiners:
            self._combiners[keys] = Combiner.fit(teachers, splits, self._params.merge, self._first)
        combiner = self._combiners[keys]
        logits = combiner.logits(teachers, "pool", splits)
        rows = np.flatnonzero(answered(logits)).tolist()
        probabilities = softmax(logits[rows])
        if not space.has_classes:  # A place in a list is no class, so there are no quotas.
            best = probabilities.max(axis=1, keepdims=True)
            drawn = ipet.select(best, np.array([self._count]), rng)
            return {rows[row]: [int(probabilities[row].argmax())] for row in drawn}
        counts = splits.targets.sum(axis=0).astype(int)
        if combiner.offsets:  # These make the answers follow the estimated class prior.
            counts = np.bincount(probabilities.argmax(axis=1), minlength=len(counts))
        caps = np.ceil(probabilities.sum(axis=0)).astype(int) if settings.cap_quotas else None
        wanted = ipet.quotas(self._count, counts, caps)
        if settings.selection == "surest":
            drawn = ipet.surest(probabilities, wanted)
        else:
            first = self._generation == 1 and not splits.labeled
            drawn = ipet.select(probabilities, wanted, rng, ipet.SHORTLIST if first else None)
        if space.exclusive:
            return {rows[row]: [label] for row, label in drawn.items()}
        applies = space.decide(space.probabilities(logits[rows]), combiner.threshold)
        return {
            rows[row]: sorted({label, *np.flatnonzero(applies[row]).tolist()})
            for row, label in drawn.items()
        }
