"""The trained classifier: its folder, and the predictions from it."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from pet.arrays import ABSENT, Floats
from pet.config.choices import Precision
from pet.config.documents import validated
from pet.config.schema import Schema
from pet.data.formats.grid import Record
from pet.data.frames import Rows, python_records
from pet.data.label_space import LabelSpace
from pet.data.reshaping import read_examples
from pet.data.writing import checked_threshold
from pet.errors import PetError
from pet.example import Example
from pet.members.base import SavedEnsemble
from pet.members.ensemble import Ensemble, StoredEnsemble
from pet.models.checkpoint import Checkpoint
from pet.models.student import Student
from pet.reporting.card import model_card
from pet.runtime.files import read_json
from pet.runtime.ownership import replacing

FORMATS = (1, 2, 3, 4)
"""Format 2 adds `reads` and `labels`, format 3 is multi-label with a `threshold`, and format 4 is
an ensemble. A folder has the first format that can hold it."""


class _Stored(BaseModel):
    """Our entry in config.json."""

    segments: list[list[str]] = Field([[]], min_length=1, max_length=2)
    max_length: int
    origin: dict[str, Any]
    classes: list[Any]
    reads: Schema | None = None
    labels: list[str] | None = None
    ensemble: StoredEnsemble | None = None
    threshold: float = 0


def _ensemble_of_0_4_0(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Describe in format 4 an ensemble of format 2 or 3, whose other files need no change."""
    try:
        old = entry["ensemble"]
        shared = {"layers": old["layers"], "max_length": entry["max_length"]}
        groups = [
            {
                "kind": "cloze",
                "name": each["pattern"]["name"],
                "repetitions": len(each["shares"]),
                "description": {"pattern": each["pattern"], "base": each["base"], **shared},
            }
            for each in old["panels"]
        ]
        factors = [factor for each in old["panels"] for factor in each["shares"]]
        weights = [factor / sum(factors) for factor in factors]
        combiner = {"weights": weights, "coefficients": factors, "bias": old["bias"]}
        return {"groups": groups, "combiner": combiner, "fields": entry["reads"]["fields"]}
    except (KeyError, TypeError):
        raise PetError(f"{folder}/config.json is damaged. Copy it again.") from None


def _entry(folder: Path) -> _Stored:
    try:
        config = read_json(folder / "config.json")
    except (OSError, ValueError, RecursionError):
        raise PetError(
            f"{folder} holds no classifier. Give the folder with a whole config.json in it, such "
            "as outputs/classifier."
        ) from None
    entry = config.get("pet") if isinstance(config, dict) else None
    if not isinstance(entry, dict):
        raise PetError(f"{folder} holds a model, but not a classifier that pet trained.")
    if entry.get("format") not in FORMATS:
        raise PetError(
            f"{folder} has format {entry.get('format')!r}, and this release reads up to "
            f"{FORMATS[-1]}. Upgrade pet-fewshot."
        )
    if entry["format"] < 4 and "ensemble" in entry:
        entry = entry | {"ensemble": _ensemble_of_0_4_0(entry, folder)}
    stored = validated(_Stored, entry, f"{folder}/config.json")
    if not (stored.labels if stored.ensemble else stored.segments[0]):
        raise PetError(f"{folder}/config.json lacks its segments or labels. Copy it again.")
    return stored


def _has_text(row: Example) -> bool:
    return any(row.fields.values())


class Classifier:
    """Labels texts. A row is a string, or a mapping if the classifier reads several fields."""

    def __init__(
        self,
        model: Student | Ensemble,
        schema: Schema,
        labels: list[str],
        origin: dict[str, Any],
        threshold: float = 0,
    ) -> None:
        self.model, self.labels, self.origin = model, labels, origin
        self.threshold = threshold
        """In a multi-label task, the probability from which a label applies by default."""
        self.schema = schema.reading(model.fields, language=isinstance(model, Ensemble))
        self.space = LabelSpace.of(schema, labels)
        self.fields = self.schema.columns
        self.classes: list[Any] = list(labels)
        """What `predict` returns for each label: its name, or the number that `fit` was given."""
        self.metrics: dict[str, Any] = {}
        """What `fit` measured. A pickle keeps it, but `save` does not."""
        self._precision: Precision = "fp32"
        self._warned_of_length = False

    @classmethod
    def load(cls, folder: str | Path, precision: Precision = "fp32") -> "Classifier":
        """Open a saved classifier.

        Another `precision`, such as `auto`, is faster, and moves the probabilities a little.
        """
        stored = _entry(Path(folder))
        schema = stored.reads or Schema(fields=[])
        model: Student | Ensemble
        if stored.ensemble:
            saved = SavedEnsemble(
                Path(folder), LabelSpace.of(schema, stored.labels or []), precision
            )
            model = Ensemble.load(stored.ensemble, saved, stored.max_length)
        else:
            checkpoint = Checkpoint(str(folder), "classifier", stored=True)
            encoder, names = checkpoint.encoder(stored.max_length), checkpoint.config.id2label
            model = Student(checkpoint.classifier(), encoder, stored.segments, precision)
        labels = stored.labels or [names[index] for index in range(len(names))]
        classifier = cls(model, schema, labels, stored.origin, stored.threshold)
        classifier.classes = stored.classes
        classifier._precision = precision
        return classifier

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write a folder that needs nothing else. Plain transformers opens a student's too.

        An earlier classifier in `folder` is replaced. If it was edited, that takes `force`.
        """
        with replacing(Path(folder), force, "classifier") as draft:
            self.write(draft)

    def write(self, folder: Path) -> None:
        """Write its files into a new folder, without the safeguards of `save`."""
        model, length = self.model, self.model.max_length
        entry = {"format": 1, "max_length": length, "origin": self.origin, "classes": self.classes}
        if isinstance(model, Ensemble) or self.schema != Schema(fields=model.fields):
            reads = self.schema.model_dump(exclude_defaults=True)
            entry |= {"format": 2, "reads": reads, "labels": self.labels}
        if self.schema.multi_label:
            entry |= {"format": 3, "threshold": self.threshold}
        if isinstance(model, Ensemble):
            entry["format"] = 4
        segments = model.segments if isinstance(model, Student) else None
        model.save(folder, entry)
        card = model_card(self.labels, self.schema, segments, length, self.origin)
        (folder / "README.md").write_text(card, encoding="utf-8")

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the saved folder's files, which open on any device and in later releases."""
        with tempfile.TemporaryDirectory() as name:
            self.write(folder := Path(name))
            paths = filter(Path.is_file, folder.rglob("*"))
            files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        attributes = {name: value for name, value in vars(self).items() if name[0] != "_"}
        del attributes["model"], attributes["schema"], attributes["space"]
        return {"files": files, "precision": self._precision, "attributes": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in state["files"].items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            loaded = Classifier.load(folder, state["precision"])
        vars(self).update(vars(loaded) | state["attributes"])

    def examples(self, rows: Rows) -> list[Example]:
        """Return the examples in strings, dicts or a dataframe, in order."""
        return [
            example
            for number, record in python_records(rows, "The input", self.fields)
            for _, example in read_examples(record, self.schema, f"input:{number}", f"Row {number}")
        ]

    def score(self, rows: Sequence[Example]) -> tuple[Floats, int]:
        """Return the logits, [rows, labels], and how many rows were shortened.

        A row with no text gets equal logits, which are no answer. In a multi-label task they are
        so low that no label applies.
        """
        width = self.space.width(rows)
        with_text = [number for number, row in enumerate(rows) if _has_text(row)]
        scores, shortened = self.model.score([rows[number] for number in with_text], width)
        logits = np.full((len(rows), width), ABSENT, scores.dtype)
        logits[with_text] = scores
        return logits, shortened

    def _probabilities(self, rows: Sequence[Example], stacklevel: int) -> Floats:
        logits, shortened = self.score(rows)
        if shortened and not self._warned_of_length:
            self._warned_of_length = True
            warnings.warn(
                f"Shortened {shortened} text(s) to fit max_length, {self.model.max_length} tokens. "
                "To read more of each, train with a larger max_length.",
                stacklevel=stacklevel,
            )
        return self.space.probabilities(logits)

    def predict_proba(self, rows: Rows) -> Floats:
        """Return the probabilities, [rows, labels], in the order of `labels` or of the candidates.

        For a row with no text they are all equal, or all 0 in a multi-label task.
        """
        return self._probabilities(self.examples(rows), stacklevel=3)

    def predict(self, rows: Rows, threshold: float | None = None) -> list[Any]:
        """Return each row's label or best candidate, or its list of labels in a multi-label task.

        The label is None if the row has no text, if no probability reaches `threshold`, or if free
        generation gave no label.
        """
        return [answer["label"] for answer in self.predictions(rows, self.classes, threshold)]

    def predictions(self, rows: Rows, names: list[Any], threshold: float | None) -> list[Record]:
        """Return each row's label and probabilities, with the labels called by `names`."""
        space = LabelSpace.of(self.schema, names)
        least = checked_threshold(threshold, self.threshold)
        examples = self.examples(rows)
        pairs = zip(examples, self._probabilities(examples, stacklevel=4), strict=True)
        return [space.prediction(row if _has_text(row) else None, own, least) for row, own in pairs]
