"""The task file: where the data is, the labels, their words and the patterns."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from pet.values.errors import PetError, listing, validated
from pet.values.files import read_yaml
from pet.values.pattern import Pattern, parse_cloze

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
    text_columns: Words | None = None
    """What the general patterns read, in a task that has none of its own."""
    columns: list[Name] | None = None
    """The columns of files that have no header."""
    label_names: dict[Name, Name] = {}
    """The label that a value in the label column stands for."""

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


def label_words(label: str) -> str:
    """A label's name as words: `card_not_working` and `AddToPlaylist` become plain phrases."""
    spaced = re.sub(r"(?<=.[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_", " ", label)
    words = spaced.split()
    if len(words) == len(label.split()) or not words:
        return label
    shouting = label.isupper()
    return " ".join(word if word.isupper() and not shouting else word.lower() for word in words)


class Task(_Section):
    data: DataFiles = DataFiles()
    labels: list[Name] | None = None
    verbalizer: dict[Name, Words] = {}
    patterns: dict[str, Entry] = {}

    @classmethod
    def load(cls, path: Path) -> "Task":
        return cls.parse(read_yaml(path, "base"), str(path))

    @classmethod
    def parse(cls, data: object, source: str) -> "Task":
        task = validated(cls, data, source)
        folded = Counter(name.casefold() for name in task.patterns)
        for name in task.patterns:
            if not re.fullmatch(SAFE_NAME, name) or folded[name.casefold()] > 1:
                raise PetError(
                    f"{source}: rename the pattern {name!r}. A name holds letters, digits, '_', "
                    "'-' and '.', and differs from the others in more than letter case."
                )
        for key, names in (("labels", task.labels), ("data.columns", task.data.columns)):
            if repeated := [name for name, count in Counter(names or []).items() if count > 1]:
                raise PetError(f"{source}: {key} lists {listing(repeated)} twice. List each once.")
        named = task.data.label_names.values()
        if task.labels and (unlisted := [name for name in named if name not in task.labels]):
            raise PetError(
                f"{source}: data.label_names gives {listing(unlisted)}, which labels does not "
                "list. Use the names, not the codes, under labels and verbalizer."
            )
        fields = task.fields + (task.data.text_columns or [])
        if task.data.label_column.casefold() in map(str.casefold, fields):
            raise PetError(
                f"{source}: the label column {task.data.label_column!r} is used as text, which "
                "would give the answer away. Write {mask} where the label's word goes."
            )
        return task

    def with_patterns(self, templates: dict[str, str]) -> "Task":
        entries = {name: PatternEntry(template=source) for name, source in templates.items()}
        return self.model_copy(update={"patterns": entries})

    @property
    def fields(self) -> list[str]:
        """The columns that the patterns read."""
        templates = [parse_cloze(name, entry.template) for name, entry in self.patterns.items()]
        return list(dict.fromkeys(name for template in templates for name in template.fields))

    def resolve(self, labels: list[str]) -> list[Pattern]:
        """The patterns, each with words for every label: its own, the task's, or the name's."""
        patterns = []
        for name, entry in self.patterns.items():
            words = self.verbalizer | entry.verbalizer
            if unknown := [label for label in words if label not in labels]:
                raise PetError(
                    f"The verbalizer gives words for {listing(unknown)}, but the labels are "
                    f"{listing(labels)}. Spell each label as the data does."
                )
            ordered = {label: words.get(label, [label_words(label)]) for label in labels}
            patterns.append(Pattern(name, entry.template, ordered))
        return patterns
