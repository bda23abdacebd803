"""Sentences that the terminal and the report share: what goes wrong, and what to do next."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pet.errors import listing
from pet.reporting.verdict import verdict_of
from pet.runtime.observer import Result


@dataclass(frozen=True)
class Places:
    """What the next commands must name."""

    classifier: Path
    texts: Path
    task: Path | None
    """The task's file, unless the working folder is a project."""
    retrain: str


PROJECT = Places(Path("outputs/classifier"), Path("TEXTS.csv"), None, "dvc repro")
RESULTS_FOLDER = Places(
    Path("OUT/classifier"), Path("TEXTS.csv"), Path("TASK.yaml"), "pet fit TASK.yaml --out OUT"
)
"""The page of `pet fit` names no real path, so that it is the same wherever it is written."""


class Step(NamedTuple):
    """A command, and what it is for."""

    purpose: str
    command: str


def next_steps(metrics: dict[str, Any], places: Places) -> list[Step]:
    """Return the commands that the verdict calls for, the most useful first."""
    more = verdict_of(metrics)["label_more"]
    label = shlex.join(["pet", "label", *map(str, filter(None, [places.task]))])
    predict = ["pet", "predict", str(places.classifier), str(places.texts), "-o", "labelled.csv"]
    use = Step("Give every text in a file a label.", shlex.join(predict))
    asked = f"Label about {more} more texts" if more else "To improve it, label more texts"
    improve = [Step(f"{asked} in your browser.", label), Step("Then train again.", places.retrain)]
    if metrics.get("shares") == {}:  # Each row lists its own answers, which `pet label` refuses.
        improve = [Step(f"{asked} in your data, and train again.", places.retrain)]
    steps = [*improve, use] if more else [use, *improve]
    return steps if places.task else [*steps, Step("Compare your runs in MLflow.", "pet ui")]


def scored_answers(result: Result) -> dict[str, Any]:
    """Return the answers for the test rows, or else for the labelled rows that were left out."""
    return dict(result.answers.get("left_out", result.answers))


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def confusions(result: Result) -> list[str]:
    """Say in one sentence which labels are most often mistaken for which, if any are."""
    answers = scored_answers(result)
    if not (found := answers.get("confusions")):
        return []
    pairs = [f"“{x['label']}” for “{x['predicted']}” ({_times(x['count'])})" for x in found]
    listed = " and ".join(filter(None, [", ".join(pairs[:-1]), pairs[-1]]))
    wrong = sum(not row["right"] for row in answers["rows"])
    rows = (
        "labelled rows that were left out in turn" if "left_out" in result.answers else "test texts"
    )
    return [
        f"Of the {len(answers['rows']):,} {rows}, it gets {wrong:,} wrong. "
        f"Most often it mistakes {listed}."
    ]


def remarks(metrics: dict[str, Any]) -> list[str]:
    """Say what else the test rows showed."""
    told = []
    if never := metrics.get("never_predicted"):
        told.append(f"It gave no test text these labels: {listing(never)}.")
    if "calibration_error" in metrics:
        told.append(f"Its probabilities are off by {metrics['calibration_error']:.1%} on average.")
    if sure := metrics.get("abstention", {}).get("0.8"):
        told.append(
            f"With --threshold 0.8, {sure['answered']:.0%} of the texts get a label, and "
            f"{sure['accuracy']:.1%} of those are right."
        )
    if students := metrics.get("students"):
        told.append(
            f"{len(students['accuracy'])} students: accuracy {students['mean']:.1%} "
            f"± {students['sd']:.1%}. The first is the classifier."
        )
    return told


def has_student(result: Result) -> bool:
    """Return whether the classifier is a student, rather than the members themselves."""
    return any(record.name == "student" for record in result.trainings)


def classifier_facts(result: Result, speed: float | None = None) -> list[str]:
    """Give its size, any `speed` in texts a second, and how closely it follows its teacher."""
    if "size_mb" not in (metrics := result.metrics):
        return []
    size = max(metrics["size_mb"], 1)
    if not has_student(result):
        return [f"The classifier takes {size:,.0f} MB, and is several models that vote."]
    rate = f" and labels about {speed:,.0f} texts a second here" if speed else ""
    return [
        f"The classifier takes {size:,.0f} MB{rate}. It gives the same answer as the "
        f"models that taught it for {metrics['teacher_agreement']:.0%} of the texts."
    ]
