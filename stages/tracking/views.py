"""Saved views of MLflow's table of runs, whose default shows no metric and mixes all runs.

MLflow's UI keeps a saved view in a tag of the experiment, and opens the one that a link names.
"""

import json
import time
from collections.abc import Sequence
from typing import Any

from .naming import varying

_RESULTS = 'params.task != ""'
_TRAININGS = 'tags.`pet.logged` != ""'
_SCORES = ("accuracy", "estimate/accuracy", "macro_f1", "estimate/macro_f1")
_TRAINING_SCORES = (
    *("own_accuracy", "cross_validated_accuracy", "weight"),
    *("loss", "tokens_per_second", "peak_ram_mib"),
)
_MOST_RESULTS, _MOST_SETTINGS = 30, 12


def latest_results(client: Any, experiment: str) -> list[Any]:
    """Return the runs of an experiment's last results, with the latest first."""
    finished = f"{_RESULTS} and attributes.status = 'FINISHED'"
    return list(client.search_runs([experiment], finished, max_results=_MOST_RESULTS))


def _view(name: str, search: str, metrics: Sequence[str], params: Sequence[str]) -> str:
    """Return the tag of a view that lists the runs' names, these columns, and then their times."""
    widths = {"attributes.`Run Name`": 290}
    for kind, keys in (("metrics", metrics), ("params", params)):
        widths |= {f"{kind}.`{key}`": 44 + 7 * len(key) for key in keys}
    state = {
        "searchFilter": search,
        "selectedColumns": [*widths][1:],
        "columnOrder": [*widths, "duration", "runDateAndNestInfo"],
        "columnWidths": widths,
        "runsHiddenMode": "FIRST_20_RUNS",
    }
    now = int(time.time() * 1000)
    return json.dumps({"name": name, "createdAt": now, "state": json.dumps(state)})


def save_views(client: Any, experiment: str, results: Sequence[Any]) -> None:
    """Save the views Results and Trainings. The first gets the columns that `results` need."""
    scores = [key for key in _SCORES if any(key in run.data.metrics for run in results)]
    settings = varying([run.data.params for run in results])[:_MOST_SETTINGS]
    views = {
        "results": _view("Results", _RESULTS, scores or _SCORES, settings),
        "trainings": _view("Trainings", _TRAININGS, _TRAINING_SCORES, ["examples"]),
    }
    for key, view in views.items():
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.pet-{key}", view)


def results_page(experiment: str) -> str:
    """Return the address, after the server's, of the view Results."""
    query = "viewStateShareKey=pet-results&workflowType=machine_learning"
    return f"/#/experiments/{experiment}/runs?{query}"
