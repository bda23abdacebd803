"""Opening MLflow's store."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from pet.steps.cache import project_root
from pet.values.errors import PetError
from pet.values.files import publishing


def tracking_uri() -> str:
    local = f"sqlite:///{project_root() / 'mlflow.db'}"
    return os.environ.get("MLFLOW_TRACKING_URI") or local


def open_client() -> Any:
    # A server that is down should cost seconds, not the minutes of the default retries.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    from mlflow import MlflowClient  # Takes seconds, so only when there is something to log.

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    database = project_root() / "mlflow.db"
    if not (os.environ.get("MLFLOW_TRACKING_URI") or database.exists()):
        with publishing(database) as draft:  # One that a kill left half made would never open.
            MlflowClient(f"sqlite:///{draft}").search_experiments()
    return MlflowClient(tracking_uri())


@contextmanager
def reaching() -> Iterator[None]:
    """For a command that is of no use without the tracker."""
    from mlflow import MlflowException

    try:
        yield
    except MlflowException as error:
        cause = error.message.partition("\n")[0][:200]
        raise PetError(f"MLflow failed: {cause}. Check MLFLOW_TRACKING_URI.") from None


def store_lock() -> FileLock:
    """Two processes that open a new database, or a new experiment, would race."""
    return FileLock(project_root() / "mlflow.db.lock")


def stored_report(run: str) -> str | None:
    """The report of the MLflow run with this id."""
    if not re.fullmatch("[0-9a-f]{32}", run):
        return None
    with reaching(), tempfile.TemporaryDirectory() as folder:
        with store_lock():
            client = open_client()
        return Path(client.download_artifacts(run, "report.json", folder)).read_text("utf-8")
