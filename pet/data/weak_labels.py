"""Weak labels: columns of labels or probabilities from an LLM, rules or an older model."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pet.config.task import Task
from pet.data import cells
from pet.data.formats.grid import fold
from pet.errors import PetError, listing
from pet.example import Example
from pet.runtime.observer import Observer

_YES_AND_NO = ({"0", "1"}, {"false", "true"}, {"no", "yes"})


def _probability(value: object) -> float:
    number = float(cells.as_text(value))
    if not 0 <= number <= 1:
        raise ValueError(number)
    return number


class _Reader:
    def __init__(self, task: Task, labels: list[str]) -> None:
        names = {label: label for label in labels} | task.data.label_names
        self._columns = {fold(name): labels.index(label) for name, label in names.items()}
        self._labels = labels
        self._missing = {"", *map(fold, task.data.missing)}

    def __call__(self, cell: Any) -> list[float] | None:
        """Return each label's probability, or None for a gap, or raise `ValueError`."""
        text = "" if isinstance(cell, dict) or cells.is_list(cell) else cells.as_text(cell)
        if fold(text) in self._columns:
            return self._named({text: 1})
        if text.startswith(("{", "[")):
            cell = json.loads(text)
        if isinstance(cell, dict):
            return self._named(cell)
        if cells.is_list(cell):
            with suppress(ValueError):
                if len(cell) == len(self._labels):
                    return list(map(_probability, cell))
            return self._named(dict.fromkeys(map(cells.as_text, cell), 1))
        if fold(text) in self._missing:
            return None
        if set(map(fold, self._labels)) in _YES_AND_NO:  # One number is the probability of a yes.
            return self._named({max(self._labels, key=fold): text})
        return self._named(dict.fromkeys(text.split("|"), 1))

    def _named(self, given: dict[str, Any]) -> list[float] | None:
        """The labels that a cell does not name share whatever probability is left."""
        if not set(map(fold, given)) <= self._columns.keys():
            raise ValueError(given)
        known = {self._columns[fold(name)]: _probability(value) for name, value in given.items()}
        rest = max(0, 1 - math.fsum(known.values())) / max(len(self._labels) - len(known), 1)
        return [known.get(column, rest) for column in range(len(self._labels))] if known else None


def with_weak_labels(
    rows: Sequence[Example], task: Task, labels: list[str], observer: Observer
) -> Iterable[Example]:
    """Yield the rows with the cells under `weak` turned into each label's probability.

    A cell that names no label is a gap, as an LLM's stray answers must be. A column that has
    nothing else is refused.
    """
    read = _Reader(task, labels)
    found: list[dict[str, list[float]]] = [{} for _ in rows]
    for column in task.data.weak_labels:
        unread = []
        for row, own in zip(rows, found, strict=True):
            try:
                if probabilities := read(row.weak.get(column)):
                    own[column] = probabilities
            except (ValueError, RecursionError):
                unread.append(cells.as_text(row.weak[column]))
        shown = listing(dict.fromkeys(unread), 3)
        if not any(column in own for own in found):
            holds = f"holds {shown}" if unread else "is missing or empty"
            raise PetError(
                f"The column {column!r} of data.weak_labels {holds}. Fill it with the labels "
                f'{listing(labels)}, or with probabilities, as in {{"{labels[0]}": 0.9}}.'
            )
        if unread:
            observer.note(f"{len(unread)} cell(s) of {column!r} name no label, such as {shown}.")
    return (replace(row, weak=own) for row, own in zip(rows, found, strict=True))
