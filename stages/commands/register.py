"""`pet register` adds the last classifier to MLflow's model registry."""

import shlex
from typing import Annotated

import typer

from pet.errors import PetError

from ..project.runs import log_last_result
from ..tracking.store import tracking_uri


def register(name: Annotated[str, typer.Argument(help="The name in MLflow's registry.")]) -> None:
    """Register the classifier of the last `dvc repro` as a new version of an MLflow model."""
    _, model = log_last_result()
    if not model:
        raise PetError("The last run's classifier is gone. Run `dvc repro` to restore it.")
    from mlflow import MlflowException, register_model, set_tracking_uri

    set_tracking_uri(tracking_uri())
    try:
        uri = f"models:/{name}/{register_model(model, name).version}"
    except MlflowException as error:
        raise PetError(f"MLflow did not register {name!r}: {error.message}") from None
    serve = f"mlflow models serve -m {shlex.quote(uri)} --env-manager local -p 5001"
    print(f"Serve it with: MLFLOW_DISABLE_TELEMETRY=true {serve}")
