"""The trained classifier: a standard Hugging Face folder, and the predictions from it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from pet.data import cells
from pet.neural.checkpoint import Checkpoint, quiet
from pet.neural.device import Runtime
from pet.neural.network import SequenceClassifier
from pet.neural.scorer import Head, Views
from pet.numeric.encoding import Encoder
from pet.values.card import model_card
from pet.values.errors import PetError, validated
from pet.values.example import Example
from pet.values.files import publishing, require_classifier_slot
from pet.values.logits import Floats, softmax

FORMAT = 1


class _Stored(BaseModel):
    """Our entry in config.json."""

    format: int
    segments: list[Annotated[list[str], Field(min_length=1)]] = Field(min_length=1, max_length=2)
    max_length: int
    origin: dict[str, Any]
    classes: list[Any]


class Classifier:
    """Labels texts. A row is a string, or a mapping if the classifier reads several fields."""

    def __init__(
        self, model: Any, encoder: Encoder, segments: list[list[str]], origin: dict[str, Any]
    ) -> None:
        self.model, self.encoder, self.segments, self.origin = model, encoder, segments, origin
        self.fields = [name for segment in segments for name in segment]
        self.labels: list[str] = [model.config.id2label[i] for i in range(model.config.num_labels)]
        self.classes: list[Any] = list(self.labels)
        """What `predict` returns for each label: its name, or the number that `fit` was given."""
        self.metrics: dict[str, Any] = {}
        """What `fit` measured. It is not saved."""
        # fp32, so that every machine and plain transformers give the same labels.
        self._head = Head(SequenceClassifier(model, "all", Runtime.choose("fp32")))

    @classmethod
    def load(cls, folder: str | Path) -> "Classifier":
        if not Path(folder, "config.json").is_file():
            raise PetError(
                f"{folder} holds no classifier. Give the folder with config.json in it, such as "
                "outputs/classifier."
            )
        checkpoint = Checkpoint(str(folder), "classifier")
        entry = getattr(checkpoint.config, "pet", None)
        if not isinstance(entry, dict):
            raise PetError(f"{folder} holds a model, but not a classifier that pet trained.")
        if entry.get("format") != FORMAT:
            raise PetError(
                f"{folder} has format {entry.get('format')!r}, and this release reads {FORMAT}. "
                "Upgrade pet-fewshot."
            )
        stored = validated(_Stored, entry, f"{folder}/config.json")
        encoder = checkpoint.encoder(stored.max_length)
        classifier = cls(checkpoint.classifier(), encoder, stored.segments, stored.origin)
        classifier.classes = stored.classes
        return classifier

    def save(self, folder: str | Path) -> None:
        """Write a folder that needs nothing else, and that plain transformers opens too."""
        require_classifier_slot(Path(folder))
        tokenizer, length = self.encoder.tokenizer, self.encoder.max_length
        self.model.config.pet = _Stored(
            format=FORMAT,
            segments=self.segments,
            max_length=length,
            origin=self.origin,
            classes=self.classes,
        ).model_dump()
        # With these, plain transformers shortens texts and spells out special tokens as we do.
        tokenizer.model_max_length = length
        tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = True
        with publishing(Path(folder)) as draft, quiet():
            self.model.save_pretrained(draft)
            tokenizer.save_pretrained(draft)
            card = model_card(self.labels, self.segments, length, self.origin)
            (draft / "README.md").write_text(card, encoding="utf-8")

    def encode(self, rows: cells.Rows) -> list[Views]:
        records = cells.python_records(rows, "The input", self.fields[0])
        texts = [cells.texts(record, self.fields, f"Row {n}") for n, record in records]
        return [(tokens,) for tokens in self.encoder.encode_joined(self.segments, texts)]

    def logits(self, examples: Sequence[Views]) -> Floats:
        return self._head.score(examples)

    def score(self, rows: list[Example]) -> tuple[Floats, int]:
        """The rows' logits, and how many rows were shortened."""
        examples = self.encode([row.fields for row in rows])
        return self.logits(examples), sum(tokens.truncated for (tokens,) in examples)

    def predict_proba(self, rows: cells.Rows) -> Floats:
        """[rows, labels], with columns in the order of `labels`."""
        return softmax(self.logits(self.encode(rows)))

    def predict(self, rows: cells.Rows) -> list[Any]:
        return [self.classes[index] for index in self.predict_proba(rows).argmax(axis=1)]
