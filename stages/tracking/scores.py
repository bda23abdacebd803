"""A result's numbers, under the names that they have in MLflow."""

import re
from collections.abc import Mapping
from typing import Any

from pet.config.params import flatten
from pet.runtime.observer import Metrics, Result, Training

_GROUPS = (
    *("rows", "recall", "f1", "macro_f1_by_language"),
    *("untrained_accuracy", "students", "teacher", "alpha"),
)
_MEMORY = ("peak_ram_mib", "gpu_allocated_mib", "gpu_reserved_mib")


def _named(prefix: str, values: Mapping[str, Any]) -> Metrics:
    """Name the numbers without the punctuation that MLflow refuses. Names that collide differ."""
    named: Metrics = {}
    for index, (name, value) in enumerate(flatten(values).items()):
        key = prefix + "/" + re.sub(r"[^\w -]", "_", name)[:200]
        if isinstance(value, int | float):
            named[f"{key}.{index}" if key in named else key] = value
    return named


def _compared(metrics: Mapping[str, Any]) -> Metrics:
    """Return the scores of the baselines and generations, and the classifier's gain over each."""
    found: Metrics = {}
    for name, scores in [
        *metrics.get("baselines", {}).items(),
        *metrics.get("comparison", {}).items(),
    ]:
        if name == "classifier":  # Its accuracy in the comparison is `monitor_accuracy`.
            continue
        gains = {key: value for key, value in scores.items() if key.startswith("gain")}
        found |= _named(name, {key: value for key, value in scores.items() if key not in gains})
        for key, value in gains.items():
            found[f"classifier_gain_over/{name}{key.removeprefix('gain')}"] = value
    return found


def training_seconds(result: Result) -> float:
    """Return how long the result's trainings took when they ran, as far as that is known."""
    return sum(record.usage.get("seconds", 0) for record in result.trainings)


def main_scores(result: Result) -> Metrics:
    """Return the scores of the classifier as a whole, on the test rows and as estimated."""
    tested = {name: value for name, value in result.metrics.items() if isinstance(value, float)}
    estimate = result.metrics.get("estimate", {})
    return tested | _named("estimate", {k: v for k, v in estimate.items() if isinstance(v, float)})


def detailed_scores(result: Result) -> Metrics:
    """Return the scores by label and of the other models, and the use of time and memory."""
    metrics = result.metrics
    estimated = metrics.get("estimate", {}).get("f1") or {}
    found = _named("estimate_f1", {label: entry["f1"] for label, entry in estimated.items()})
    for group in _GROUPS:
        found |= _named(group, metrics.get(group) or {})
    shares = metrics.get("shares") or {}
    for group, key in (("shares", "share"), ("shares_low", "low"), ("shares_high", "high")):
        found |= _named(group, {label: entry[key] for label, entry in shares.items()})
    for name in _MEMORY:
        if used := [record.usage[name] for record in result.trainings if name in record.usage]:
            found[name] = max(used)
    if seconds := training_seconds(result):
        found["training_seconds"] = seconds
    return found | _compared(metrics)


def generation_curves(result: Result) -> dict[int, Metrics]:
    """Return, by generation, the accuracy of the ensemble and of each member."""
    return {
        int(number): {"generation_accuracy": entry["accuracy"]}
        | _named("member_accuracy", entry["members"])
        for number, entry in result.metrics["generations"].items()
        if "accuracy" in entry
    }


def _member_scores(metrics: Mapping[str, Any], generation: str, name: str) -> dict[str, Any]:
    entry, teacher = metrics["generations"].get(generation, {}), metrics["teacher"]
    # A report of release 0.4.0 has the weights of the teacher's generation only.
    weights = (
        teacher["weights"] if str(teacher["generation"]) == generation else entry.get("weights")
    )
    tables = {
        "own_accuracy": entry.get("members"),
        "cross_validated_accuracy": entry.get("out_of_fold"),
        "weight": weights,
    }
    # A member that is never repeated has no number in its training's name.
    return {key: x.get(name, x.get(f"{name}-0")) for key, x in tables.items() if x}


def own_scores(result: Result, record: Training) -> Metrics:
    """Return what the result says of one training: its model's accuracy, and a member's weight.

    None is named `accuracy`, so that a search for that metric finds results alone.
    """
    metrics, found = result.metrics, {}
    if member := re.fullmatch(r"generation (\d+), (.*)", record.name, re.DOTALL):
        found = _member_scores(metrics, *member.groups())
    elif record.name == "supervised baseline":
        found["own_accuracy"] = flatten(metrics).get("baselines.supervised.accuracy")
    elif student := re.fullmatch(r"student ?(\d*)", record.name):
        repeated = metrics.get("students", {}).get("accuracy", {})
        found["own_accuracy"] = repeated.get(student[1], metrics["accuracy"])
    return {name: value for name, value in found.items() if value is not None}
