"""Scores of predictions against true labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pet.values.logits import Logits


def accuracy(table: Logits, truth: Sequence[str | None]) -> float:
    return sum(a == b for a, b in zip(table.predictions, truth, strict=True)) / len(truth)


def classification_report(table: Logits, truth: Sequence[str | None]) -> dict[str, Any]:
    """Accuracy, recall by label, and macro-F1 over the labels that are true or predicted."""
    predictions = table.predictions
    predicted, actual = Counter(predictions), Counter(truth)
    hits = Counter(a for a, b in zip(predictions, truth, strict=True) if a == b)
    f1 = [
        2 * hits[label] / (predicted[label] + actual[label])
        for label in table.labels
        if predicted[label] + actual[label]
    ]
    return {
        "accuracy": accuracy(table, truth),
        "macro_f1": sum(f1) / len(f1),
        "recall": {label: hits[label] / actual[label] for label in table.labels if actual[label]},
        "never_predicted": [label for label in table.labels if not predicted[label]],
    }
