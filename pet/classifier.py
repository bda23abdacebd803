"""The trained classifier: its folder, and the predictions from it."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np
from pydantic import BaseModel, Field

from pet.arrays import ABSENT, Bools, Floats
from pet.config.choices import Precision
from pet.config.documents import validated
from pet.config.schema import Schema
from pet.data.formats.grid import Record
from pet.data.frames import Rows, python_records
from pet.data.label_space import LabelSpace
from pet.data.reshaping import read_examples
from pet.data.writing import checked_threshold
from pet.errors import PetError, listing
from pet.example import Example
from pet.inference import folder as saved
from pet.inference.familiarity import Familiarity
from pet.inference.precision import precision_curve, threshold_for_target
from pet.inference.profile import Profile
from pet.inference.student import BaseStudent, OnnxStudent
from pet.reporting.card import model_card
from pet.runtime.executor import Executor, Resident
from pet.runtime.files import read_json
from pet.runtime.ownership import replacing

if TYPE_CHECKING:
    from pet.members.ensemble import Ensemble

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
    labels: list[str] = []
    ensemble: dict[str, Any] | None = None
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
    """Return our entry in the folder's config.json, with the labels filled in."""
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
    if not stored.labels and isinstance(names := config.get("id2label"), dict):
        stored.labels = [str(names.get(str(index))) for index in range(len(names))]
    if not (stored.labels and (stored.ensemble or stored.segments[0])):
        raise PetError(f"{folder}/config.json lacks its segments or labels. Copy it again.")
    return stored


def _ensemble(folder: Path, stored: _Stored, space: LabelSpace, precision: Precision) -> "Ensemble":
    from pet.members.base import SavedEnsemble
    from pet.members.ensemble import Ensemble, StoredEnsemble

    described = validated(StoredEnsemble, stored.ensemble, f"{folder}/config.json")
    return Ensemble.load(described, SavedEnsemble(folder, space, precision), stored.max_length)


def _needs_torch(precision: Precision | None) -> bool:
    """Return whether the user asks for a device or a precision that only torch offers."""
    device = os.environ.get("PET_DEVICE", "").strip().lower()
    return precision in ("bf16", "fp16") or device not in ("", "auto", "cpu")


def _has_text(row: Example) -> bool:
    return any(row.fields.values())


class Answers(NamedTuple):
    """The predictions for some rows, and what a user should know about them."""

    records: list[Record]
    """Each row's label and probabilities."""
    shortened: int
    """How many texts were cut to fit."""
    unfamiliar: int
    """How many texts got no label, because they are unlike those of the pool."""


class Classifier:
    """Labels texts. A row is a string, or a mapping if the classifier reads several fields."""

    def __init__(
        self,
        model: "BaseStudent | Ensemble",
        schema: Schema,
        labels: list[str],
        origin: dict[str, Any],
        threshold: float = 0,
    ) -> None:
        self.model, self.labels, self.origin = model, labels, origin
        self.threshold = threshold
        """In a multi-label task, the probability from which a label applies by default."""
        self.schema = schema.reading(model.fields, language=not isinstance(model, BaseStudent))
        self.space = LabelSpace.of(schema, labels)
        self.fields = self.schema.columns
        self.classes: list[Any] = list(labels)
        """What `predict` returns for each label: its name, or the number that `fit` was given."""
        self.metrics: dict[str, Any] = {}
        """What `fit` measured. A pickle keeps it, but `save` does not."""
        self.profile = Profile()
        """What the run found out about it on the pool."""
        self._precision: Precision | None = None
        self._warned_of_length = False

    @classmethod
    def load(cls, folder: str | Path, precision: Precision | None = None) -> "Classifier":
        """Open a saved classifier, or a folder that `pet export` wrote.

        By default it takes the fast path, if its run found that this keeps 99.5% of the labels.
        With the precision `fp32`, it gives the probabilities of plain transformers.
        """
        if precision not in (None, *get_args(Precision)):
            raise PetError(
                f"The precision {precision!r} is none of {listing(get_args(Precision))}."
            )
        stored = _entry(folder := Path(folder))
        schema = stored.reads or Schema(fields=[])
        space = LabelSpace.of(schema, stored.labels)
        profile, changed = Profile.load(folder)
        model: BaseStudent | Ensemble
        if stored.ensemble:
            model = _ensemble(folder, stored, space, precision or "fp32")
        elif saved.is_export(folder) or (profile.blueprint and not _needs_torch(precision)):
            network = profile.blueprint or saved.exported_model(folder)
            model = OnnxStudent(folder, stored.segments, stored.max_length, network)
            if precision == "int8" or (precision != "fp32" and profile.fast_path):
                margin = profile.fast_path.margin if profile.fast_path else 0
                model.use_int8(space, stored.threshold, margin)
        else:
            from pet.models.student import Student

            model = Student.load(folder, stored.segments, stored.max_length, precision or "fp32")
        if changed:
            warnings.warn(
                f"The model in {folder} has changed since it was trained, so what its run measured "
                "no longer holds. It predicts without the fast path.",
                stacklevel=2,
            )
        classifier = cls(model, schema, stored.labels, stored.origin, stored.threshold)
        classifier.classes = stored.classes
        classifier.profile = profile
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
        segments = model.segments if isinstance(model, BaseStudent) else None
        entry = {"format": 1, "max_length": length, "origin": self.origin, "classes": self.classes}
        if not segments or self.schema != Schema(fields=model.fields):
            reads = self.schema.model_dump(exclude_defaults=True)
            entry |= {"format": 2, "reads": reads, "labels": self.labels}
        if self.schema.multi_label:
            entry |= {"format": 3, "threshold": self.threshold}
        if not segments:
            entry["format"] = 4
        model.save(folder, entry)
        self.profile.save(folder)
        card = model_card(self.labels, self.schema, segments, length, self.origin)
        (folder / "README.md").write_text(card, encoding="utf-8")

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the saved folder's files, which open on any device and in later releases."""
        with tempfile.TemporaryDirectory() as name:
            self.write(folder := Path(name))
            paths = filter(Path.is_file, folder.rglob("*"))
            files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        attributes = {name: value for name, value in vars(self).items() if name[0] != "_"}
        del attributes["model"], attributes["schema"], attributes["space"], attributes["profile"]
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

    def familiar(self, rows: Sequence[Example]) -> Bools:
        """Return whether each row is enough like the texts of the pool to be given a label."""
        if not (familiarity := self.profile.familiarity):
            return np.ones(len(rows), bool)
        return familiarity.accepts(rows, self.model.encoder)

    def study(self, pool: Sequence[Example], logits: Floats, teacher: Floats) -> None:
        """Learn when to give no label, from its own and its teacher's logits for the pool.

        Its own `logits` may be those of the first rows only.
        """
        self.profile.familiarity = Familiarity.of(pool, self.model.encoder)
        self.profile.precisions = precision_curve(
            logits, teacher[: len(logits)], self.space, self.threshold
        )

    def threshold_for(self, threshold: float | None, precision_target: float | None) -> float:
        """Return the probability that a label needs. If both are given, the stricter one holds."""
        if precision_target is None:
            return checked_threshold(threshold, self.threshold)
        needed = threshold_for_target(self.profile.precisions, precision_target)
        return max(needed, checked_threshold(threshold, self.threshold))

    def answers(
        self, rows: Sequence[Example], names: list[Any], threshold: float, label_unfamiliar: bool
    ) -> Answers:
        """Predict for examples, with the labels called by `names`."""
        space = LabelSpace.of(self.schema, names)
        logits, shortened = self.score(rows)
        records = [
            space.prediction(row if _has_text(row) else None, own, threshold)
            for row, own in zip(rows, space.probabilities(logits), strict=True)
        ]
        strange = [] if label_unfamiliar else np.flatnonzero(~self.familiar(rows)).tolist()
        for number in strange:
            records[number]["label"] = None
        return Answers(records, shortened, sum(_has_text(rows[number]) for number in strange))

    @property
    def uses_torch(self) -> bool:
        """Whether torch runs it, and so may use a GPU. onnxruntime runs it on the CPU."""
        return not isinstance(self.model, OnnxStudent)

    def stream(
        self,
        executor: Executor,
        threshold: float,
        label_unfamiliar: bool,
        chunks: Iterable[list[Example]],
    ) -> Iterator[Answers]:
        """Yield the `answers` for each chunk of examples in order, wherever `executor` runs."""
        held, labels = Resident(self), self.labels
        return executor.stream(
            lambda rows: held.value.answers(rows, labels, threshold, label_unfamiliar), chunks
        )

    def _warn_of_length(self, shortened: int, stacklevel: int) -> None:
        if shortened and not self._warned_of_length:
            self._warned_of_length = True
            warnings.warn(
                f"Shortened {shortened} text(s) to fit max_length, {self.model.max_length} tokens. "
                "To read more of each, train with a larger max_length.",
                stacklevel=stacklevel,
            )

    def predict_proba(self, rows: Rows) -> Floats:
        """Return the probabilities, [rows, labels], in the order of `labels` or of the candidates.

        For a row with no text they are all equal, or all 0 in a multi-label task.
        """
        logits, shortened = self.score(self.examples(rows))
        self._warn_of_length(shortened, stacklevel=3)
        return self.space.probabilities(logits)

    def predict(
        self,
        rows: Rows,
        threshold: float | None = None,
        *,
        precision_target: float | None = None,
        label_unfamiliar: bool = False,
    ) -> list[Any]:
        """Return each row's label or best candidate, or its list of labels in a multi-label task.

        The label is None if the row has no text, or if free generation gave no label.

        Args:
            rows: Strings, dicts or any library's dataframe.
            threshold: Give no label whose probability is under this.
            precision_target: Give only so many labels that about this share of them is right.
            label_unfamiliar: Label even a text that is unlike any in the pool, such as "asdf qwer".
        """
        least = self.threshold_for(threshold, precision_target)
        return [x["label"] for x in self.predictions(rows, self.classes, least, label_unfamiliar)]

    def predictions(
        self, rows: Rows, names: list[Any], threshold: float | None, label_unfamiliar: bool = False
    ) -> list[Record]:
        """Return each row's label and probabilities, with the labels called by `names`."""
        least = checked_threshold(threshold, self.threshold)
        found = self.answers(self.examples(rows), names, least, label_unfamiliar)
        self._warn_of_length(found.shortened, stacklevel=4)
        return found.records
