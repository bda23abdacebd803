"""The task file: where the data is, the labels, their words and the patterns."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from pet.values.errors import PetError, listing, validated
from pet.values.files import read_yaml
from pet.values.pattern import Pattern, Template, parse_cloze

# Names of tasks and patterns end up in paths, so they hold no separators.
SAFE_NAME = r"^\w[\w.-]*$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Words = Annotated[
    list[Name],
    BeforeValidator(lambda words: [words] if isinstance(words, str) else words),
    Field(min_length=1),
]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class DataFiles(_Section):
    labeled: Path | None = None
    unlabeled: Path | None = None
    test: Path | None = None
    label_column: Name = "label"

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.labeled, self.unlabeled, self.test) if path]


class PatternEntry(_Section):
    template: str
    verbalizer: dict[Name, Words] = {}


Entry = Annotated[
    PatternEntry,
    BeforeValidator(lambda entry: {"template": entry} if isinstance(entry, str) else entry),
]


class Task(_Section):
    data: DataFiles
    labels: list[Name] | None = None
    verbalizer: dict[Name, Words] = {}
    patterns: dict[str, Entry] = Field(min_length=1)

    @classmethod
    def load(cls, path: Path) -> "Task":
        task = validated(cls, read_yaml(path, "base"), str(path))
        folded = Counter(name.casefold() for name in task.patterns)
        for name in task.patterns:
            if not re.fullmatch(SAFE_NAME, name) or folded[name.casefold()] > 1:
                raise PetError(
                    f"{path}: rename the pattern {name!r}. A name holds letters, digits, '_', "
                    "'-' and '.', and differs from the others in more than letter case."
                )
        counts = Counter(task.labels or [])
        if repeated := [label for label, count in counts.items() if count > 1]:
            raise PetError(f"{path}: labels lists {listing(repeated)} twice. List each once.")
        if task.data.label_column in task.fields:
            raise PetError(
                f"{path}: a pattern uses the label column {{{task.data.label_column}}}, which "
                "would give the answer away. Write {mask} where the label's word goes."
            )
        if not (task.data.labeled or task.data.unlabeled):
            raise PetError(f"{path}: data names no texts. Give data.labeled or data.unlabeled.")
        return task

    @property
    def templates(self) -> list[Template]:
        return [parse_cloze(name, entry.template) for name, entry in self.patterns.items()]

    @property
    def fields(self) -> list[str]:
        """The columns that the patterns read."""
        return list(dict.fromkeys(name for each in self.templates for name in each.fields))

    def resolve(self, labels: list[str]) -> list[Pattern]:
        """The patterns, each with words for every label: its own, the task's, or the name."""
        patterns = []
        for name, entry in self.patterns.items():
            words = self.verbalizer | entry.verbalizer
            if unknown := [label for label in words if label not in labels]:
                raise PetError(
                    f"The verbalizer gives words for {listing(unknown)}, but the labels are "
                    f"{listing(labels)}. Spell each label as the data does."
                )
            ordered = {label: words.get(label, [label]) for label in labels}
            patterns.append(Pattern(name, entry.template, ordered))
        return patterns
