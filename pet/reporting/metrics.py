"""Scores of predictions against true labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, precision_recall_fscore_support

from pet.arrays import Bools, Floats
from pet.data.label_space import LabelSpace
from pet.example import Example

_THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95)
_BINS = 10


@dataclass(frozen=True)
class Predictions:
    """A model's probabilities, [rows, labels], for rows whose labels are known."""

    space: LabelSpace
    rows: Sequence[Example]
    probabilities: Floats
    threshold: float = 0

    def take(self, indices: Sequence[int]) -> "Predictions":
        """Return the predictions for some of the rows."""
        rows = [self.rows[index] for index in indices]
        return Predictions(self.space, rows, self.probabilities[list(indices)], self.threshold)

    @cached_property
    def decisions(self) -> Bools:
        """[rows, labels], which is true at each label that was predicted."""
        return self.space.decide(self.probabilities, self.threshold)

    @cached_property
    def correct(self) -> Bools:
        """Whether each row's answer is right."""
        return self.space.correct(self.decisions, self.rows)

    def answers(self) -> list[Any]:
        """Return each row's answer as users get it."""
        pairs = zip(self.rows, self.probabilities, strict=True)
        return [self.space.answer(row, own, self.threshold) for row, own in pairs]

    def confidences(self) -> tuple[Floats, Bools]:
        """Return each answer's probability and truth. With several labels, each is an answer."""
        if self.space.exclusive:
            return self.probabilities.max(axis=1), self.correct
        return self.probabilities.ravel(), self.space.truth(self.rows).ravel()


def _by_label(predictions: Predictions) -> dict[str, Any]:
    """Return F1 and recall by label, and macro-F1 over the labels that are true or predicted."""
    truth, decisions = predictions.space.truth(predictions.rows), predictions.decisions
    _, recall, f1, _ = precision_recall_fscore_support(
        truth, decisions, average=None, zero_division=0
    )
    labels, actual, predicted = predictions.space.labels, truth.any(axis=0), decisions.any(axis=0)
    seen = np.flatnonzero(actual | predicted)
    return {
        "macro_f1": float(f1[seen].sum() / max(len(seen), 1)),
        "f1": {labels[column]: float(f1[column]) for column in seen},
        "recall": {labels[column]: float(recall[column]) for column in np.flatnonzero(actual)},
        "never_predicted": [labels[column] for column in np.flatnonzero(~predicted)],
    }


def token_f1(written: str, answer: str) -> float:
    """Return the overlap of two texts' words, ignoring case, punctuation and English articles."""
    ours, theirs = (
        Counter(re.sub(r"[^\w\s]|\b(an?|the)\b", "", text.casefold()).split())
        for text in (written, answer)
    )
    size = ours.total() + theirs.total()
    return 2 * (ours & theirs).total() / size if size else float(written == answer)


def scores(predictions: Predictions, group_by: Sequence[str] = ()) -> dict[str, Any]:
    """Return every score that applies to these rows."""
    space, rows = predictions.space, predictions.rows
    found: dict[str, Any] = {"accuracy": float(predictions.correct.mean())}
    if not space.has_classes:
        overlaps = [
            max(token_f1(said, answer) for answer in row.answers) if said else 0
            for said, row in zip(predictions.answers(), rows, strict=True)
        ]
        found |= {"macro_f1": None, "token_f1": float(np.mean(overlaps))}
    else:
        found |= _by_label(predictions)
        languages = np.array([row.language for row in rows])
        if by_language := {
            language: _by_label(predictions.take(np.flatnonzero(languages == language).tolist()))
            for language in sorted({row.language for row in rows} - {""})
        }:
            found["macro_f1_by_language"] = {k: v["macro_f1"] for k, v in by_language.items()}
    if not space.exclusive:
        micro = f1_score(space.truth(rows), predictions.decisions, average="micro", zero_division=0)
        found["micro_f1"] = float(micro)
    if group_by:
        right: dict[tuple[str, ...], bool] = defaultdict(lambda: True)
        for row, correct in zip(rows, predictions.correct.tolist(), strict=True):
            right[row.group(group_by)] &= correct
        found["exact_match"] = sum(right.values()) / len(right)
    return found


def reliability_bins(confidence: Floats, right: Bools) -> list[dict[str, float]]:
    """Return the answers in each of ten bins of equal width that has any."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return [
        {
            "confidence": float(confidence[own].mean()),
            "accuracy": float(right[own].mean()),
            "answers": int(own.sum()),
        }
        for own in (bins == each for each in np.unique(bins))
    ]


def calibration_error(confidence: Floats, right: Bools) -> float:
    """Return the expected calibration error: the mean gap between confidence and accuracy."""
    bins = reliability_bins(confidence, right)
    return sum(x["answers"] * abs(x["accuracy"] - x["confidence"]) for x in bins) / len(right)


def reliability(predictions: Predictions) -> dict[str, Any]:
    """Return the calibration error, and what abstaining at each threshold gives."""
    confidence, right = predictions.confidences()
    found: dict[str, Any] = {"calibration_error": calibration_error(confidence, right)}
    if predictions.space.exclusive:
        found["abstention"] = {
            str(threshold): {"answered": float(sure.mean()), "accuracy": float(right[sure].mean())}
            for threshold in _THRESHOLDS
            if (sure := confidence >= threshold).any()
        }
    return found
