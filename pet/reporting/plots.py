"""A run's plots as rows, which `dvc plots` draws."""

import re
from typing import Any

import numpy as np

from pet.reporting.advice import scored_answers
from pet.runtime.observer import Result, Training

Rows = list[dict[str, Any]]
_MOST_POINTS = 200


def _for_dvc(text: str) -> str:
    """`dvc plots` writes values into a script element without escaping them."""
    return text.replace("<", "‹")


def generations(result: Result) -> dict[int, dict[str, float]]:
    """Return each generation's entry in the comparison on the test rows."""
    return {
        int(key.rpartition("_")[2]): entry
        for key, entry in result.metrics.get("comparison", {}).items()
        if key.startswith("generation_")
    }


def label_pairs(result: Result) -> list[tuple[str, str]]:
    """Return each scored row's true and predicted label, if every text has exactly one."""
    answers = scored_answers(result)
    return [(x["label"], x["predicted"]) for x in answers["rows"]] if answers.get("classes") else []


def losses(record: Training) -> dict[str, list[tuple[int, float]]]:
    """Return the (step, value) points of the total `loss` and its terms, averaged if many."""
    length = len(record.history)
    series: dict[str, list[tuple[int, float]]] = {}
    for steps in np.array_split(range(length), min(length, _MOST_POINTS)):
        rows = [record.history[step] for step in steps]
        for key in dict.fromkeys(key for row in rows for key in row if key.startswith("loss")):
            mean = float(np.mean([row[key] for row in rows if key in row]))
            series.setdefault(key, []).append((int(steps[-1]) + 1, mean))
    return series


def networks(result: Result) -> list[Training]:
    """Return the trainings that took several steps, and so have a loss curve."""
    return [record for record in result.trainings if len(record.history) > 1]


def plots(result: Result) -> dict[str, Rows]:
    """Return each plot's rows by its file name. Those of the loss curves start with `losses/`."""
    members = sorted(
        (f"{name}, generation {number}", accuracy)
        for number, entry in result.metrics["generations"].items()
        for name, accuracy in (entry.get("members") or entry.get("out_of_fold", {})).items()
    )
    found: dict[str, Rows] = {
        "generations": [
            {"generation": number, "accuracy": entry["accuracy"]}
            for number, entry in generations(result).items()
        ],
        "reliability": scored_answers(result).get("reliability", []),
        "members": [{"member": _for_dvc(name), "accuracy": value} for name, value in members],
        "confusion": [
            {"actual": _for_dvc(true), "predicted": _for_dvc(said)}
            for true, said in label_pairs(result)
        ],
    }
    for number, record in enumerate(networks(result)):
        name = f"losses/{number:02}-" + re.sub(r"\W+", "-", record.name)[:60]
        found[name] = [{"step": step, "loss": loss} for step, loss in losses(record)["loss"]]
    return found
