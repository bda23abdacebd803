"""Members' logits as one table."""

from dataclasses import replace

import numpy as np

from pet.arrays import Floats, Logits, spread
from pet.config.params import Merge
from pet.ensemble import combiner as ensemble
from pet.ensemble.bias import estimate_bias, without
from pet.ensemble.calibration import cut_for
from pet.ensemble.evidence import evidence, scale_of, weigh
from pet.members.base import Member

SHARPNESS = 2.0
"""The spread of logits that were merged by evidence, as their members' own units are lost."""


class Ensemble:
    """Members' merged logits, less the bias that they show on the pool."""

    def __init__(self, members: list[Member], settings: Merge, scale: bool = True) -> None:
        self._members, first = members, members[0]
        self.targets = targets = first.targets.values
        self.examples = max(member.examples for member in members)
        self.classes = any(member.biased for member in members)
        """Whether a column means the same in every row, and is more than a vote."""
        self.parts, self.shares = self._weigh(settings)
        """Each member's say in the result, and the factor on its logits that gives it that say."""
        pool, monitor, gold = (self._sum(role) for role in ("pool", "monitor", "gold"))
        held_out = sum(
            share * member.unseen() for member, share in zip(members, self.shares, strict=True)
        ) + np.zeros_like(gold)
        single = first.targets.cut is None
        line = None
        if scale and settings.scale and self.classes and single:
            line = scale_of(pool, held_out, targets)
        self.on_a_scale = line is not None
        if line is not None:
            line = line * spread(pool) / spread(pool @ line)
            pool, monitor, gold, held_out = (x @ line for x in (pool, monitor, gold, held_out))
        spoken = {role: first.spoken(role) for role in ("pool", "monitor", "gold")}
        self.bias: dict[str, Floats] = {}
        if settings.debias and self.classes:
            # Each language has its own label words, or its own model's habits.
            for language in sorted({*spoken["pool"], *spoken["gold"]}):
                ours, known = (np.array(spoken[role], str) == language for role in ("pool", "gold"))
                self.bias[language] = estimate_bias(
                    pool[ours], held_out[known], targets[known], single and not self.on_a_scale
                )
        pool = without(pool, spoken["pool"], self.bias)
        cut = None if single else cut_for(pool, self.labels_a_text)
        self.pool: Logits = replace(first.pool, values=pool, cut=cut)
        self.monitor: Logits = replace(
            first.monitor, values=without(monitor, spoken["monitor"], self.bias), cut=cut
        )
        self.gold, self.held_out = (without(x, spoken["gold"], self.bias) for x in (gold, held_out))

    @property
    def labels_a_text(self) -> float:
        return float(self.targets.sum() / len(self.targets)) if self.targets.any() else 1.0

    def _weigh(self, settings: Merge) -> tuple[list[float], list[float]]:
        members = self._members
        if settings.reduction != "evidence" or not self.classes:
            parts = ensemble.shares([member.weight for member in members], settings.reduction)
            return parts, parts
        pools = [member.pool.values for member in members]
        nats = [evidence(member.held_out.values, self.targets) for member in members]
        weights = weigh(pools, nats, len(self.targets))
        shares = weights / [spread(pool) for pool in pools]
        shares *= SHARPNESS / spread(
            ensemble.weighted_sum([each.pool for each in members], [*shares])
        )
        return weights.tolist(), shares.tolist()

    def _sum(self, role: str) -> Floats:
        return ensemble.weighted_sum([getattr(each, role) for each in self._members], self.shares)
