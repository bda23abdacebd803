"""The cache and the executor around a member. No kind of member needs to know of either."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from functools import cached_property, partial
from math import ceil
from time import perf_counter
from typing import Any

import numpy as np

from pet.arrays import Floats, rows_to_fit
from pet.data.splits import ROLES, Role
from pet.members.base import Context, Member, TrainingSet
from pet.models.backbone import State, map_rows
from pet.models.network import Advance, unobserved
from pet.runtime.cache import Cache
from pet.runtime.code import fingerprint_code
from pet.runtime.executor import LOCAL
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer, Training
from pet.text.tokens import BLOCK
from pet.training.cached import recall_history, recall_state, store_training
from pet.training.ridge import LinearHead

PseudoLabels = Mapping[int, list[int]]
"""For some rows of the pool, the columns of the labels that teachers gave them."""
_Job = tuple[Member[Any], TrainingSet[Any], int, Training, Observer]


def _logits(member: Member[Any], inputs: Sequence[Any], advance: Advance) -> Floats:
    logits = member.logits(inputs)
    advance(len(inputs))
    return logits


def _train(job: _Job, advance: Advance = unobserved) -> tuple[Training, State]:
    untrained, examples, seed, record, observer = job
    member = copy(untrained)
    start = perf_counter()
    # The training loop tells the observer of its own steps, but a closed form has no loop.
    with observer.training(record) if member.closed_form else nullcontext():
        member.fit(examples, seed, record, observer)
        record.usage.setdefault("seconds", perf_counter() - start)
    return record, member.state


class Runner:
    """An untrained member with its inputs, which all its fits share."""

    def __init__(self, member: Member[Any], context: Context) -> None:
        self.member = member
        self.splits = context.splits
        self.observer = context.observer
        self.executor = LOCAL if member.closed_form else context.executor
        code = [fingerprint_code(module) for module in (__name__, type(member).__module__)]
        task = self.splits.space.labels, self.splits.space.exclusive
        self.fingerprint = fingerprint(code, member.kind, member.name, member.identity, task)
        self._inputs: dict[Role, Sequence[Any]] = {}

    @cached_property
    def digests(self) -> dict[Role, str]:
        """A digest of each set's rows, without their labels."""
        return {
            role: fingerprint(
                [(x.fields, x.language, x.candidates, x.weak) for x in self.splits.rows(role)]
            )
            for role in ROLES
        }

    def inputs(self, role: Role) -> Sequence[Any]:
        """Return the member's inputs for one set of rows."""
        if role not in self._inputs:
            title = (
                f"Reading the {role.replace('labeled', 'labelled')} texts for {self.member.name}"
            )
            rows = self.splits.rows(role)
            self._inputs[role] = self.member.encode_cached(rows, self.observer, title)
        return self._inputs[role]

    def training_set(self, pseudo_labels: PseudoLabels) -> TrainingSet[Any]:
        """Return the labelled rows and the pseudo-labelled ones, as inputs."""
        inputs = [*self.inputs("labeled"), *(self.inputs("pool")[row] for row in pseudo_labels)]
        added = self.splits.space.indicators(list(pseudo_labels.values()))
        targets = np.concatenate([self.splits.targets, added])
        pool = self.splits.pool if self.member.reads_pool else []
        return TrainingSet(inputs, targets, len(self.splits.labeled), pool)

    def logits(self, role: Role, fit: "Fit | None" = None) -> Floats:
        """Return [rows, labels] from one of the member's fits, or from the untrained member."""

        def compute() -> Floats:
            work = partial(_logits, fit.member if fit else self.member)
            inputs, width = self.inputs(role), len(self.splits.space.labels)
            title = f"Scoring texts with {self.member.name}"
            with self.observer.progress(title, len(inputs)) as advance:
                return map_rows(self.executor, work, inputs, width, advance)

        return Cache().array("logits", self.logits_key(role, fit), compute)

    def logits_key(self, role: Role, fit: "Fit | None") -> str:
        """Return the key under which the cache keeps those logits."""
        return fingerprint(fit.key if fit else self.fingerprint, self.digests[role])

    def head_inputs(self, role: Role) -> Floats:
        """Return the untrained member's `head_inputs`: of the pool, only for the first blocks."""
        blocks = ceil(rows_to_fit(len(self.splits.space.labels)) / BLOCK)
        rows = len(self.splits.rows(role)[: blocks * BLOCK if role == "pool" else None])
        key = fingerprint(self.fingerprint, "head inputs", self.digests[role], rows)
        return Cache().array(
            "logits", key, lambda: self.member.head_inputs(self.inputs(role)[:rows])
        )

    @cached_property
    def zero_shot_accuracy(self) -> float:
        """The untrained member's accuracy on the labelled rows, which `wmean` weighs it by."""
        return self.splits.space.top_accuracy(self.logits("labeled"), self.splits.labeled)

    @cached_property
    def out_of_fold_logits(self) -> Floats:
        """The member's standardized out-of-fold logits, [labelled, labels]."""
        if not (self.splits.labeled and self.splits.space.has_classes):
            return np.zeros_like(self.splits.targets)
        data = self.digests["labeled"], self.digests["pool"], self.splits.targets.tolist()
        key = fingerprint(self.fingerprint, "out of fold", data)
        return Cache().array("logits", key, self._out_of_fold)

    def _out_of_fold(self) -> Floats:
        if self.member.closed_form or not (labeled := self.head_inputs("labeled")).size:
            return self.member.out_of_fold_logits(self.training_set({}), self.inputs("pool"))
        # A linear head stands in, since a training for each row costs too much.
        targets, sample = self.splits.targets, self.head_inputs("pool")
        head = LinearHead(sample, targets.shape[1])
        return head.fit(labeled, targets, len(labeled)).out_of_fold(sample)


class Fit:
    """One training of a member. It is run only when the cache cannot answer what is asked."""

    def __init__(
        self,
        runner: Runner,
        name: str,
        seed: int,
        pseudo_labels: PseudoLabels,
        described: Mapping[str, Any],
    ) -> None:
        """`described` adds to the settings that the record shows, and decides nothing."""
        member, splits = runner.member, runner.splits
        self.runner = runner
        self.pseudo_labels = pseudo_labels
        self.described = described
        self.examples = len(splits.labeled) + len(pseudo_labels)
        pool = runner.digests["pool"] if pseudo_labels or member.reads_pool else None
        data = runner.digests["labeled"], splits.targets.tolist(), pool, [*pseudo_labels.items()]
        self.key = runner.fingerprint
        if self.examples:
            self.key = fingerprint(runner.fingerprint, member.settings, seed, data)
        settings = {**member.settings, **described, "seed": seed, "examples": self.examples}
        self._seed = seed
        self._record = Training(name, self.key, settings)
        self._state: State | None = None
        self._recorded = False

    @cached_property
    def member(self) -> Member[Any]:
        """A copy of the member, with what it learnt. With no examples, it stays untrained."""
        member = copy(self.runner.member)
        if self.examples:
            if self._state is None:
                self._state = recall_state(self._record)
            if self._state is None:
                self._finish(*_train(self._job(self.runner.observer)))
            member.state = self._state or member.state
        return member

    @property
    def record(self) -> Training | None:
        """The record of its training, or None if it had no examples."""
        if self.examples and not self._recall():
            self._finish(*_train(self._job(self.runner.observer)))
        return self._record if self.examples else None

    def _recall(self) -> bool:
        if not self._recorded and recall_history(self._record):
            self._recorded = True
            if not self.runner.member.closed_form:
                self.runner.observer.note(f"Reused {self._record.name} from the cache.")
        return self._recorded

    def _is_cached(self, needs_weights: bool) -> bool:
        cache, keys = Cache(), (self.runner.logits_key(role, self) for role in ROLES)
        scored = not needs_weights and all(cache.find("logits", key) for key in keys)
        return bool(scored or cache.find("weights", self.key)) and self._recall()

    def _job(self, observer: Observer) -> _Job:
        examples = self.runner.training_set(self.pseudo_labels)
        record = Training(self._record.name, self.key, self._record.settings)
        return self.runner.member, examples, self._seed, record, observer

    def _finish(self, record: Training, state: State) -> None:
        store_training(record, state)
        self._record, self._state, self._recorded = record, state, True


def trained(fits: Iterable[Fit], needs_weights: bool = False) -> Iterator[tuple[int, Fit]]:
    """Yield each fit with its index, in any order, after those that belong on Ray trained there.

    A fit is let go once it has been yielded, so that one model at a time is in memory.
    """
    remote: dict[int, Fit] = {}
    for index, fit in enumerate(fits):
        if fit.runner.executor.remote and fit.examples and not fit._is_cached(needs_weights):
            remote[index] = fit
        else:
            yield index, fit
    if not (indices := list(remote)):
        return
    jobs = (remote[index]._job(Observer()) for index in indices)
    for place, result in remote[indices[0]].runner.executor.map(_train, jobs, unobserved):
        fit = remote.pop(indices[place])
        fit._finish(*result)
        with fit.runner.observer.training(fit._record):  # A worker has no observer to stream to.
            fit.runner.observer.note(f"Trained {fit._record.name} on Ray.")
        yield indices[place], fit
