"""Scores of predictions against true labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from pet.arrays import Floats, Logits
from pet.data.example import Example
from pet.ensemble.calibration import calibration_error
from pet.members.ridge import targets_of
from pet.reporting.intervals import Right

_THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95)


def truth_for(table: Logits, rows: Sequence[Example]) -> list[str | None]:
    """The rows' labels. Where several are right, the predicted one stands for them."""

    def is_right(label: str, row: Example) -> bool:
        if row.answers:
            return row.candidates[int(label) - 1] in row.answers
        return label in row.own_labels

    return [
        label if label and is_right(label, row) else next(iter(row.own_labels), "")
        for label, row in zip(table.predictions, rows, strict=True)
    ]


def accuracy(table: Logits, truth: Sequence[str | None]) -> float:
    return sum(a == b for a, b in zip(table.predictions, truth, strict=True)) / len(truth)


def classification_report(table: Logits, truth: Sequence[str | None]) -> dict[str, Any]:
    """Accuracy, F1 and recall by label, and macro-F1 over the labels that are true or predicted."""
    predictions = table.predictions
    predicted, actual = Counter(predictions), Counter(truth)
    hits = Counter(a for a, b in zip(predictions, truth, strict=True) if a == b)
    f1 = {
        label: 2 * hits[label] / (predicted[label] + actual[label])
        for label in table.labels
        if predicted[label] + actual[label]
    }
    return {
        "accuracy": accuracy(table, truth),
        "macro_f1": sum(f1.values()) / len(f1),
        "f1": f1,
        "recall": {label: hits[label] / actual[label] for label in table.labels if actual[label]},
        "never_predicted": [label for label in table.labels if not predicted[label]],
    }


def multi_label_report(table: Logits, rows: Sequence[Example]) -> dict[str, Any]:
    """As `classification_report`, with micro-F1. Accuracy is of the whole set of labels."""
    said, true = table.values >= (table.cut or 0), targets_of(rows, table.labels) > 0
    counts = np.array([said & true, said, true]).sum(axis=1).T.tolist()
    each = dict(zip(table.labels, counts, strict=True))
    f1 = {label: 2 * both / (a + b) for label, (both, a, b) in each.items() if a + b}
    return {
        "accuracy": float(rightness(table, rows).mean()),
        "macro_f1": sum(f1.values()) / max(len(f1), 1),
        "micro_f1": float(2 * (said & true).sum() / max(said.sum() + true.sum(), 1)),
        "f1": f1,
        "recall": {label: both / actual for label, (both, _, actual) in each.items() if actual},
        "never_predicted": [label for label, (_, predicted, _) in each.items() if not predicted],
    }


def rightness(table: Logits, rows: Sequence[Example]) -> Right:
    """In a multi-label task, a row's whole set of labels must be right."""
    if table.cut is not None:
        same = (table.values >= table.cut) == (targets_of(rows, table.labels) > 0)
        return np.asarray(same.all(axis=1))
    pairs = zip(table.predictions, truth_for(table, rows), strict=True)
    return np.array([ours == theirs for ours, theirs in pairs], bool)


def confidences(table: Logits, rows: Sequence[Example]) -> tuple[Floats, Right]:
    """Each answer's probability and truth. In a multi-label task, each label is an answer."""
    if table.cut is not None:
        return table.probabilities.ravel(), targets_of(rows, table.labels).ravel() > 0
    return table.probabilities.max(axis=1), rightness(table, rows)


def reliability(table: Logits, rows: Sequence[Example]) -> dict[str, Any]:
    """Whether the probabilities mean what they say, and what abstaining at each threshold gives."""
    confidence, right = confidences(table, rows)
    if table.cut is not None:
        return {"calibration_error": calibration_error(confidence, right)}
    abstention = {
        str(threshold): {"answered": float(sure.mean()), "accuracy": float(right[sure].mean())}
        for threshold in _THRESHOLDS
        if (sure := confidence >= threshold).any()
    }
    return {"calibration_error": calibration_error(confidence, right), "abstention": abstention}


def token_f1(written: str, answer: str) -> float:
    """The overlap of two texts' words, ignoring case, punctuation and English articles."""
    ours, theirs = (
        Counter(re.sub(r"[^\w\s]|\b(an?|the)\b", "", text.casefold()).split())
        for text in (written, answer)
    )
    size = ours.total() + theirs.total()
    return 2 * (ours & theirs).total() / size if size else float(written == answer)


def full_report(table: Logits, rows: Sequence[Example], group_by: Sequence[str]) -> dict[str, Any]:
    """Every score that applies to these rows."""
    if table.cut is not None:
        return multi_label_report(table, rows)
    truth, predictions = truth_for(table, rows), table.predictions
    report = classification_report(table, truth)
    if rows[0].answers:  # Places in a list are no classes.
        overlaps = [
            max(token_f1(row.candidates[int(label) - 1], x) for x in row.answers) if label else 0
            for label, row in zip(predictions, rows, strict=True)
        ]
        report = {"accuracy": report["accuracy"], "macro_f1": None}
        report["token_f1"] = sum(overlaps) / len(rows)
    elif languages := sorted({row.language for row in rows} - {""}):
        report["macro_f1_by_language"] = {}
        for language in languages:
            kept = [index for index, row in enumerate(rows) if row.language == language]
            part = classification_report(table.take(kept), [truth[index] for index in kept])
            report["macro_f1_by_language"][language] = part["macro_f1"]
    if group_by:
        right: dict[tuple[str, ...], bool] = defaultdict(lambda: True)
        for row, ours, theirs in zip(rows, predictions, truth, strict=True):
            right[row.group(group_by)] &= ours == theirs
        report["exact_match"] = sum(right.values()) / len(right)
    return report
