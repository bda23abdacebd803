"""Scores of predictions against true labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from pet.values.example import Example
from pet.values.logits import Logits


def truth_for(table: Logits, rows: Sequence[Example]) -> list[str | None]:
    """The rows' labels. Where several candidates are right, the predicted one stands for them."""
    return [
        label
        if label and row.answers and row.candidates[int(label) - 1] in row.answers
        else row.label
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
