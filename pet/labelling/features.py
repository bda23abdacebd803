"""What the linear members make of the texts, read cheapest first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from pet.arrays import Floats
from pet.config.params import Params
from pet.data.dataset import Dataset
from pet.example import Example
from pet.members.base import Context, Member
from pet.runtime.observer import Observer
from pet.steps.prepare import prepare


@dataclass(frozen=True)
class View:
    """One member's inputs for some texts."""

    name: str
    labels: list[str]
    """The labels that the task had when the texts were read."""
    keys: list[str]
    values: Floats
    """[texts, features + labels]: each text's features, followed by its zero-shot scores."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.keys)}

    @cached_property
    def _mean(self) -> Floats:
        return np.asarray(self.values.mean(axis=0))

    def features(self, keys: Sequence[str]) -> Floats:
        """Return [texts, features]."""
        return self.inputs(keys, [])

    def inputs(self, keys: Sequence[str], labels: Sequence[str]) -> Floats:
        """Return [texts, features + labels] for today's texts and labels.

        A text that has not been read yet is an average one, and so is a new label's score.
        """
        places = np.array([self._places.get(key, -1) for key in keys], int)
        values: Floats = self.values[places]
        values[places < 0] = self._mean
        if list(labels) == self.labels:
            return values
        features, scores = np.hsplit(values, [-len(self.labels)])
        columns, average = dict(zip(self.labels, scores.T, strict=True)), scores.mean(axis=1)
        return np.column_stack([features, *(columns.get(label, average) for label in labels)])


class Reading:
    """Reads the pool and the labelled texts, through the same cache as a run."""

    def __init__(
        self, data: Dataset, others: list[Example], params: Params, observer: Observer
    ) -> None:
        """`others` are the labelled rows that are not in the data's pool."""
        # Members need two labels. Numbers stand in for missing ones, and say nothing of a text.
        self._has_labels = len(data.labels) > 1
        if not self._has_labels:
            data = replace(data, labels=list(dict.fromkeys([*data.labels, "1", "2"]))[:2])
        self._prepared = prepared = prepare(data, params, Observer())
        self._others = others if prepared.splits.unlabeled else []
        self._context = Context(
            prepared.splits,
            params,
            observer,
            question=prepared.question,
            descriptions=prepared.descriptions,
        )

    @cached_property
    def _planned(self) -> Context:
        """The context with its models. Choosing them may start a download, so words come first."""
        from pet.steps.schedule import plan

        found = plan(self._prepared.splits, self._prepared.patterns, self._context.params)
        return replace(
            self._context,
            precision=found.precision,
            encoders=found.encoders,
            instruction_model=found.instruction_model,
        )

    def _views(self, members: Iterable[Member[Any]]) -> Iterator[View]:
        splits, observer = self._context.splits, self._context.observer
        keys = [row.key for row in splits.pool + self._others]
        for member in members:
            title = f"Reading the labelled texts for {member.name}"
            parts = [x for x in (splits.pool, self._others) if x]
            values = [np.asarray(member.encode_cached(x, observer, title)) for x in parts]
            yield View(member.name, splits.space.labels, keys, np.vstack(values, dtype=np.float32))

    def quick(self) -> Iterator[View]:
        """Yield the common words, and then the sentence encoders, which a new label leaves cached.

        Where the settings give no linear member, the words of all the fields serve as one.
        """
        from pet.members.weak import WeakLabelMember
        from pet.members.words import WordsMember

        context = self._context
        yield from (words := list(self._views(WordsMember.build(context))))
        if not (words or self._planned.encoders):
            segments = [list(chain(*context.splits.segments))]
            defaults = Params.from_preset("quick")
            whole = Context(replace(context.splits, segments=segments), defaults)
            yield from self._views(WordsMember.build(whole))
        yield from self._views(WeakLabelMember.build(context))
        if self._planned.encoders:
            from pet.members.embedding import EmbeddingMember  # This imports torch.

            yield from self._views(EmbeddingMember.build(self._planned))

    def slow(self) -> Iterator[View]:
        """Yield the instruction model's views. It reads each text with the list of labels."""
        if self._has_labels and self._planned.instruction_model:
            from pet.members.instruction import InstructionMember

            yield from self._views(InstructionMember.build(self._planned))
