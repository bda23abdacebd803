"""Copied into each logged model, where MLflow runs it: source code instead of a pickle."""

from typing import Any

import pandas
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

import pet
from pet.data.writing import as_columns


class Served(PythonModel):
    """Answers MLflow's requests with a logged classifier."""

    def load_context(self, context: Any) -> None:
        """Load the classifier from the logged model's files."""
        self._classifier = pet.Classifier.load(context.artifacts["classifier"])

    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> Any:
        """Return each row's label and probabilities. A row with no text gets no label."""
        classifier, params = self._classifier, params or {}
        # MLflow gives every parameter a default, and a target of 0 stands for none.
        target = params.get("precision_target") or None
        threshold = classifier.threshold_for(params.get("threshold"), target)
        everything = bool(params.get("label_unfamiliar"))
        answers = classifier.predictions(model_input, classifier.labels, threshold, everything)
        rows = [as_columns(answer, classifier.schema.listed) for answer in answers]
        # In a typed column pandas turns None into NaN, which is not valid in a JSON response.
        gaps = any(None in row.values() for row in rows)
        return pandas.DataFrame(rows, dtype=object if gaps else None)


set_model(Served())
