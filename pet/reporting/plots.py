"""A run's plots: as rows for `dvc plots`, and drawn."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pet.reporting import charts
from pet.reporting.tables import model_name
from pet.runtime.observer import Result

Rows = list[dict[str, Any]]
_MOST_POINTS = 200


@dataclass(frozen=True)
class Plot:
    """One plot: its file name without a suffix, its rows for `dvc plots`, and its drawing."""

    name: str
    rows: Rows
    svg: str | None = None
    """None if the run has nothing to show in it."""


def _for_dvc(text: str) -> str:
    """`dvc plots` writes values into a script element without escaping them."""
    return text.replace("<", "‹")


def _generations(result: Result) -> Plot:
    compared = result.metrics.get("comparison", {})
    found = {
        int(key.rpartition("_")[2]): entry
        for key, entry in compared.items()
        if key.startswith("generation_")
    }
    if not found:
        return Plot("generations", [])
    series = {"Ensemble": [(float(number), each["accuracy"]) for number, each in found.items()]}
    ranges = {"Ensemble": [(each["low"], each["high"]) for each in found.values()]}
    for key in ("classifier", "zero_shot", "supervised"):
        if key in compared:
            series[model_name(key)] = [(x, compared[key]["accuracy"]) for x in (0, max(found))]
    rows = [{"generation": number, "accuracy": each["accuracy"]} for number, each in found.items()]
    drawn = charts.lines("Accuracy by generation", "Generation", series, ranges=ranges)
    return Plot("generations", rows, drawn)


def _members(result: Result) -> Plot:
    each = {
        f"{name}, generation {number}": accuracy
        for number, entry in result.metrics["generations"].items()
        for name, accuracy in entry.get("members", {}).items()
    }
    each = dict(sorted(each.items()))
    rows = [{"member": _for_dvc(name), "accuracy": value} for name, value in each.items()]
    return Plot("members", rows, charts.bars("Each member's accuracy", each) if each else None)


def _confusion(result: Result) -> Plot:
    answers = result.answers.get("rows", []) if result.answers.get("classes") else []
    pairs = [(row["label"], row["predicted"]) for row in answers]
    rows = [{"actual": _for_dvc(true), "predicted": _for_dvc(said)} for true, said in pairs]
    labels = list(dict.fromkeys([*result.answers.get("labels", []), *(said for _, said in pairs)]))
    title = "True labels (rows) and predicted ones"
    return Plot("confusion", rows, charts.matrix(title, labels, Counter(pairs)) if rows else None)


def _reliability(result: Result) -> Plot:
    if not (rows := result.answers.get("reliability", [])):
        return Plot("reliability", [])
    points = [(row["confidence"], row["accuracy"]) for row in rows]
    ideal = [(points[0][0], points[0][0]), (1.0, 1.0)]
    series = {"Classifier": points, "Calibrated": ideal}
    return Plot("reliability", rows, charts.lines("Reliability", "Confidence", series))


def _losses(result: Result) -> Iterator[Plot]:
    """Plot the losses of each training of several steps. A long one is averaged in bins."""
    for number, record in enumerate(x for x in result.trainings if len(x.history) > 1):
        length = len(record.history)
        series: dict[str, list[tuple[float, float]]] = {}
        for steps in np.array_split(range(length), min(length, _MOST_POINTS)):
            rows = [record.history[step] for step in steps]
            for key in dict.fromkeys(key for row in rows for key in row if key.startswith("loss")):
                mean = float(np.mean([row[key] for row in rows if key in row]))
                series.setdefault(key.removeprefix("loss_"), []).append((int(steps[-1]) + 1, mean))
        name = f"losses/{number:02}-" + re.sub(r"\W+", "-", record.name)[:60]
        drawn = charts.lines(
            record.name[:1].upper() + record.name[1:], "Step", series, percent=False
        )
        yield Plot(name, [{"step": step, "loss": loss} for step, loss in series["loss"]], drawn)


def plots(result: Result) -> list[Plot]:
    """Return all of a run's plots. The names of the loss curves start with `losses/`."""
    found = [each(result) for each in (_generations, _reliability, _members, _confusion)]
    return [*found, *_losses(result)]
