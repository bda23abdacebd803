"""The classifier as an MLflow model, which `mlflow models serve` can answer from."""

import warnings
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import pet
from pet.values.files import read_json
from pet.values.schema import Schema as RowSchema

_NEEDS = ("mlflow", "numpy", "pydantic", "ruamel.yaml", "torch", "transformers")


def log_classifier(folder: Path, run: str, uri: str) -> str:
    """Log the folder under a run, with the code that reads it, and return the model's URI."""
    import mlflow
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    config = read_json(folder / "config.json")
    entry = config["pet"]
    reads = RowSchema(**entry.get("reads") or {"fields": list(chain(*entry["segments"]))})
    labels = entry.get("labels") or config["id2label"].values()
    shares = ["probability"] if reads.listed else [f"probability_{label}" for label in labels]
    # Lists, numbers, nested objects and columns with several names do not fit string columns.
    varied = any(made.star or made.spans or made.source[1:] for made in reads.derive.values())
    texts = Schema([ColSpec("string", name) for name in reads.columns])
    signature = ModelSignature(
        None if varied or reads.rows or reads.listed else texts,
        Schema([ColSpec("string", "label"), *(ColSpec("double", name) for name in shares)]),
        ParamSchema([ParamSpec("threshold", "double", float(entry.get("threshold", 0)))]),
    )
    mlflow.set_tracking_uri(uri)
    with mlflow.start_run(run), warnings.catch_warnings(action="ignore"):
        logged = mlflow.pyfunc.log_model(
            name="classifier",
            python_model=str(Path(__file__).with_name("served.py")),
            artifacts={"classifier": str(folder)},
            code_paths=[str(Path(pet.__file__).parent)],
            signature=signature,
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _NEEDS],
        )
    return str(logged.model_uri)
