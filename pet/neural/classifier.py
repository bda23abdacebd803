"""The trained classifier: its folder, and the predictions from it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from pet.data import cells
from pet.data.examples import read_examples
from pet.data.writing import checked_threshold, decide
from pet.neural.checkpoint import Checkpoint
from pet.neural.committee import Committee, StoredCommittee
from pet.neural.student import Student
from pet.values.card import model_card
from pet.values.choices import Precision
from pet.values.documents import validated
from pet.values.errors import PetError
from pet.values.example import Example
from pet.values.files import read_json
from pet.values.logits import Floats
from pet.values.ownership import replacing
from pet.values.schema import Schema

FORMATS = (1, 2, 3)
"""Format 2 adds `reads`, `labels` and `ensemble`, and format 3 is multi-label, with `threshold`.
A folder has the first format that can hold it."""


class _Stored(BaseModel):
    """Our entry in config.json."""

    segments: list[list[str]] = Field([[]], min_length=1, max_length=2)
    max_length: int
    origin: dict[str, Any]
    classes: list[Any]
    reads: Schema | None = None
    labels: list[str] | None = None
    ensemble: StoredCommittee | None = None
    threshold: float = 0


def _entry(folder: Path) -> _Stored:
    try:
        config = read_json(folder / "config.json")
    except (OSError, UnicodeError, json.JSONDecodeError):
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
    stored = validated(_Stored, entry, f"{folder}/config.json")
    if not (stored.labels if stored.ensemble else stored.segments[0]):
        raise PetError(f"{folder}/config.json lacks its segments or labels. Copy it again.")
    return stored


class Classifier:
    """Labels texts. A row is a string, or a mapping if the classifier reads several fields."""

    def __init__(
        self,
        model: Student | Committee,
        schema: Schema,
        labels: list[str],
        origin: dict[str, Any],
        threshold: float = 0,
    ) -> None:
        self.model, self.labels, self.origin = model, labels, origin
        self.threshold = threshold
        """In a multi-label task, the probability from which a label applies by default."""
        self.schema = schema.reading(model.fields, language=isinstance(model, Committee))
        self.fields = self.schema.columns
        self.classes: list[Any] = list(labels)
        """What `predict` returns for each label: its name, or the number that `fit` was given."""
        self.metrics: dict[str, Any] = {}
        """What `fit` measured. It is not saved."""

    @classmethod
    def load(cls, folder: str | Path, precision: Precision = "fp32") -> "Classifier":
        """Another `precision`, such as `auto`, is faster, and moves the probabilities a little."""
        stored = _entry(Path(folder))
        schema = stored.reads or Schema(fields=[])
        model: Student | Committee
        if stored.ensemble:
            model = Committee.load(
                Path(folder), stored.ensemble, stored.max_length, schema.multi_label, precision
            )
        else:
            checkpoint = Checkpoint(str(folder), "classifier")
            encoder, names = checkpoint.encoder(stored.max_length), checkpoint.config.id2label
            model = Student(checkpoint.classifier(), encoder, stored.segments, precision)
        labels = stored.labels or [names[index] for index in range(len(names))]
        classifier = cls(model, schema, labels, stored.origin, stored.threshold)
        classifier.classes = stored.classes
        return classifier

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write a folder that needs nothing else. Plain transformers opens a student's too.

        An earlier classifier in `folder` is replaced. If it was edited, that takes `force`.
        """
        model, length = self.model, self.model.max_length
        entry = {"format": 1, "max_length": length, "origin": self.origin, "classes": self.classes}
        if isinstance(model, Committee) or self.schema != Schema(fields=model.fields):
            reads = self.schema.model_dump(exclude_defaults=True)
            entry |= {"format": 2, "reads": reads, "labels": self.labels}
        if self.schema.multi_label:
            entry |= {"format": 3, "threshold": self.threshold}
        segments = model.segments if isinstance(model, Student) else None
        with replacing(Path(folder), force, "classifier") as draft:
            model.save(draft, entry)
            card = model_card(self.labels, self.schema, segments, length, self.origin)
            (draft / "README.md").write_text(card, encoding="utf-8")

    def examples(self, rows: cells.Rows) -> list[Example]:
        return [
            example
            for number, record in cells.python_records(rows, "The input", self.fields[0])
            for _, example in read_examples(record, self.schema, f"input:{number}", f"Row {number}")
        ]

    def score(self, rows: Sequence[Example]) -> tuple[Floats, int]:
        """The rows' logits, and how many rows were shortened."""
        return self.model.score(rows, self.schema.width(rows, self.labels))

    def predict_proba(self, rows: cells.Rows) -> Floats:
        """[rows, labels], with columns in the order of `labels`, or of each row's candidates."""
        return self.schema.probabilities(self.score(self.examples(rows))[0])

    def predict(self, rows: cells.Rows, threshold: float | None = None) -> list[Any]:
        """A label a row, or its best listed candidate; in a multi-label task, a list of labels.

        None where no probability reaches `threshold`, or where free generation gave no label.
        """
        schema, least = self.schema, checked_threshold(threshold, self.threshold)
        examples = self.examples(rows)
        return [
            decide(schema.names(row, self.classes), shares, least, schema.multi_label)
            for row, shares in zip(
                examples, schema.probabilities(self.score(examples)[0]), strict=True
            )
        ]
