"""Predictions from a task's untrained patterns."""

import numpy as np

from pet.steps.members import Backbone, PatternMembers
from pet.steps.merge import Ensemble
from pet.steps.students import require_readable, sample_texts
from pet.values.example import Example
from pet.values.logits import Floats
from pet.values.observer import Observer
from pet.values.params import Params
from pet.values.pattern import Pattern


class ZeroShot:
    """The mean of the patterns' logits, less the bias that they show on `pool`."""

    def __init__(
        self, patterns: list[Pattern], pool: list[Example], params: Params, observer: Observer
    ) -> None:
        backbone = Backbone(params)
        backbone.checkpoint.require_masked_lm()
        require_readable(backbone.checkpoint, sample_texts(pool))
        sets = {"gold": [], "pool": pool, "monitor": []}
        self._makers = [PatternMembers(each, sets, backbone, params, observer) for each in patterns]
        self.members = [maker.member(0, 0, {}) for maker in self._makers]
        self.ensemble = Ensemble(self.members, params.merge)
        self._known = {tuple(row.fields.values()): index for index, row in enumerate(pool)}

    def score(self, rows: list[Example]) -> tuple[Floats, int]:
        """The rows' logits, and how many rows were shortened."""
        pool = self.ensemble.pool.values
        views = [maker.encode(rows) for maker in self._makers]
        shortened = sum(any(each[-1].truncated for each in row) for row in zip(*views, strict=True))
        logits = np.empty((len(rows), pool.shape[1]))
        new = []
        for index, row in enumerate(rows):
            if (key := tuple(row.fields.values())) in self._known:
                logits[index] = pool[self._known[key]]
            else:
                new.append(index)
        scores = [
            maker.cloze.score([examples[index] for index in new])
            for maker, examples in zip(self._makers, views, strict=True)
        ]
        logits[new] = np.mean(scores, axis=0) - self.ensemble.bias
        return logits, shortened
