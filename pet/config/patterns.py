"""Templates, and patterns: a template with a blank, and the words that may fill it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from pet.errors import PetError
from pet.example import Example


@dataclass(frozen=True)
class Text:
    """The pattern's own words, which are never shortened."""

    text: str


@dataclass(frozen=True)
class Field:
    """A column of the example. Its content is only ever text."""

    name: str


class Marker(Enum):
    """A special token in a template: the blank, or the break between two segments."""

    MASK = "mask"
    SEP = "sep"


Part = Text | Field | Marker
_PIECE = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]|[^{}]+")


@dataclass(frozen=True)
class Template:
    """A pattern's text, divided into its own words, the example's fields and markers."""

    parts: tuple[Part, ...]

    @classmethod
    def parse(cls, source: str) -> "Template":
        """Read `{field}`, `{mask}` and `{sep}`; `{{` and `}}` are literal braces."""
        parts: list[Part] = []
        for piece in _PIECE.finditer(source.replace("\xa0", " ")):
            if piece[1] in ("mask", "sep"):
                parts.append(Marker(piece[1]))
            elif piece[1]:
                parts.append(Field(piece[1]))
            elif piece[0] in ("{", "}"):
                raise PetError(
                    f"The pattern {source!r} has a stray {piece[0]!r}. "
                    "Write a field as {name}, and a literal brace twice."
                )
            else:
                parts.append(Text(piece[0][0] if piece[0] in ("{{", "}}") else piece[0]))
        return cls(tuple(parts))

    @property
    def fields(self) -> list[str]:
        """The columns that the template reads, in order."""
        return list(dict.fromkeys(part.name for part in self.parts if isinstance(part, Field)))

    def preview(self, texts: Mapping[str, str], word: str) -> str:
        """Return the template filled in for a person to read, with long fields cut."""

        def show(part: Part) -> str:
            if isinstance(part, Field):
                text = " ".join(texts[part.name].split())
                return text if len(text) <= 60 else text[:59] + "…"
            return part.text if isinstance(part, Text) else word if part is Marker.MASK else " ‖ "

        return "".join(map(show, self.parts))


Decoding = Literal["parallel", "max_first", "one_mask", "free", "constrained", "joint"]
GENERATIVE = ("free", "constrained", "joint")
Answers = Literal["words", "candidates", "listed", "match"]
"""What fills the blank: a label's words; the example's own candidates, a column for each label or
all listed in one; or anything, with the answer being whether it matches the one candidate."""


@dataclass(frozen=True)
class Pattern:
    """A cloze template with its verbalizer, which PET calls a pattern-verbalizer pair."""

    name: str
    source: str
    words: dict[str, list[str]]
    """The verbalizer: each label's words, in the task's order of labels."""
    languages: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """Verbalizers that take its place for rows in these languages."""
    answers: Answers = "words"
    decoding: Decoding | None = None
    """If this or `model` is None, the run's settings decide it."""
    model: str | None = None
    general: bool = False
    """Whether it is one of those that a task without patterns gets."""
    searched: bool = False
    """Whether its words were found from labelled examples."""

    @property
    def template(self) -> Template:
        """The parsed form of `source`."""
        return Template.parse(self.source)

    def words_for(self, row: Example) -> dict[str, list[str]]:
        """Return each label's words for this row, which its language or candidates may decide."""
        if self.answers == "words":
            return self.languages.get(row.language, self.words)
        own = iter([word] for word in row.candidates)
        listed = self.answers == "listed"
        return {x: next(own, []) if listed or words else [] for x, words in self.words.items()}

    @property
    def generates(self) -> bool:
        """Whether the label's words are generated token by token, after the text."""
        return self.decoding in GENERATIVE

    @property
    def matching(self) -> int | None:
        """The label that means a match with the candidate, if that is the question."""
        return list(map(bool, self.words.values())).index(True) if self.answers == "match" else None


@dataclass(frozen=True)
class Question:
    """What the instruction member is asked about each row."""

    fields: list[str]
    """The columns that it reads."""
    instruction: str
    """The question, followed by the options with any descriptions."""
    answers: list[str]
    """Each label's option, in the task's order of labels."""


def are_codes(words: Mapping[str, Sequence[str]]) -> bool:
    """Return whether the words say nothing, as `0` and `1`, or `class 1` and `class 2` do."""
    letters = {"".join(filter(str.isalpha, "".join(own))).casefold() for own in words.values()}
    return len(letters) == 1 or all(len(each) <= 1 and each.isascii() for each in letters)


def parse_cloze(name: str, source: str) -> Template:
    """Parse a pattern's template, refusing one that no member could be trained on."""
    template = Template.parse(source)
    blanks = template.parts.count(Marker.MASK)
    if blanks != 1:
        raise PetError(f"The pattern {name!r} has {blanks} blanks. Write {{mask}} exactly once.")
    if template.parts.count(Marker.SEP) > 1:
        raise PetError(f"The pattern {name!r} has more than one {{sep}}. Keep at most one.")
    if not template.fields:
        raise PetError(f"The pattern {name!r} uses no column of the data. Add one, as in {{text}}.")
    return template


def classifier_input(templates: list[Template]) -> list[list[str]]:
    """Return the fields that the final classifier reads, as one segment or a pair of segments.

    It reads every field that any pattern does. They form a pair if a pattern puts `{sep}`
    between two fields; the first such pattern decides where the break falls.
    """
    fields = list(dict.fromkeys(name for template in templates for name in template.fields))
    for template in templates:
        if Marker.SEP in template.parts:
            first = Template(template.parts[: template.parts.index(Marker.SEP)]).fields
            if first and first != template.fields:
                return [first, [name for name in fields if name not in first]]
    return [fields]


def joined(segments: list[list[str]], texts: Mapping[str, str]) -> list[str]:
    """Join each segment's fields into one text, as any program that runs the classifier must."""
    return [" ".join(texts[name] for name in segment if texts[name]) for segment in segments]


EMBEDDING = "embedding "
"""The name of a sentence encoder's member starts with this. No pattern's name has a space."""


def embedding_groups(groups: Iterable[str]) -> Iterator[str]:
    """Yield those of the members' groups that read sentence embeddings."""
    return (group for group in groups if group.startswith(EMBEDDING))
