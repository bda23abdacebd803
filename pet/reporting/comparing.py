"""Two runs side by side, and many runs as means over their seeds."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

from pet.config.params import flatten
from pet.reporting.figures import curves
from pet.reporting.intervals import discordant, gain, mcnemar
from pet.reporting.tables import Table, points
from pet.runtime.observer import Result

LABELED = "split.labeled"
Rows = Sequence[dict[str, Any]]
"""A classifier's answers, as `answers_of` lists them."""
Point = dict[str, Any]
"""The settings that a sweep varies, by dotted key."""


def differences(first: dict[str, Any], second: dict[str, Any]) -> dict[str, list[Any]]:
    """Map each dotted key at which two nested mappings differ to its value in each."""
    ours, theirs = flatten(first), flatten(second)
    pairs = {key: [ours.get(key), theirs.get(key)] for key in ours | theirs}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def is_estimated(result: Result) -> bool:
    """Return whether the run had no test rows, so that its scores come from the labelled ones."""
    return result.metrics["accuracy"] is None


def score(result: Result, metric: str) -> Any:
    """Return the score on the test rows, or else the estimate, or None if there is neither."""
    return (result.metrics.get("estimate", {}) if is_estimated(result) else result.metrics).get(
        metric
    )


def student(result: Result) -> str:
    """Return the name of the model that the classifier started from."""
    models = (x.settings["model"] for x in result.trainings if x.name.startswith("student"))
    return str(next(models, "none"))


def paired(first: Rows, second: Rows) -> dict[str, Any] | None:
    """Compare two classifiers' answers by McNemar's test, unless they have no row in common.

    A row is common to both if it has the same text and label.
    """
    ours, theirs = (
        {(row["key"], row["label"]): row["right"] for row in each} for each in (first, second)
    )
    if not (shared := [key for key in ours if key in theirs]):
        return None
    before, after = (np.array([each[key] for key in shared]) for each in (ours, theirs))
    won, lost = discordant(before, after)
    counts: dict[str, Any] = {"rows": len(shared), "only_first": lost, "only_second": won}
    counts |= {"accuracy": [float(before.mean()), float(after.mean())]}
    return {**counts, **gain(before, after), "p": mcnemar(before, after)}


def conclusion(test: dict[str, Any] | None) -> list[str]:
    """Say in sentences what `paired` found. The first run is A and the second B."""
    if not test:
        return ["No test text has an answer from both runs, so there is no paired test."]
    better = "B is better" if test["gain"] > 0 else "A is better"
    return [
        f"On the {test['rows']} test texts that both answered, only A gets {test['only_first']} "
        f"right, and only B {test['only_second']}.",
        f"A is right on {test['accuracy'][0]:.1%} of them and B on {test['accuracy'][1]:.1%}.",
        f"B less A is {points(test)} points, with p = {test['p']:.2g} by McNemar's exact test.",
        f"{better} on these texts; `pet sweep` shows whether that holds for other seeds."
        if test["p"] < 0.05
        else "That difference may be chance.",
    ]


def _mean_and_sd(values: Sequence[float]) -> tuple[float, float]:
    return fmean(values), stdev(values) if values[1:] else 0


def _grouped(runs: Sequence[tuple[Point, Result]]) -> list[tuple[Point, list[Result]]]:
    """Group the runs that differ only in their seed."""
    groups: dict[str, tuple[Point, list[Result]]] = {}
    for point, result in runs:
        shared = {key: value for key, value in point.items() if key != "seed"}
        groups.setdefault(repr(shared), (shared, []))[1].append(result)
    return list(groups.values())


def summary(runs: Sequence[tuple[Point, Result]]) -> Table:
    """Tabulate each setting's accuracy and macro-F1, as mean and standard deviation over seeds."""

    def cell(results: list[Result], metric: str) -> str:
        values = [score(each, metric) for each in results]
        if None in values:
            return "not measured"
        mean, sd = _mean_and_sd(values)
        shown = f"{100 * mean:.1f} ± {100 * sd:.1f}" if len(values) > 1 else f"{100 * mean:.1f}"
        return f"{shown} (estimated)" if any(map(is_estimated, results)) else shown

    groups = _grouped(runs)
    return [[*groups[0][0], "Runs", "Accuracy", "Macro-F1"]] + [
        [*map(str, point.values()), str(len(each)), cell(each, "accuracy"), cell(each, "macro_f1")]
        for point, each in groups
    ]


def learning_curve(runs: Sequence[tuple[Point, Result]]) -> str | None:
    """Draw accuracy by the number of labelled texts, or return None if that does not vary.

    The error bars reach one standard deviation to either side.
    """
    found: dict[str, list[tuple[float, float, float]]] = {}
    for point, results in _grouped([x for x in runs if score(x[1], "accuracy") is not None]):
        name = " ".join(f"{key}={value}" for key, value in point.items() if key != LABELED)
        count = fmean(each.metrics["rows"]["labeled"] for each in results)
        mean, sd = _mean_and_sd([score(each, "accuracy") for each in results])
        found.setdefault(name or "Classifier", []).append((count, mean, sd))
    if not any(each[1:] for each in found.values()):
        return None
    return curves({name: sorted(each) for name, each in found.items()})
