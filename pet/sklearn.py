"""The classifier as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pet.api import fit
from pet.arrays import Floats
from pet.config.choices import Sampling
from pet.data import cells
from pet.data.formats.grid import fold
from pet.data.frames import Rows, missing_marks, python_labels
from pet.data.labels import indicated, indicator_columns
from pet.errors import PetError


class InputError(PetError, ValueError):
    """A mistake in the estimator's input, for which scikit-learn expects a `ValueError`."""


def _targets(y: Rows | None) -> list[Any]:
    """Return each row's label or indicators, with None where it has none."""
    if y is None:
        raise InputError("PetClassifier requires y to be passed, but the target y is None.")
    targets = python_labels(y, "y")
    if indicator_columns(targets):
        return targets
    if any(isinstance(target, list | dict) for target in targets):
        raise InputError(
            "y should hold one label for each text, or a column of 0 and 1 for each label. "
            "MultiLabelBinarizer turns lists of labels into such columns."
        )
    if getattr(y, "shape", ())[1:] == (1,):
        column_or_1d(y, warn=True)
    targets = [target if cells.as_text(target) else None for target in targets]
    if numbers := [target for target in targets if isinstance(target, float)]:
        check_classification_targets(numbers)
    return targets


class PetClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A few-shot classifier that takes texts as `X`. The parameters are those of `pet.fit`.

    Attributes:
        classes_: The labels, sorted; or the columns' names or positions if `y` held indicators.
        classifier_: The trained `pet.Classifier`.
    """

    def __init__(
        self,
        unlabeled: Rows | None = None,
        *,
        classes: Sequence[Any] | None = None,
        missing: Any = None,
        text_columns: Sequence[str] | None = None,
        patterns: Mapping[str, str | Mapping[str, Any]] | Sequence[str] = (),
        verbalizer: Mapping[Any, str | Sequence[str]] | None = None,
        descriptions: Mapping[Any, str] | None = None,
        question: str | None = None,
        shares: Mapping[Any, float] | None = None,
        sampling: Sampling = "auto",
        weak_labels: Sequence[str] | str = (),
        preset: str = "quick",
        settings: Mapping[str, Any] | None = None,
        verbose: bool = False,
    ) -> None:
        self.unlabeled = unlabeled
        self.classes = classes
        self.missing = missing
        self.text_columns = text_columns
        self.patterns = patterns
        self.verbalizer = verbalizer
        self.descriptions = descriptions
        self.question = question
        self.shares = shares
        self.sampling = sampling
        self.weak_labels = weak_labels
        self.preset = preset
        self.settings = settings
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.input_tags.dict = True
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Rows, y: Rows | None) -> "PetClassifier":
        """Train on the texts. Those whose label is None or NaN join the unlabelled pool."""
        targets = _targets(y)
        options = self.get_params(deep=False) | {"multi_label": bool(indicator_columns(targets))}
        try:
            self.classifier_ = fit(X, targets, **options)
        except PetError as error:
            raise InputError(str(error)) from None
        classes = self.classifier_.classes
        if self.classifier_.schema.multi_label:
            self._columns = np.arange(len(classes))
        else:
            # Training strips the spaces around a label, but predictions must match `y`.
            as_given = {" ".join(x.split()): x for x in targets if isinstance(x, str)}
            classes = [as_given.get(label, label) for label in classes]
            self._columns = np.argsort(classes)
        self.classes_ = np.array(classes)[self._columns]
        return self

    def predict_proba(self, X: Rows) -> Floats:
        """Return the probabilities, [rows, classes], with columns in the order of `classes_`."""
        check_is_fitted(self)
        return self.classifier_.predict_proba(X)[:, self._columns]

    def predict(self, X: Rows) -> Any:
        """Return each row's label, or None if it has no text; or indicators, if `y` held them."""
        check_is_fitted(self)
        # scikit-learn expects one of `classes_` for every text, even for an unfamiliar one.
        answers = self.classifier_.predict(X, label_unfamiliar=True)
        classes = self.classifier_.classes
        if self.classifier_.schema.multi_label:
            marks = [[label in (answer or []) for label in classes] for answer in answers]
            return np.array(marks, int).reshape(-1, len(classes))
        own = dict(zip((classes[column] for column in self._columns), self.classes_, strict=True))
        kind = object if None in answers else self.classes_.dtype
        return np.array([own.get(answer) for answer in answers], kind)

    def score(self, X: Rows, y: Rows, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label. A row with no text counts as wrong."""
        answers, targets = self.predict(X).tolist(), _targets(y)
        if self.classifier_.schema.multi_label:
            classes = self.classifier_.classes
            answers = [indicated(answer, classes) for answer in answers]
            targets = [indicated(target, classes) for target in targets]
        missing = set(map(fold, missing_marks(self.missing)))
        labelled = [x is not None and fold(cells.as_text(x)) not in missing for x in targets]
        if not any(labelled):
            raise InputError("No row of y has a label, so there is no accuracy to measure.")
        right = np.array([answer == x for answer, x in zip(answers, targets, strict=True)])
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(right[labelled], weights=weights))
