"""Saved views of MLflow's table of runs, whose default shows no metric and mixes all runs.

MLflow's UI keeps a saved view in a tag of the experiment, and opens the one that a link names.
"""

import json
import time
from collections.abc import Sequence
from typing import Any

from .naming import varying

_RESULTS = 'params.task != ""'
_TRAINING_SCORES = (
    *("own_accuracy", "cross_validated_accuracy", "weight"),
    *("loss", "tokens_per_second", "peak_ram_mib"),
)
_MOST_RESULTS, _MOST_SETTINGS = 30, 12


def latest_results(client: Any, experiment: str) -> list[Any]:
    """Return the runs of an experiment's last results, with the latest first."""
    finished = f"{_RESULTS} and attributes.status = 'FINISHED'"
    return list(client.search_runs([experiment], finished, max_results=_MOST_RESULTS))


def _view(
    name: str, search: str, letters: int, metrics: Sequence[str], params: Sequence[str]
) -> str:
    """Return the tag of a view with room for names of so many letters, and these columns."""
    columns = {f"metrics.`{key}`": key for key in metrics}
    columns |= {f"params.`{key}`": key for key in params}
    widths = {"attributes.`Run Name`": min(max(60 + 11 * letters // 2, 190), 460)}
    widths |= {column: max(40 + 7 * len(key), 90) for column, key in columns.items()}
    state = {
        "searchFilter": search,
        "selectedColumns": [*columns],
        "columnOrder": [*widths, "duration", "runDateAndNestInfo"],
        "columnWidths": widths,
        "runsHiddenMode": "FIRST_20_RUNS",  # Its charts would show ten.
    }
    now = int(time.time() * 1000)
    return json.dumps({"name": name, "createdAt": now, "state": json.dumps(state)})


def _scores(results: Sequence[Any]) -> list[str]:
    """Return the scores to show: those of the test rows, and for a result with none, estimates."""
    tested = dict.fromkeys("accuracy" in run.data.metrics for run in results) or [True, False]
    return [x if test else f"estimate/{x}" for x in ("accuracy", "macro_f1") for test in tested]


def save_views(client: Any, experiment: str, results: Sequence[Any]) -> None:
    """Save the views Results and Trainings. The first gets the columns that `results` need."""
    letters = max((len(run.info.run_name) for run in results), default=0)
    settings = varying([run.data.params for run in results])[:_MOST_SETTINGS]
    views = {
        "results": _view("Results", _RESULTS, letters, _scores(results), settings),
        "trainings": _view("Trainings", "", 50, _TRAINING_SCORES, ["examples"]),
    }
    for key, view in views.items():
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.pet-{key}", view)


def results_page(experiment: str) -> str:
    """Return the address, after the server's, of the view Results."""
    query = "viewStateShareKey=pet-results&workflowType=machine_learning"
    return f"/#/experiments/{experiment}/runs?{query}"
