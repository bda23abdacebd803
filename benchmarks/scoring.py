"""Scores by scikit-learn, the same for every method, and the file that keeps them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, matthews_corrcoef

from pet.arrays import Floats, Ints
from pet.reporting.metrics import calibration_error

from .cases import CASES, Draw, Row

Result = dict[str, Any]


@dataclass(frozen=True)
class Answers:
    probabilities: Floats
    """[rows, labels], with the labels in alphabetical order."""
    threshold: float = 0.5
    """Used in a multi-label task."""
    notes: Result = field(default_factory=dict)


Predictor = Callable[[list[Row]], Answers]


def moved(truth: Ints, answers: Ints) -> float:
    """The share of the texts that would have to move for the labels' counts to be right."""
    labels = max(truth.max(), answers.max()) + 1
    gaps = np.bincount(truth, minlength=labels) - np.bincount(answers, minlength=labels)
    return float(np.abs(gaps).sum() / 2 / len(truth))


def scores(answers: Answers, judged: list[Row], rows: Draw) -> Result:
    shares = answers.probabilities
    if isinstance(judged[0]["label"], list):
        present = [[label in row["label"] for label in rows.labels] for row in judged]
        said = shares >= answers.threshold
        return answers.notes | {
            f"{kind}_f1": f1_score(present, said, average=kind, zero_division=0)
            for kind in ("macro", "micro")
        }
    truth, best = np.array([rows.labels.index(row["label"]) for row in judged]), shares.argmax(1)
    return answers.notes | {
        "accuracy": float(np.mean(best == truth)),
        "macro_f1": f1_score(truth, best, average="macro"),
        "mcc": matthews_corrcoef(truth, best),
        "ece": calibration_error(shares.max(axis=1), best == truth),
        "moved": moved(truth, best),
    }


def kept(path: Path) -> list[Result]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def keep(path: Path, result: Result) -> None:
    rounded = {k: round(v, 4) if isinstance(v, float) else v for k, v in result.items()}
    with path.open("a") as file:
        print(json.dumps(rounded), file=file)


def _table(results: list[Result], metric: str | None) -> str:
    """Means over draws, with the number of draws where it is not three."""
    found: dict[str, dict[str, list[float]]] = {}
    for result in results:
        if (value := result.get(metric or CASES[result["case"]].metric)) is not None:
            found.setdefault(result["method"], {}).setdefault(result["case"], []).append(value)
    unit = 1 if metric == "seconds" else 100
    cases = [name for name in CASES if any(name in each for each in found.values())]
    lines = [f"| {metric or 'score'} | {' | '.join(cases)} |", "|---" * (len(cases) + 1) + "|"]
    for method, each in found.items():
        cells = (
            f"{unit * np.mean(own):.1f}" + f" ({len(own)})" * (len(own) != 3) if own else ""
            for own in map(each.get, cases)
        )
        lines.append(f"| {method} | {' | '.join(cells)} |")
    return "\n".join(lines)


def tables(results: list[Result]) -> str:
    return "\n\n".join(_table(results, metric) for metric in (None, "moved", "ece", "seconds"))
