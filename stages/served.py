"""Copied into each logged model, where MLflow runs it: source code instead of a pickle."""

from typing import Any

import pandas
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

import pet
from pet.data.writing import as_columns, prediction


class Served(PythonModel):
    def load_context(self, context: Any) -> None:
        self._classifier = pet.Classifier.load(context.artifacts["classifier"])

    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> Any:
        labels, shares = self._classifier.labels, self._classifier.predict_proba(model_input)
        return pandas.DataFrame([as_columns(prediction(labels, row)) for row in shares])


set_model(Served())
