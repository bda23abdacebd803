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
from pet.models.network import Advance
from pet.runtime.cache import Cache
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
    backbone: Backbone[InstructionModel], prompt: Prompt, block: Sequence[Ints], advance: Advance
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

    def read(
        self, rows: Sequence[Example], observer: Observer | None = None, title: str = ""
    ) -> Floats:
        """Return this member's state and the answers' log-probabilities."""
        key = fingerprint(self._key, fields := self._fields(rows))
        if _last_read.get(self._backbone, (None,))[0] != key:
            _last_read[self._backbone] = key, self._outputs(fields, observer, title)
        hidden = self._backbone.checkpoint.config.hidden_size
        *states, scores = np.hsplit(_last_read[self._backbone][1], [hidden, 2 * hidden])
        return np.hstack([states[self.VIEWS.index(self.view)], scores])

    def _outputs(self, rows: list[dict[str, str]], observer: Observer | None, title: str) -> Floats:
        """Run the model on each block that is not in the cache, which only a run uses."""
        width = 2 * self._backbone.checkpoint.config.hidden_size + self._prompt.answers
        blocks = in_blocks(rows)
        keys = [fingerprint(self._key, block) for block in blocks]
        found = [Cache().find_array("embeddings", key) if observer else None for key in keys]
        missing = [index for index, values in enumerate(found) if values is None]
        inputs = [self._prompt.encode(blocks[index])[0] for index in missing]
        tokens = sum(len(ids) for block in inputs for ids in block)
        with (observer or Observer()).progress(title, tokens) as advance:
            work = partial(_read, self._backbone, self._prompt)
            for place, values in self._backbone.executor.map_blocks(work, inputs, advance):
                found[missing[place]] = values
                if observer:
                    Cache().array("embeddings", keys[missing[place]], values.copy)
        return np.vstack([np.empty((0, width), np.float32), *map(np.asarray, found)])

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
