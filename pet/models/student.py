"""A sequence classifier with its tokenizer, kept as a standard Hugging Face folder."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from pet.arrays import Floats
from pet.config.choices import Precision
from pet.example import Example
from pet.models.checkpoint import quiet
from pet.models.device import Runtime
from pet.models.network import SequenceClassifier
from pet.models.scorers.base import Head
from pet.text.encoding import Encoder
from pet.text.tokens import Views, shortened


class Student:
    """The distilled model. `segments` names the fields that make up each of its texts."""

    def __init__(
        self, model: Any, encoder: Encoder, segments: list[list[str]], precision: Precision = "fp32"
    ) -> None:
        """In fp32, every machine and plain transformers give the same labels."""
        self.model, self.encoder, self.segments = model, encoder, segments
        self.fields = [name for segment in segments for name in segment]
        self.max_length = encoder.max_length
        self._network = SequenceClassifier(model, 1, Runtime.choose(precision))

    def encode(self, rows: Sequence[Example]) -> list[Views]:
        """Tokenize each row, with the fields of each segment joined by spaces."""
        return self.encoder.encode_joined(self.segments, rows)

    def score(self, rows: Sequence[Example], labels: int) -> tuple[Floats, int]:
        """Return the [rows, labels] logits, and how many rows were shortened."""
        examples = self.encode(rows)
        return Head(self._network, labels).score(examples), sum(map(shortened, examples))

    def save(self, folder: Path, entry: dict[str, Any]) -> None:
        """Write the model and its tokenizer, with `entry` under `pet` in config.json."""
        tokenizer = deepcopy(self.encoder.tokenizer)
        self.model.config.pet = entry | {"segments": self.segments}
        # With these, plain transformers shortens texts and spells out special tokens as we do.
        tokenizer.model_max_length = self.max_length
        tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = True
        with quiet():
            self.model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
