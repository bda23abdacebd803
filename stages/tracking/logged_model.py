"""The classifier as an MLflow model, which `mlflow models serve` can answer from."""

import warnings
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import pet
from pet.config.schema import Schema as RowSchema
from pet.runtime.files import read_json

from .origin import without_folders

_NAME = "classifier"
_NEEDS = (
    *("huggingface-hub", "ijson", "mlflow", "narwhals", "numpy", "onnxruntime", "pandas"),
    *("pydantic", "ruamel.yaml", "safetensors", "scikit-learn", "scipy", "tokenizers", "torch"),
    "transformers",
)


class _PortableFlavor:
    """This is MLflow's `pyfunc` flavor, without the local paths that it would record in MLmodel."""

    @staticmethod
    def save_model(path: str, mlflow_model: Any, **options: Any) -> None:
        """Write the model into `path`. MLflow calls this, and then uploads the folder."""
        from mlflow import pyfunc

        pyfunc.save_model(path, mlflow_model=mlflow_model, **options)
        flavor = mlflow_model.flavors[pyfunc.FLAVOR_NAME]
        flavor["model_code_path"] = Path(flavor["model_code_path"]).name
        flavor["artifacts"][_NAME]["uri"] = mlflow_model.artifact_path = _NAME
        mlflow_model.save(Path(path, "MLmodel"))


def log_classifier(folder: Path, run: str, uri: str) -> str:
    """Log the folder under a run, with the code that reads it, and return the model's URI."""
    import mlflow
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    config = read_json(folder / "config.json")
    entry = config["pet"]
    reads = RowSchema(**entry.get("reads") or {"fields": list(chain(*entry["segments"]))})
    labels = entry.get("labels") or config["id2label"].values()
    scores = ["probability"] if reads.listed else [f"probability_{label}" for label in labels]
    # Lists, numbers, nested objects and columns with several names do not fit string columns.
    varied = any(made.star or made.spans or made.source[1:] for made in reads.derive.values())
    texts = Schema([ColSpec("string", name) for name in reads.columns])
    signature = ModelSignature(
        None if varied or reads.rows or reads.listed else texts,
        Schema([ColSpec("string", "label"), *(ColSpec("double", name) for name in scores)]),
        ParamSchema(
            [
                ParamSpec("threshold", "double", float(entry.get("threshold", 0))),
                ParamSpec("precision_target", "double", 0.0),
                ParamSpec("label_unfamiliar", "boolean", False),
            ]
        ),
    )
    mlflow.set_tracking_uri(uri)
    client = mlflow.MlflowClient()
    source = client.get_run(run)
    params = {key: without_folders(value) for key, value in source.data.params.items()}
    # If MLflow made this entry itself, it would tag it with the path of the running script.
    created = client.create_logged_model(source.info.experiment_id, _NAME, run, params=params)
    with warnings.catch_warnings(action="ignore"):
        Model.log(
            artifact_path=None,
            flavor=_PortableFlavor,
            run_id=run,
            model_id=created.model_id,
            python_model=str(Path(__file__).with_name("served.py")),
            artifacts={_NAME: str(folder)},
            code_paths=[str(Path(pet.__file__).parent)],
            signature=signature,
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _NEEDS],
        )
    return str(created.model_uri)
