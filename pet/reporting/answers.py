"""The classifier's answer to each test row, for the report and for comparing two runs."""

from typing import Any

import numpy as np

from pet.reporting.metrics import Predictions, reliability_bins

_MISTAKES_SHOWN = 25


def answers_of(predictions: Predictions) -> dict[str, Any]:
    """Return each row's answer, the most confident mistakes, and the reliability curve."""
    space, rows, probabilities = predictions.space, predictions.rows, predictions.probabilities
    if space.exclusive:
        confidence = probabilities.max(axis=1)
        said = [answer or "(no answer)" for answer in predictions.answers()]
    else:
        confidence = np.where(predictions.decisions, probabilities, 1 - probabilities).prod(axis=1)
        said = [rows[0].with_labels(answer).label for answer in predictions.answers()]
    found = [
        {
            "key": row.key,
            "label": " | ".join(row.answers) or row.label,
            "predicted": x,
            "right": hit,
        }
        for row, x, hit in zip(rows, said, predictions.correct.tolist(), strict=True)
    ]
    wrong = [row for row in np.argsort(-confidence, kind="stable") if not found[row]["right"]]
    return {
        "labels": space.labels,
        "classes": space.exclusive and space.has_classes,
        "rows": found,
        "mistakes": [
            found[row] | {"text": rows[row].excerpt, "confidence": float(confidence[row])}
            for row in wrong[:_MISTAKES_SHOWN]
        ],
        "reliability": reliability_bins(*predictions.confidences()),
    }
