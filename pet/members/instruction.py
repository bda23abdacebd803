"""Members that ask an instruction-tuned model the task's question about each text."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from pet.arrays import Floats, Ints
from pet.config.choices import Precision
from pet.config.patterns import Question
from pet.example import Example
from pet.members.base import Context, SavedEnsemble
from pet.members.linear import LinearMember
from pet.members.stored import open_base, save_base
from pet.models.backbone import Backbone
from pet.models.checkpoint import Checkpoint
from pet.models.device import Runtime
from pet.models.instruction import InstructionModel, Prompt
from pet.models.network import Advance, unobserved
from pet.runtime.blocks import Blocks, cached_blocks
from pet.runtime.code import fingerprint_code
from pet.runtime.executor import LOCAL, Executor
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer
from pet.text.tokens import in_blocks

_last_read: WeakKeyDictionary[Backbone[InstructionModel], tuple[str, Floats]] = WeakKeyDictionary()
"""Each model's outputs for the rows that it read last, which its other member asks for next."""


def _backbone(
    checkpoint: Checkpoint, precision: Precision, executor: Executor = LOCAL
) -> Backbone[InstructionModel]:
    def build(source: Checkpoint, runtime: Runtime) -> InstructionModel:
        return InstructionModel(source.generator(), runtime)

    return Backbone(checkpoint, "all", precision, build, executor)


def _read(
    backbone: Backbone[InstructionModel],
    prompt: Prompt,
    block: Sequence[Ints],
    advance: Advance = unobserved,
) -> Floats:
    return backbone.network.read(prompt, block, advance)


class InstructionMember(LinearMember):
    """A head on one of the model's two states, which starts from the answers' log-probabilities.

    The model reads each text once for both members. One has the state from which it answers, and
    the other its mean state over the input.
    """

    kind = "instruction"
    VIEWS = ("answer", "text")

    def __init__(
        self,
        view: str,
        fields: list[str],
        backbone: Backbone[InstructionModel],
        question: Question,
        max_length: int,
    ) -> None:
        checkpoint = backbone.checkpoint
        super().__init__(f"instruction {checkpoint.public_name.rpartition('/')[2]} {view}", fields)
        self.checkpoints = [checkpoint]
        self.view = view
        self._backbone = backbone
        self._question = question
        self._prompt = Prompt(checkpoint, question.instruction, question.answers, max_length)

    @classmethod
    def build(cls, context: Context) -> Iterator[Self]:
        """Yield both members, if the run has an instruction model."""
        if context.instruction_model and context.question:
            checkpoint = Checkpoint(context.instruction_model, "instruction.model")
            backbone = _backbone(checkpoint, context.precision, context.executor)
            length, question = context.params.max_length, context.question
            for view in cls.VIEWS:
                member = cls(view, question.fields, backbone, question, length)
                member.standardize(context, [member._key, view])
                yield member

    @property
    def _key(self) -> str:
        setup = self._backbone.fingerprint, asdict(self._question), self._prompt.max_length
        return fingerprint(fingerprint_code(Prompt.__module__), setup)

    def _fields(self, rows: Sequence[Example]) -> list[dict[str, str]]:
        return [{name: row.fields[name] for name in self.fields} for row in rows]

    def _tokenize(self, block: Sequence[dict[str, str]]) -> list[Ints]:
        return self._prompt.encode(block)[0]

    def _own(self, outputs: Floats) -> Floats:
        """Return this member's state and the answers' log-probabilities."""
        hidden = self._backbone.checkpoint.config.hidden_size
        *states, scores = np.hsplit(outputs, [hidden, 2 * hidden])
        return np.hstack([states[self.VIEWS.index(self.view)], scores])

    def encode(self, rows: Sequence[Example]) -> Any:
        """Read the rows, unless the model's other member has just done so."""
        backbone, key = self._backbone, fingerprint(self._key, fields := self._fields(rows))
        if _last_read.get(backbone, (None,))[0] != key:
            _last_read[backbone] = key, _read(backbone, self._prompt, self._tokenize(fields))
        return self._own(_last_read[backbone][1])

    def read(self, rows: Sequence[Example], observer: Observer, title: str) -> Blocks:
        """Read the blocks that the cache lacks, where the other member then finds them."""
        blocks, backbone = in_blocks(self._fields(rows)), self._backbone
        work = partial(_read, backbone, self._prompt)
        found = cached_blocks(
            self._key, blocks, self._tokenize, work, backbone.executor, observer, title
        )
        return ((index, self._own(outputs)) for index, outputs in found)

    def shortened(self, rows: Sequence[Example]) -> list[bool]:
        """Return whether each row's text is cut to fit."""
        return self._prompt.encode(self._fields(rows))[1]

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the model, and describe the question."""
        asked = {"question": asdict(self._question), "max_length": self._prompt.max_length}
        return {"base": save_base(self._backbone, folder), "view": self.view, **asked}

    @classmethod
    def load(cls, name: str, description: dict[str, Any], saved: SavedEnsemble) -> Self:
        """Open the model."""
        backbone = open_base(
            int(description["base"]), saved, lambda x: _backbone(x, saved.precision)
        )
        question = Question(**description["question"])
        member = cls(
            description["view"], question.fields, backbone, question, description["max_length"]
        )
        member.name = name
        return member
