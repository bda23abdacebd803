"""The classifier's answer to each test row, for the report and for comparing two runs."""

from typing import Any

import numpy as np

from pet.arrays import Logits
from pet.data.example import Example
from pet.ensemble.calibration import reliability_bins
from pet.reporting.metrics import confidences, rightness

_MISTAKES_SHOWN = 25
_NO_ANSWER = "(no answer)"


def answers_of(table: Logits, rows: list[Example]) -> dict[str, Any]:
    right, probabilities = rightness(table, rows), table.probabilities
    if table.cut is None:
        sureness = probabilities.max(axis=1)
        said = [
            row.candidates[int(label) - 1] if label and row.answers else label or _NO_ANSWER
            for row, label in zip(rows, table.predictions, strict=True)
        ]
    else:
        applies = table.values >= table.cut
        sureness = np.where(applies, probabilities, 1 - probabilities).prod(axis=1)
        said = [str(rows[0].with_labels(np.array(table.labels)[own]).label) for own in applies]
    found = [
        {
            "key": row.key,
            "label": " | ".join(row.answers) or row.label,
            "predicted": x,
            "right": hit,
        }
        for row, x, hit in zip(rows, said, right.tolist(), strict=True)
    ]
    wrong = [index for index in np.argsort(-sureness, kind="stable") if not right[index]]
    return {
        "labels": table.labels,
        "classes": table.cut is None and not rows[0].answers,
        "rows": found,
        "mistakes": [
            found[index] | {"text": rows[index].excerpt, "confidence": float(sureness[index])}
            for index in wrong[:_MISTAKES_SHOWN]
        ],
        "reliability": reliability_bins(*confidences(table, rows)),
    }
