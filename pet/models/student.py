"""The student under torch, which is saved as a standard Hugging Face folder."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import torch

from pet.arrays import Floats
from pet.config.choices import Precision
from pet.example import Example
from pet.inference.student import BaseStudent
from pet.models.checkpoint import Checkpoint, quiet
from pet.models.device import Runtime
from pet.models.network import SequenceClassifier
from pet.models.scorers.base import Head
from pet.text.encoding import Encoder
from pet.text.tokens import shortened


def _narrowed(weight: torch.Tensor) -> torch.Tensor:
    """Return the tensor in fp16 if that loses nothing, and else as it is."""
    exact = weight.is_floating_point() and torch.equal(weight.half().float(), weight)
    return weight.half() if exact else weight


class Student(BaseStudent):
    """A student that torch runs, on any device."""

    def __init__(
        self, model: Any, encoder: Encoder, segments: list[list[str]], precision: Precision = "fp32"
    ) -> None:
        """In fp32, every machine and plain transformers give the same labels."""
        super().__init__(encoder, segments)
        self.model = model
        self._network = SequenceClassifier(model, 1, Runtime.choose(precision))

    @classmethod
    def load(
        cls, folder: Path, segments: list[list[str]], max_length: int, precision: Precision = "fp32"
    ) -> Self:
        """Open a saved student. No code in the folder is run."""
        checkpoint = Checkpoint(str(folder), "classifier", stored=True)
        return cls(checkpoint.classifier(), checkpoint.encoder(max_length), segments, precision)

    @torch.no_grad()
    def round_weights(self) -> None:
        """Round the weights to the nearest that fp16 holds, so that `save` needs half the space."""
        for weight in self.model.parameters():
            if max(-weight.min(), weight.max()) <= torch.finfo(torch.half).max:
                weight.copy_(weight.half())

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
        # The config says fp32, and so transformers widens the weights again as it loads them.
        weights = {name: _narrowed(each) for name, each in self.model.state_dict().items()}
        with quiet():
            self.model.save_pretrained(folder, state_dict=weights)
            tokenizer.save_pretrained(folder)
