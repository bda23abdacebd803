"""The classifier as an MLflow model, which `mlflow models serve` can answer from."""

import warnings
from importlib.metadata import version
from pathlib import Path

import pet
from pet.values.files import read_json

_NEEDS = ("mlflow", "numpy", "pydantic", "ruamel.yaml", "torch", "transformers")


def log_classifier(folder: Path, run: str, uri: str) -> str:
    """Log the folder under a run, with the code that reads it, and return the model's URI."""
    import mlflow
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    config = read_json(folder / "config.json")
    fields = [name for segment in config["pet"]["segments"] for name in segment]
    shares = [ColSpec("double", f"probability_{label}") for label in config["id2label"].values()]
    signature = ModelSignature(
        Schema([ColSpec("string", name) for name in fields]),
        Schema([ColSpec("string", "label"), *shares]),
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
