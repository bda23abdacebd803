"""Predictions from a task's untrained patterns."""

from collections.abc import Sequence

import numpy as np

from pet.neural.committee import Committee, Panel
from pet.steps.members import makers
from pet.steps.merge import Ensemble
from pet.steps.preflight import check_members
from pet.values.example import Example
from pet.values.logits import Floats
from pet.values.observer import Observer
from pet.values.params import Params
from pet.values.pattern import Pattern


def _content(row: Example) -> tuple[str, ...]:
    return *row.fields.values(), row.language, *row.candidates


class ZeroShot:
    """The mean of the patterns' logits, less the bias that they show on `pool`."""

    def __init__(
        self, patterns: list[Pattern], pool: list[Example], params: Params, observer: Observer
    ) -> None:
        check_members(patterns, pool, params)
        sets = {"gold": [], "pool": pool, "monitor": []}
        self._makers = list(makers(patterns, sets, params, observer))
        self.members = [maker.member(0, None) for maker in self._makers]
        self.ensemble = Ensemble(self.members, params.merge)
        self._layers = params.train.layers
        self._known = dict(zip(map(_content, pool), self.ensemble.pool.values, strict=True))

    def score(self, rows: Sequence[Example], labels: int) -> tuple[Floats, int]:
        """The rows' logits, and how many of those that are not in the pool were shortened."""
        known = self._known if labels == len(self.ensemble.pool.labels) else {}
        panels = [
            Panel(maker.encode, maker.backbone.network, [(share, None)])
            for maker, share in zip(self._makers, self.ensemble.shares, strict=True)
        ]
        new = [row for row in rows if _content(row) not in known]
        logits, shortened = Committee(panels, self.ensemble.bias, self._layers).score(new, labels)
        found = known | dict(zip(map(_content, new), logits, strict=True))
        return np.array([found[_content(row)] for row in rows]), shortened
