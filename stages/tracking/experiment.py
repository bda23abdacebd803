"""Choosing the MLflow experiment that a task's runs go to."""

import os
from typing import Any

from pet.errors import PetError
from pet.runtime.cache import project_root

from .origin import project_id
from .store import tracking_uri

_OWNER = "pet.project"


def _own_name(client: Any, task: str, project: str, uri: str) -> str:
    """Return the task's name, followed by the project's id if another project has taken it."""
    if not (uri and (found := client.get_experiment_by_name(task))):
        return task
    # An experiment with no owner is taken for the user's own in a file, but not on a server.
    local = uri.startswith("sqlite:")
    owner = found.tags.get(_OWNER, project if local else None)
    return task if owner == project else f"{task} ({project})"


def latest_experiment(client: Any) -> str | None:
    """Return the id of the project's experiment that has the latest run, if there is one."""
    if os.environ.get("MLFLOW_EXPERIMENT_NAME") or os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return open_experiment(client, "")
    shared = not tracking_uri().startswith("sqlite:")
    ours = f"tags.`{_OWNER}` = '{project_id(project_root())}'" if shared else None
    ids = [each.experiment_id for each in client.search_experiments(filter_string=ours)]
    runs = client.search_runs(ids, max_results=1) if ids else []
    return str(runs[0].info.experiment_id) if runs else None


def open_experiment(client: Any, task: str) -> str:
    """Return the id of the experiment that MLflow's variables name, or else of the task's own."""
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if number := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        actual = client.get_experiment(number).name
        if name and name != actual:
            raise PetError(
                f"MLFLOW_EXPERIMENT_ID is that of {actual!r}, but MLFLOW_EXPERIMENT_NAME is "
                f"{name!r}. Set only one of them."
            )
        return number
    uri, project = os.environ.get("MLFLOW_TRACKING_URI", ""), project_id(project_root())
    chosen = name or _own_name(client, task, project, uri)
    if found := client.get_experiment_by_name(chosen):
        if found.lifecycle_stage == "deleted" and not name:
            client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)
    if uri:
        return str(client.create_experiment(chosen, tags={_OWNER: project}))
    # The artifacts go beside the database, and not into the temporary folder of a DVC experiment.
    return str(client.create_experiment(chosen, (project_root() / "mlruns" / task).as_uri()))
