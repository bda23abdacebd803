"""The classifier as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pet.api import fit
from pet.data.cells import Rows
from pet.values.logits import Floats


class PetClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes texts as `X`. The parameters are those of `pet.fit`."""

    def __init__(
        self,
        unlabeled: Rows | None = None,
        *,
        text_columns: Sequence[str] | None = None,
        patterns: Mapping[str, str] | Sequence[str] = (),
        verbalizer: Mapping[Any, str | Sequence[str]] | None = None,
        preset: str = "quick",
        settings: Mapping[str, Any] | None = None,
        verbose: bool = False,
    ) -> None:
        self.unlabeled = unlabeled
        self.text_columns = text_columns
        self.patterns = patterns
        self.verbalizer = verbalizer
        self.preset = preset
        self.settings = settings
        self.verbose = verbose

    def fit(self, X: Rows, y: Any) -> "PetClassifier":
        self.classes_ = np.unique(y)
        self.classifier_ = fit(X, y, classes=self.classes_.tolist(), **self.get_params(deep=False))
        return self

    def predict_proba(self, X: Rows) -> Floats:
        check_is_fitted(self)
        return self.classifier_.predict_proba(X)

    def predict(self, X: Rows) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
