"""What an answer is: one label, several labels, or one of a row's own candidates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pet.arrays import TINY, Bools, Floats, answered, sigmoid, softmax
from pet.config.schema import Schema
from pet.example import Example


@dataclass(frozen=True)
class LabelSpace:
    """Each text has exactly one of the `labels`. Subclasses are the other kinds of task."""

    labels: list[Any]
    exclusive: ClassVar[bool] = True
    """Whether the labels compete for one answer, so that their probabilities sum to 1."""
    has_classes: ClassVar[bool] = True
    """Whether a column of the logits means the same in every row."""

    @staticmethod
    def of(schema: Schema, labels: Sequence[Any]) -> "LabelSpace":
        """Return the kind of label space that rows of this schema have."""
        kind = MultiLabel if schema.multi_label else Candidates if schema.listed else LabelSpace
        return kind(list(labels))

    def names(self, row: Example) -> list[Any]:
        """Return what a prediction for this row calls each column."""
        return self.labels

    def width(self, rows: Sequence[Example]) -> int:
        """Return the number of logits that these rows need."""
        return max((len(self.names(row)) for row in rows), default=len(self.labels))

    def indicators(self, columns: Sequence[Iterable[int]]) -> Floats:
        """Return [rows, labels] of zeros, with a 1 in each row's `columns`."""
        targets = np.zeros((len(columns), len(self.labels)))
        for row, own in zip(targets, columns, strict=True):
            row[list(own)] = 1
        return targets

    def targets(self, rows: Sequence[Example]) -> Floats:
        """Return [rows, labels] with a 1 at each label that a model is to learn."""
        column = {label: index for index, label in enumerate(self.labels)}
        return self.indicators([[column[label] for label in row.own_labels] for row in rows])

    def truth(self, rows: Sequence[Example]) -> Bools:
        """Return [rows, labels], which is true at each right answer."""
        return self.targets(rows) > 0

    def probabilities(self, logits: Floats) -> Floats:
        """Turn [rows, labels] logits into probabilities."""
        return softmax(logits)

    def decide(self, probabilities: Floats, threshold: float = 0) -> Bools:
        """Return [rows, labels], which is true at the best label if that reaches `threshold`."""
        best = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]
        chosen: Bools = best & (probabilities >= threshold) & answered(probabilities)[:, None]
        return chosen

    def margins(self, logits: Floats, threshold: float) -> Floats:
        """Return how far each row's logits are from giving another answer by default."""
        second, best = np.sort(logits)[:, -2:].T
        gaps: Floats = best - second
        return gaps

    def correct(self, decisions: Bools, rows: Sequence[Example]) -> Bools:
        """Return whether each row's decision is right."""
        return np.asarray((decisions & self.truth(rows)).any(axis=1))

    def top_accuracy(self, logits: Floats, rows: Sequence[Example]) -> float:
        """Return the share of rows whose highest logit is at a right answer, or 0 for no rows."""
        right = self.truth(rows)[np.arange(len(rows)), logits.argmax(axis=1)] & answered(logits)
        return float(right.sum() / max(len(rows), 1))

    def answer(self, row: Example, probabilities: Floats, threshold: float) -> Any:
        """Return one row's decision as users get it: its label, or None."""
        [chosen] = self.decide(probabilities[None], threshold)
        return self.names(row)[chosen.argmax()] if chosen.any() else None

    def prediction(
        self, row: Example | None, probabilities: Floats | None, threshold: float
    ) -> dict[str, Any]:
        """Return one row's label and probabilities. A row that has no text gets neither."""
        if row is None or probabilities is None:
            return {"label": None, "probabilities": dict.fromkeys(self.names(Example("", {})))}
        return {
            "label": self.answer(row, probabilities, threshold),
            "probabilities": dict(zip(self.names(row), probabilities.tolist(), strict=False)),
        }


class MultiLabel(LabelSpace):
    """A text has any number of the labels, and each label has a probability of its own."""

    exclusive = False

    def probabilities(self, logits: Floats) -> Floats:
        """Apply the sigmoid to each logit."""
        return sigmoid(logits)

    def decide(self, probabilities: Floats, threshold: float = 0) -> Bools:
        """Choose every label that reaches `threshold`."""
        return probabilities >= threshold

    def margins(self, logits: Floats, threshold: float) -> Floats:
        """Return the distance of the logit that lies nearest to the threshold."""
        odds = max(threshold, TINY) / max(1 - threshold, TINY)
        distances: Floats = np.abs(logits - np.log(odds)).min(axis=1)
        return distances

    def correct(self, decisions: Bools, rows: Sequence[Example]) -> Bools:
        """Count a row as right only if its whole set of labels is."""
        return np.asarray((decisions == self.truth(rows)).all(axis=1))

    def answer(self, row: Example, probabilities: Floats, threshold: float) -> Any:
        """Return the labels that reach `threshold`, likeliest first."""
        ranked = np.argsort(-probabilities, kind="stable")
        return [self.labels[column] for column in ranked if probabilities[column] >= threshold]


class Candidates(LabelSpace):
    """Each row lists its own possible answers, and the `labels` are places in that list."""

    has_classes = False

    def names(self, row: Example) -> list[Any]:
        """Return the row's candidates."""
        return row.candidates

    def truth(self, rows: Sequence[Example]) -> Bools:
        """Accept each of a row's right candidates, though a model learns only the first."""
        places = [[row.candidates.index(answer) for answer in row.answers] for row in rows]
        return self.indicators(places) > 0
