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

from pet.errors import PetError
from pet.runtime.cache import project_root
from pet.runtime.files import atomic_write

_SHORT_WAITS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}


def tracking_uri() -> str:
    """Return the store that the user chose, or else the project's own database."""
    local = f"sqlite:///{project_root() / 'mlflow.db'}"
    return os.environ.get("MLFLOW_TRACKING_URI") or local


@contextmanager
def short_timeout() -> Iterator[None]:
    """Make a server that is down cost seconds, and not the minutes of MLflow's default retries.

    This is for small requests only, since it would cut off the upload of a model. MLflow takes
    these limits from the environment alone, and any that the user set there are kept.
    """
    added = {name: value for name, value in _SHORT_WAITS.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def open_client() -> Any:
    """Return an `MlflowClient`, after making the project's database if it is needed."""
    from mlflow import MlflowClient  # Takes seconds, so only when there is something to log.

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    database = project_root() / "mlflow.db"
    if not (os.environ.get("MLFLOW_TRACKING_URI") or database.exists()):
        with atomic_write(database) as draft:  # One that a kill left half made would never open.
            MlflowClient(f"sqlite:///{draft}").search_experiments()
    return MlflowClient(tracking_uri())


@contextmanager
def reaching() -> Iterator[None]:
    """Turn MLflow's errors into a message, for a command that is of no use without it."""
    from mlflow import MlflowException

    try:
        yield
    except MlflowException as error:
        cause = error.message.partition("\n")[0][:200]
        raise PetError(f"MLflow failed: {cause}. Check MLFLOW_TRACKING_URI.") from None


def store_lock() -> FileLock:
    """Return the lock without which two processes would race to make a database or experiment."""
    return FileLock(project_root() / "mlflow.db.lock")


def stored_report(run: str) -> str | None:
    """Return the report of the MLflow run with this id, or None if `run` is no such id."""
    if not re.fullmatch("[0-9a-f]{32}", run):
        return None
    with reaching(), tempfile.TemporaryDirectory() as folder:
        with store_lock(), short_timeout():
            client = open_client()
            client.get_run(run)
        return Path(client.download_artifacts(run, "report.json", folder)).read_text("utf-8")
