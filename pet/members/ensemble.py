"""Fitted members with their combiner, as a model that predicts and can be saved."""

from collections.abc import Sequence
from copy import copy
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field
from safetensors import SafetensorError
from safetensors.numpy import load_file

from pet.arrays import ABSENT, Floats
from pet.ensemble.combiner import Combiner
from pet.errors import PetError
from pet.example import Example
from pet.members.base import Member, SavedEnsemble
from pet.members.kinds import KINDS
from pet.runtime.files import write_json
from pet.text.tokens import in_blocks
from pet.training.cached import save_state


class _StoredGroup(BaseModel):
    kind: str
    name: str
    description: dict[str, Any]
    repetitions: int


class StoredEnsemble(BaseModel):
    """An ensemble's part of config.json."""

    groups: Annotated[list[_StoredGroup], Field(min_length=1)]
    combiner: Combiner
    fields: list[str]


def _state_file(folder: Path, group: int, repetition: int) -> Path:
    return folder / f"model.{group}-{repetition}.safetensors"


class Ensemble:
    """Predicts with every member and merges their logits. Untrained, it is a zero-shot model."""

    def __init__(
        self, members: Sequence[Member[Any]], combiner: Combiner, fields: list[str], max_length: int
    ) -> None:
        """A member's repetitions follow one another in `members`."""
        self.combiner = combiner
        self.fields = fields
        self.max_length = max_length
        self._groups = [list(group) for _, group in groupby(members, lambda member: member.name)]
        models = (checkpoint for member in members for checkpoint in member.checkpoints)
        self.encoder = next((model.encoder(max_length) for model in models), None)
        """The tokenizer of its first model, which tells real words from names and gibberish."""
        self._lock = Lock()  # Members take turns in one network, and a server has threads.

    def score(self, rows: Sequence[Example], labels: int) -> tuple[Floats, int]:
        """Return the [rows, labels] logits, and how many rows were shortened."""
        parts, shortened = [np.empty((0, labels))], 0
        for block in in_blocks(rows):
            tables = []
            with self._lock:
                for group in self._groups:
                    inputs = group[0].encode(block)
                    tables += [member.logits(inputs) for member in group]
            logits = self.combiner.transform(tables, [row.language for row in block])[:, :labels]
            parts.append(
                np.pad(logits, [(0, 0), (0, labels - logits.shape[1])], constant_values=ABSENT)
            )
            shortened += int(np.any([x[0].shortened(block) for x in self._groups], axis=0).sum())
        return np.concatenate(parts), shortened

    def save(self, folder: Path, entry: dict[str, Any]) -> None:
        """Write each member's state and files, and a config.json that holds `entry` too."""
        folder.mkdir(exist_ok=True)
        groups = []
        for index, group in enumerate(self._groups):
            with self._lock:
                description = group[0].save(folder)
            stored = {"kind": group[0].kind, "name": group[0].name, "repetitions": len(group)}
            groups.append(stored | {"description": description})
            for repetition, member in enumerate(group):
                save_state(member.state, _state_file(folder, index, repetition))
        own = {"groups": groups, "combiner": self.combiner.model_dump(), "fields": self.fields}
        write_json(folder / "config.json", {"pet": entry | {"ensemble": own}})

    @classmethod
    def load(cls, stored: StoredEnsemble, saved: SavedEnsemble, max_length: int) -> Self:
        """Open each member through its registered kind. No code in the folder is run."""
        members = []
        for index, group in enumerate(stored.groups):
            if group.kind not in KINDS:
                raise PetError(
                    f"{saved.folder} has a member of the kind {group.kind!r}, which is not "
                    "registered. Upgrade pet-fewshot, or register that kind before loading."
                )
            untrained = KINDS[group.kind].load(group.name, group.description, saved)
            for repetition in range(group.repetitions):
                path = _state_file(saved.folder, index, repetition)
                members.append(member := copy(untrained))
                try:
                    member.state = load_file(path)
                except (OSError, SafetensorError):
                    raise PetError(
                        f"{path} is missing or damaged. Copy the classifier's folder whole."
                    ) from None
        return cls(members, stored.combiner, stored.fields, max_length)
