"""The file that holds a task's answers from `pet label` and `pet review`.

It is JSON Lines with one answer a line, oldest first. A later answer overrules an earlier one for
the same text. Every change replaces the whole file, so a kill leaves the old one or the new one.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from pet.data.limits import MAX_LABEL_CHARACTERS
from pet.data.writing import json_line
from pet.errors import PetError
from pet.example import Origin
from pet.runtime.files import atomic_write, locked, reading

_Label = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_LABEL_CHARACTERS)
]


class Answer(BaseModel):
    """What a person said of one text."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text_id: str
    labels: list[_Label] | None
    """This is None if the text was skipped."""
    origin: Origin = "selected"
    replaces: list[str] | None = None
    """The labels that the data gave the text at the time, if that is known."""
    text: str = ""
    """The start of the text, for a person who reads the file."""

    @cached_property
    def line(self) -> str:
        """The answer as a line of the file."""
        return json_line(self.model_dump()) + "\n"


def read_answers(path: Path | None) -> list[Answer]:
    """Return a file's answers, oldest first. A file that is not there yet has none."""
    if path is None or not path.exists():
        return []
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    answers = []
    for number, line in enumerate(lines, 1):
        try:
            answers += [Answer.model_validate_json(line)] if line.strip() else []
        except ValidationError as failure:
            error = failure.errors()[0]
            cause = ": ".join([*map(str, error["loc"][:1]), error["msg"]])
            raise PetError(
                f"{path}, line {number}, is no answer ({cause}). Mend the line, or delete it."
            ) from None
    return answers


def standing(answers: Iterable[Answer]) -> dict[str, Answer]:
    """Return the last answer that labels each text, by the text's key."""
    return {answer.text_id: answer for answer in answers if answer.labels is not None}


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class AnswerFile:
    """Keeps a file's answers in memory, and notices when another process changes the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._answers: list[Answer] = []
        self._stamp: tuple[int, ...] | None = None

    def _current_stamp(self) -> tuple[int, ...] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_ino, status.st_mtime_ns, status.st_size)

    def read(self) -> list[Answer]:
        """Return the answers. It is the same list for as long as the file is unchanged."""
        if (stamp := self._current_stamp()) != self._stamp:
            self._answers = read_answers(self.path)
            self._stamp = stamp
        return self._answers

    @contextmanager
    def editing(self) -> Iterator[list[Answer]]:
        """Yield the answers to be changed in place. They are on disk when the block has ended."""
        with locked(self.path.parent):
            before = self.read()
            answers = list(before)
            yield answers
            if answers != before:
                with atomic_write(self.path) as draft:
                    draft.write_text("".join(x.line for x in answers), encoding="utf-8")
                    _flush(draft)
                _flush(self.path.parent)
                self._answers = answers
                self._stamp = self._current_stamp()
