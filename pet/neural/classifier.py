"""The trained classifier: a standard Hugging Face folder, and the predictions from it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pet.neural.checkpoint import Checkpoint, quiet
from pet.neural.device import Runtime
from pet.neural.network import SequenceClassifier
from pet.neural.scorer import Head, Views
from pet.numeric.encoding import Encoder
from pet.values.errors import PetError, listing
from pet.values.files import publishing, require_classifier_slot
from pet.values.logits import Floats, softmax
from pet.values.pattern import joined

FORMAT = 1
Row = str | Mapping[str, str]


class Classifier:
    """Labels texts. A row is a string, or a mapping if the classifier reads several fields."""

    def __init__(self, model: Any, encoder: Encoder, segments: list[list[str]]) -> None:
        self.labels: list[str] = [model.config.id2label[i] for i in range(model.config.num_labels)]
        self.fields = [name for segment in segments for name in segment]
        self.segments, self.encoder, self._model = segments, encoder, model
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
        stored = getattr(checkpoint.config, "pet", None)
        if not stored:
            raise PetError(f"{folder} holds a model, but not a classifier that pet trained.")
        if stored["format"] > FORMAT:
            raise PetError(f"{folder} was saved by a newer release. Upgrade pet-fewshot.")
        encoder = checkpoint.encoder(stored["max_length"])
        return cls(checkpoint.classifier(), encoder, stored["segments"])

    def save(self, folder: str | Path) -> None:
        require_classifier_slot(Path(folder))
        tokenizer, length = self.encoder.tokenizer, self.encoder.max_length
        self._model.config.pet = {"format": FORMAT, "segments": self.segments, "max_length": length}
        # With these, plain transformers shortens texts and spells out special tokens as we do.
        tokenizer.model_max_length = length
        tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = True
        with publishing(Path(folder)) as draft, quiet():
            self._model.save_pretrained(draft)
            tokenizer.save_pretrained(draft)

    def encode(self, rows: Sequence[Row]) -> list[Views]:
        if isinstance(rows, str):
            raise PetError("Give a list of texts, even for one: predict([text]).")
        texts = [{self.fields[0]: row} if isinstance(row, str) else row for row in rows]
        for number, row in enumerate(texts):
            if missing := [name for name in self.fields if not isinstance(row.get(name), str)]:
                raise PetError(f"Row {number} has no text under {listing(missing)}.")
        return [(tokens,) for tokens in self.encoder.encode(joined(self.segments), texts)]

    def logits(self, examples: Sequence[Views]) -> Floats:
        return self._head.score(examples)

    def predict_proba(self, rows: Sequence[Row]) -> Floats:
        """[rows, labels], with columns in the order of `labels`."""
        return softmax(self.logits(self.encode(rows)))

    def predict(self, rows: Sequence[Row]) -> list[str]:
        return [self.labels[index] for index in self.predict_proba(rows).argmax(axis=1)]
