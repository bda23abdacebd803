"""Members that predict together, stored as each base model and what each member changed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from pet.arrays import Floats
from pet.config.choices import Precision
from pet.config.params import Layers
from pet.config.patterns import Pattern
from pet.data.example import Example
from pet.ensemble.bias import without
from pet.errors import PetError
from pet.models.checkpoint import Checkpoint, quiet
from pet.models.device import Runtime
from pet.models.network import MaskedLm, restore
from pet.models.scorers.kinds import scorer_for
from pet.runtime.files import write_json
from pet.text.tokens import attach, flat, regroup, shortened
from pet.text.verbalizer import PatternEncoder


@dataclass(frozen=True)
class Panel:
    """The members of one pattern."""

    encode: PatternEncoder
    network: MaskedLm
    members: Sequence[tuple[float, dict[str, Tensor] | None]]
    """Each one's share of the mean, and its weights; None for those that the network holds."""


class _StoredPanel(BaseModel):
    pattern: Pattern
    base: int
    shares: list[float]


class StoredCommittee(BaseModel):
    panels: Annotated[list[_StoredPanel], Field(min_length=1)]
    layers: Layers
    bias: dict[str, list[float]]


def _member_file(folder: Path, panel: int, member: int) -> Path:
    return folder / f"model.{panel}-{member}.safetensors"


class Committee:
    def __init__(
        self,
        panels: list[Panel],
        bias: dict[str, Floats],
        layers: int | Literal["all"],
        multi_label: bool = False,
    ) -> None:
        self._panels, self._bias, self._layers = panels, bias, layers
        self._level = multi_label  # A blank's logits have a level of their own in each row.
        templates = [panel.encode.pattern.template for panel in panels]
        self.fields = list(dict.fromkeys(name for each in templates for name in each.fields))
        self.max_length = max(panel.encode.encoder.max_length for panel in panels)
        self._lock = Lock()  # Members take turns in one network, and a server has threads.

    def score(self, rows: Sequence[Example], labels: int) -> tuple[Floats, int]:
        """The rows' logits, and how many rows were shortened."""
        total, cut = np.zeros((len(rows), labels)), np.zeros(len(rows), bool)
        for panel in self._panels if rows else []:
            examples, network = panel.encode(rows), panel.network
            cut |= np.array([shortened(views) for views in examples])
            if len(panel.members) > 1 and network.packed and network.packed.frozen_layers:
                frozen = network.run_frozen(flat(examples))
                examples = regroup(attach(flat(examples), frozen.__getitem__), examples)
            scorer = scorer_for(panel.encode, network, labels)
            for share, weights in panel.members:
                with self._lock:
                    if weights:
                        restore(scorer.weights, weights)
                    scores = scorer.score(examples)
                total += share * (scores - self._level * scores.mean(axis=1, keepdims=True))
        return without(total, [row.language for row in rows], self._bias), int(cut.sum())

    def save(self, folder: Path, entry: dict[str, Any]) -> None:
        bases: list[MaskedLm] = []
        stored = []
        for index, panel in enumerate(self._panels):
            members = [weights for _, weights in panel.members if weights]
            if panel.network not in bases:
                base = folder / f"base-{len(bases)}"
                bases.append(panel.network)
                with self._lock, quiet():
                    # Whichever member it last held, the saved base is the same.
                    restore(panel.network.weights, members[0])
                    panel.network.model.save_pretrained(base)
                    panel.encode.encoder.tokenizer.save_pretrained(base)
            for number, weights in enumerate(members):
                save_file(weights, _member_file(folder, index, number))
            stored.append(
                {
                    "pattern": asdict(replace(panel.encode.pattern, model=None)),
                    "base": bases.index(panel.network),
                    "shares": [share for share, _ in panel.members],
                }
            )
        bias = {language: offset.tolist() for language, offset in self._bias.items()}
        own = {"panels": stored, "layers": self._layers, "bias": bias}
        write_json(folder / "config.json", {"pet": entry | {"ensemble": own}})

    @classmethod
    def load(
        cls,
        folder: Path,
        stored: StoredCommittee,
        max_length: int,
        multi_label: bool,
        precision: Precision,
    ) -> "Committee":
        bases, panels = {}, []
        for base in {entry.base for entry in stored.panels}:
            if not (path := folder / f"base-{base}").is_dir():
                raise PetError(f"{path} is missing. Copy the classifier's folder whole.")
            checkpoint = Checkpoint(str(path), "classifier", stored=True)
            network = MaskedLm(checkpoint.masked_lm(), stored.layers, Runtime.choose(precision))
            bases[base] = network, checkpoint.encoder(max_length)
        for index, entry in enumerate(stored.panels):
            network, encoder = bases[entry.base]
            members = [
                (share, _weights(_member_file(folder, index, number), network))
                for number, share in enumerate(entry.shares)
            ]
            panels.append(Panel(PatternEncoder(entry.pattern, encoder), network, members))
        bias = {language: np.array(offset) for language, offset in stored.bias.items()}
        return cls(panels, bias, stored.layers, multi_label)


def _weights(path: Path, network: MaskedLm) -> dict[str, Tensor]:
    try:
        weights = load_file(path)
    except (OSError, SafetensorError):
        weights = {}
    if not network.weights.keys() <= weights.keys():
        raise PetError(f"{path} is missing or damaged. Copy the classifier's folder whole.")
    return weights
