"""The student under onnxruntime, which needs neither torch nor transformers."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from pet.arrays import ABSENT, Bools, Floats
from pet.data.label_space import LabelSpace
from pet.errors import PetError
from pet.example import Example
from pet.inference import folder as saved
from pet.inference.blueprint import Blueprint
from pet.inference.graph import serialized_graph, word_embeddings
from pet.inference.session import Session
from pet.text.encoding import Encoder
from pet.text.saved_tokenizer import SavedTokenizer
from pet.text.tokens import Views, flat, in_blocks, shortened


class BaseStudent(ABC):
    """The distilled model. `segments` names the fields that make up each of its texts."""

    def __init__(self, encoder: Encoder, segments: list[list[str]]) -> None:
        self.encoder, self.segments = encoder, segments
        self.fields = [name for segment in segments for name in segment]
        self.max_length = encoder.max_length

    def encode(self, rows: Sequence[Example]) -> list[Views]:
        """Tokenize each row, with the fields of each segment joined by spaces."""
        return self.encoder.encode_joined(self.segments, rows)

    @abstractmethod
    def score(self, rows: Sequence[Example], labels: int) -> tuple[Floats, int]:
        """Return the [rows, labels] logits, and how many rows were shortened."""

    @abstractmethod
    def save(self, folder: Path, entry: dict[str, Any]) -> None:
        """Write the model and its tokenizer, with `entry` under `pet` in config.json."""


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    """Turn any failure to load or run the folder's files into a message."""
    try:
        yield
    except (PetError, MemoryError):
        raise
    except Exception as error:  # onnxruntime, safetensors and tokenizers share no narrower class.
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise PetError(
            f"Cannot load classifier {str(folder)!r}: {cause}. Copy its folder again whole."
        ) from None


class OnnxStudent(BaseStudent):
    """A saved student. It holds its files in memory, so that its folder may go."""

    def __init__(
        self,
        folder: Path,
        segments: list[list[str]],
        max_length: int,
        network: Blueprint | Path,
    ) -> None:
        """`network` says how to build the network from the weights, or is an exported model."""
        self._folder = folder
        self.blueprint = network if isinstance(network, Blueprint) else None
        self._sessions: dict[bool, Session] = {}
        self._lock = Lock()
        self._close_calls: Callable[[Floats], Bools] | None = None
        with _explaining(folder):
            names = (saved.CONFIG, saved.TOKENIZER, saved.TOKENIZER_CONFIG)
            self._files = {name: (folder / name).read_bytes() for name in names}
            if isinstance(network, Blueprint):
                self._weights = load_file(saved.network_file(folder))
                typed = network.typed
            else:
                self._files[network.name] = network.read_bytes()
                self._sessions[False] = Session(self._files[network.name])
                typed = "token_type_ids" in self._sessions[False].inputs
            definition, config = self._files[saved.TOKENIZER], self._files[saved.TOKENIZER_CONFIG]
            tokenizer = SavedTokenizer(definition, config, typed)
            super().__init__(Encoder(tokenizer, max_length), segments)

    @property
    def can_use_int8(self) -> bool:
        """Whether it has layers to quantize. The top layer always stays in fp32."""
        return bool(self.blueprint and self.blueprint.layers[1:])

    def use_int8(self, space: LabelSpace, threshold: float, margin: float) -> None:
        """Score in int8, and again in fp32 any row that is within `margin` of another answer."""
        if self.can_use_int8:
            self._close_calls = lambda logits: space.margins(logits, threshold) < margin

    def session(self, int8: bool) -> Session:
        """Return the network in int8 or fp32, which is built when it is first needed."""
        with self._lock:
            if int8 not in self._sessions:
                assert self.blueprint
                words = word_embeddings(self.blueprint, self._weights)
                graph = serialized_graph(self.blueprint, self._weights, int8)
                self._sessions[int8] = Session(graph, {"words": words})
            return self._sessions[int8]

    def logits(self, examples: Sequence[Views], labels: int, int8: bool = False) -> Floats:
        """Return [examples, labels]. One input gives all logits, or each candidate's its own."""
        logits = np.full((len(examples), labels), ABSENT, np.float32)
        with _explaining(self._folder):
            outputs = iter(self.session(int8).logits(flat(examples)))
            for row, views in zip(logits, examples, strict=True):
                found = np.concatenate([*islice(outputs, len(views))])
                row[: len(found)] = found
            if not np.isfinite(logits).all():
                raise ValueError("its outputs are not numbers")
        return logits

    def score(self, rows: Sequence[Example], labels: int) -> tuple[Floats, int]:
        """Return the [rows, labels] logits, and how many rows were shortened."""
        parts: list[Floats] = [np.empty((0, labels), np.float32)]
        count = 0
        for examples in map(self.encode, in_blocks(rows)):
            parts.append(logits := self.logits(examples, labels, int8=bool(self._close_calls)))
            if self._close_calls and (close := np.flatnonzero(self._close_calls(logits)).tolist()):
                logits[close] = self.logits([examples[row] for row in close], labels)
            count += sum(map(shortened, examples))
        return np.concatenate(parts), count

    def save(self, folder: Path, entry: dict[str, Any]) -> None:
        """Write the files that it was loaded from, with `entry` under `pet` in config.json."""
        folder.mkdir(exist_ok=True)
        for name, content in self._files.items():
            (folder / name).write_bytes(content)
        config = json.loads(self._files[saved.CONFIG])
        config["pet"] = entry | {"segments": self.segments}
        (folder / saved.CONFIG).write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")
        if self.blueprint:
            save_file(self._weights, folder / saved.WEIGHTS, {"format": "pt"})
