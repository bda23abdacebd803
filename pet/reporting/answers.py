"""The answer to each test row or left-out row, for the report and for comparing two runs."""

from collections import defaultdict
from typing import Any

import numpy as np

from pet.reporting.metrics import Predictions, reliability_bins

_MISTAKES_SHOWN = 25
_CONFUSIONS_SHOWN = 3
_TEXTS_PER_CONFUSION = 2


def answers_of(predictions: Predictions) -> dict[str, Any]:
    """Return each row's answer, the surest and the commonest mistakes, and the reliability."""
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
    confused = defaultdict(list)
    for row in wrong if space.has_classes else []:
        confused[found[row]["label"], found[row]["predicted"]].append(rows[row].excerpt)
    commonest = sorted(confused.items(), key=lambda item: -len(item[1]))[:_CONFUSIONS_SHOWN]
    return {
        "labels": space.labels,
        "classes": space.exclusive and space.has_classes,
        "rows": found,
        "mistakes": [
            found[row] | {"text": rows[row].excerpt, "confidence": float(confidence[row])}
            for row in wrong[:_MISTAKES_SHOWN]
        ],
        "confusions": [
            {"label": label, "predicted": x, "count": len(own), "texts": own[:_TEXTS_PER_CONFUSION]}
            for (label, x), own in commonest
        ],
        "reliability": reliability_bins(*predictions.confidences()),
    }
