"""What all members share that are a linear head on fixed features."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from pet.arrays import Floats, standardized
from pet.config.patterns import joined
from pet.example import Example
from pet.members.base import Context, Member, TrainingSet
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer, Training
from pet.training.ridge import HeadFit, LinearHead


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
    def read(
        self, rows: Sequence[Example], observer: Observer | None = None, title: str = ""
    ) -> Floats:
        """Return [rows, features + labels]. With an observer, this is a run, and may be cached."""

    def standardize(self, context: Context, identity: object) -> None:
        """Read the pool, scale the head's inputs by it, and start from the zero-shot scores."""
        self._pool_rows = pool = context.splits.pool
        # The cache has the pool as it was before `pet label` took rows from it.
        whole, places = context.splits.whole_pool
        read = self.read(whole, context.observer, f"Reading the pool texts for {self.name}")
        self._pool = read if len(whole) == len(pool) else read[places]
        self._head = LinearHead(self._pool, len(context.splits.space.labels))
        self.identity = [identity, fingerprint([row.fields for row in pool]), self.fields]
        self._keep(self._fit(TrainingSet([], context.splits.targets[:0], 0, [])))

    def encode(self, rows: Sequence[Example]) -> Any:
        """Return the rows' inputs."""
        return self.read(rows)

    def encode_cached(self, rows: Sequence[Example], observer: Observer, title: str) -> Any:
        """Return the rows' inputs. The pool's are at hand already."""
        return self._pool if rows is self._pool_rows else self.read(rows, observer, title)

    def _fit(self, examples: TrainingSet[Any]) -> HeadFit:
        inputs = np.reshape(examples.inputs, (-1, self._pool.shape[1]))
        return self._head.fit(inputs, examples.targets, examples.labeled)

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
        return np.reshape(inputs, (-1, self._pool.shape[1]))

    def out_of_fold_logits(self, examples: TrainingSet[Any], pool: Sequence[Any]) -> Floats:
        """Return the exact leave-one-out logits."""
        fit = self._fit(examples)
        return standardized(fit.leave_one_out, fit.logits(self._pool))
