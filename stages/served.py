"""Copied into each logged model, where MLflow runs it: source code instead of a pickle."""

from typing import Any

import pandas
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

import pet
from pet.data.writing import as_columns, checked_threshold, prediction


class Served(PythonModel):
    """Answers MLflow's requests with a logged classifier."""

    def load_context(self, context: Any) -> None:
        """Load the classifier from the logged model's files."""
        self._classifier = pet.Classifier.load(context.artifacts["classifier"])

    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> Any:
        """Return each row's label and probabilities. A row with no text gets no label."""
        classifier, schema = self._classifier, self._classifier.schema
        rows = classifier.examples(model_input)
        given = (params or {}).get("threshold")
        least, multi_label = checked_threshold(given, classifier.threshold), schema.multi_label
        probabilities = schema.probabilities(classifier.score(rows)[0])
        answers = (
            prediction(schema.names(row, classifier.labels), shares, least, multi_label)
            for row, shares in zip(rows, probabilities, strict=True)
        )
        return pandas.DataFrame([as_columns(answer, schema.listed) for answer in answers])


set_model(Served())
