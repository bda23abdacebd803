"""What all members share that are a linear head on fixed features."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from pet.arrays import Floats
from pet.config.patterns import joined
from pet.example import Example
from pet.members.base import Context, Member, TrainingSet
from pet.runtime.blocks import Blocks, RowFile
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer, Training
from pet.text.tokens import BLOCK, in_blocks
from pet.training.ridge import HeadFit, LinearHead

SAMPLE = 4 * BLOCK
"""This many of the pool's first rows tell what its features are like."""


class LinearMember(Member[Any]):
    """A ridge regression whose inputs are a row's features, followed by its zero-shot scores."""

    closed_form = True

    def __init__(self, name: str, fields: list[str]) -> None:
        super().__init__(name)
        self.fields = fields
        self.settings = {"features": name}

    def texts(self, rows: Sequence[Example]) -> list[str]:
        """Return each row's fields as one text."""
        return [joined([self.fields], row.fields)[0] for row in rows]

    @abstractmethod
    def encode(self, rows: Sequence[Example]) -> Any:
        """Return [rows, features + labels]."""

    def read(self, rows: Sequence[Example], observer: Observer, title: str) -> Blocks:
        """Yield what `encode` gives for each block of a run's rows. The cache may help."""
        return enumerate(map(self.encode, in_blocks(rows)))

    def standardize(self, context: Context, identity: object) -> None:
        """Read the pool, scale the head's inputs by it, and start from the zero-shot scores."""
        self._pool_rows = pool = context.splits.pool
        # The cache has the pool as it was before `pet label` took rows from it.
        whole, places = context.splits.whole_pool
        blocks = self.read(whole, context.observer, f"Reading the pool texts for {self.name}")
        self._pool = RowFile(blocks, BLOCK, places)
        self._sample: Floats = self._pool[:SAMPLE]
        self._head = LinearHead(self._sample, len(context.splits.space.labels))
        self.identity = [identity, fingerprint([row.fields for row in pool]), self.fields]
        self._keep(self._fit(TrainingSet([], context.splits.targets[:0], 0, [])))

    def encode_cached(self, rows: Sequence[Example], observer: Observer, title: str) -> RowFile:
        """Return the rows' inputs. The pool's are at hand already."""
        if rows is self._pool_rows:
            return self._pool
        return RowFile(self.read(rows, observer, title), BLOCK, range(len(rows)))

    def _fit(self, examples: TrainingSet[Any]) -> HeadFit:
        return self._head.fit(self.head_inputs(examples.inputs), examples.targets, examples.labeled)

    def _keep(self, fit: HeadFit) -> None:
        self.state = {"weight": fit.weight, "bias": fit.bias}

    def fit(
        self, examples: TrainingSet[Any], seed: int, record: Training, observer: Observer
    ) -> None:
        """Fit the head in closed form."""
        self._keep(self._fit(examples))
        errors = self.logits(examples.inputs) - examples.targets
        record.history.append({"loss": float(errors.var(axis=0).sum())})

    def logits(self, inputs: Sequence[Any]) -> Floats:
        """Apply the head."""
        weight = self.state["weight"]
        logits: Floats = np.reshape(inputs, (-1, len(weight))) @ weight + self.state["bias"]
        return logits

    def head_inputs(self, inputs: Sequence[Any]) -> Floats:
        """Return the inputs as one table."""
        return np.reshape(inputs, (-1, self._sample.shape[1]))

    def out_of_fold_logits(self, examples: TrainingSet[Any], pool: Sequence[Any]) -> Floats:
        """Return the exact leave-one-out logits."""
        return self._fit(examples).out_of_fold(self._sample)
