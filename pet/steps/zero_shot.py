"""Predictions from a task's untrained patterns."""

from collections.abc import Sequence

import numpy as np

from pet.arrays import Floats
from pet.config.params import Params
from pet.config.patterns import Pattern
from pet.data.example import Example
from pet.members.cloze import makers
from pet.models.committee import Committee, Panel
from pet.runtime.observer import Observer
from pet.steps.merged import Ensemble
from pet.steps.preflight import check_members


def _content(row: Example) -> tuple[str, ...]:
    return *row.fields.values(), row.language, *row.candidates


class ZeroShot:
    """The mean of the patterns' logits, less the bias that they show on `pool`."""

    def __init__(
        self,
        patterns: list[Pattern],
        pool: list[Example],
        params: Params,
        observer: Observer,
        multi_label: bool = False,
    ) -> None:
        check_members(patterns, pool, params)
        sets = {"gold": [], "pool": pool, "monitor": []}
        self._makers = list(makers(patterns, sets, params, observer, multi_label=multi_label))
        self.members = [maker.untrained() for maker in self._makers]
        self.ensemble = Ensemble(self.members, params.merge)
        self._layers, self._multi_label = params.train.layers, multi_label
        self._known = dict(zip(map(_content, pool), self.ensemble.pool.values, strict=True))

    def score(self, rows: Sequence[Example], labels: int) -> tuple[Floats, int]:
        """The rows' logits, and how many of those that are not in the pool were shortened."""
        known = self._known if labels == len(self.ensemble.pool.labels) else {}
        panels = [
            Panel(maker.encode, maker.backbone.network, [(share, None)])
            for maker, share in zip(self._makers, self.ensemble.shares, strict=True)
        ]
        new = [row for row in rows if _content(row) not in known]
        committee = Committee(panels, self.ensemble.bias, self._layers, self._multi_label)
        logits, shortened = committee.score(new, labels)
        found = known | dict(zip(map(_content, new), logits, strict=True))
        cut = self.ensemble.pool.cut or 0  # So that a label applies from a probability of a half.
        return np.array([found[_content(row)] for row in rows]) - cut, shortened
