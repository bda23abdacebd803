"""The task file: where the data is, the labels, their words and the patterns."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from pet.config.choices import Sampling
from pet.config.documents import read_yaml, validated
from pet.config.patterns import GENERATIVE, Answers, Decoding, Marker, Pattern, parse_cloze
from pet.config.schema import Derivation, Name, Names, Schema, Section
from pet.errors import PetError, listing
from pet.example import Example

# Names of tasks and patterns end up in paths, so they hold no separators.
SAFE_NAME = r"^\w[\w.-]*$"

Verbalizer = dict[Name, Names]
_HUMP = re.compile(r"(?<=.[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LATIN_WORD = re.compile("[A-Za-z0-9À-ž]+")
_MOST_JOINED = 4
_COLUMN = re.compile(r"\{([^{}]+)\}")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _fraction(value: object) -> object:
    percent = isinstance(value, str) and value.strip().endswith("%")
    return float(str(value).strip()[:-1]) / 100 if percent else value


Share = Annotated[float, BeforeValidator(_fraction), Field(ge=0, le=1)]


def _without_blanks(document: object) -> object:
    """Drop the keys of a task and of its `data` that have nothing after their colon."""
    if not isinstance(document, dict):
        return document
    kept = {key: value for key, value in document.items() if value != ""}
    if isinstance(kept.get("data"), dict):
        kept["data"] = {key: value for key, value in kept["data"].items() if value != ""}
    return kept


class DataFiles(Section):
    """The section `data` of a task: its files, and how to read them."""

    labeled: Path | None = None
    unlabeled: Path | None = None
    test: Path | None = None
    reviewed: Annotated[list[Path], BeforeValidator(_listed)] = []
    """Filled-in sheets of `pet suggest`, oldest first."""
    answers: Path | None = None
    """The answers from `pet label` and `pet review`. `Task.load` finds this file by its name."""
    label_column: Name = "label"
    missing: Annotated[list[Name], BeforeValidator(_listed)] = []
    """What the label column holds for a row that has no label, besides an empty cell."""
    encoding: Name | None = None
    """The encoding of text files that are not UTF-8."""
    sheet: Name | None = None
    """The sheet to read in a workbook."""
    multi_label: bool | None = None
    """By default, whether the label column holds lists of several labels."""
    text_columns: Names | None = None
    """What the general patterns read, in a task that has none of its own."""
    columns: list[Name] | None = None
    """The columns of files that have no header."""
    label_names: dict[Name, Name] = {}
    """The label that a value in the label column stands for."""
    language_column: Name | None = None
    sampling: Sampling = "auto"
    """Whether the labelled rows are a `random` sample of the texts, or were `chosen`."""
    weak_labels: Annotated[list[Name], BeforeValidator(_listed)] = []
    """Columns of labels or probabilities from an LLM, from rules or from an older model."""
    rows: Name | None = None
    derive: dict[Name, Derivation] = {}
    group_by: Names | None = None
    """Rows that agree in these columns are the parts of one question."""

    @property
    def paths(self) -> list[Path]:
        """Every file or folder that the task names."""
        answers = self.answers if self.answers and self.answers.exists() else None
        named = (self.labeled, self.unlabeled, answers, self.test, *self.reviewed)
        return [path for path in named if path]


class PatternEntry(Section):
    """A pattern as the task file gives it."""

    template: str
    verbalizer: Verbalizer = {}
    languages: dict[Name, Verbalizer] = {}
    decoding: Decoding | None = None
    model: Name | None = None
    optional: bool = False
    """Used only where the setting `patterns` asks for it."""


class GeneralEntry(PatternEntry):
    """A pattern that the product supplies, for any names at the cost of one pass."""

    decoding: Decoding | None = "one_mask"


Entry = Annotated[
    PatternEntry,
    BeforeValidator(lambda entry: {"template": entry} if isinstance(entry, str) else entry),
]


def _name_parts(label: str) -> list[list[str]]:
    """Divide a name at its spaces and underscores, and each piece where a capital starts a word."""
    return [_HUMP.split(piece) for piece in label.replace("_", " ").split()]


def label_words(label: str, names: Mapping[str, str] | None = None) -> str:
    """Return a label's name as words: `card_not_working` and `AddToPlaylist` become phrases.

    `names` maps words such as `paypal` to their spelling, and those stay whole.
    """
    words: list[str] = []
    names = names or {}
    pieces = _name_parts(label)
    if not pieces or sum(map(len, pieces)) == len(label.split()):
        return label
    for parts in pieces:
        while parts:
            sizes = range(len(parts), 1, -1)
            size = next((n for n in sizes if "".join(parts[:n]).lower() in names), 1)
            word, parts = "".join(parts[:size]), parts[size:]
            acronym = word.isupper() and not label.isupper()
            words.append(names[word.lower()] if size > 1 else word if acronym else word.lower())
    return " ".join(words)


def _names_in(texts: Iterable[str], labels: list[str]) -> dict[str, str]:
    """Find the words of labels, such as `PayPal`, that the texts mostly write as one word."""
    spaced = {
        "".join(parts[start:end]).lower(): " ".join(parts[start:end]).lower()
        for label in labels
        for parts in _name_parts(label)
        for start in range(len(parts))
        for end in range(start + 2, min(start + _MOST_JOINED, len(parts)) + 1)
    }
    if not spaced:
        return {}
    text = "\n".join(texts)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for match in _LATIN_WORD.finditer(text):
        if match[0].lower() in spaced:
            spellings[match[0].lower()][match[0]] += 1
    lowered = text.lower()
    return {
        word: max(sorted(counts), key=counts.__getitem__)
        for word, counts in spellings.items()
        if counts.total() >= lowered.count(spaced[word])
    }


def _require_known(given: Iterable[str], labels: list[str], subject: str) -> None:
    if unknown := [label for label in given if label not in labels]:
        raise PetError(
            f"{subject} {listing(unknown)}, but the labels are {listing(labels)}. "
            "Spell each label as the data does."
        )


class Task(Section):
    """The contents of a task file."""

    data: DataFiles = DataFiles()
    labels: list[Name] | None = None
    question: Name | None = None
    """One sentence that says what the labels answer, for the instruction member."""
    shares: dict[Name, Share] = {}
    """The fraction of the texts that have each label, if that is known."""
    verbalizer: Verbalizer = {}
    descriptions: dict[Name, Name] = {}
    """What each label means, for the embedding members and the instruction member."""
    languages: dict[Name, Verbalizer] = {}
    candidates: Name | None = None
    """A column that lists each row's possible answers, in place of labels."""
    patterns: dict[str, Entry] = {}
    metrics: list[Name] = []
    """Dotted keys of metrics.json to show beside accuracy and macro-F1."""

    @classmethod
    def load(cls, path: Path) -> "Task":
        """Read a task file, keeping every value as the string that was typed.

        Its answers lie beside its texts, in a file that is named after the task.
        """
        task = cls.parse(read_yaml(path, "base"), str(path))
        texts = filter(None, (task.data.labeled, task.data.unlabeled))
        places = [each.parent / f"{path.stem}.answers.jsonl" for each in texts]
        if task.data.answers or not places:
            return task
        return task.with_data(answers=next(filter(os.path.exists, places), places[0]))

    @classmethod
    def parse(cls, data: object, source: str) -> "Task":
        """Build a task from plain values, or raise a `PetError` that names `source`."""
        task = validated(cls, _without_blanks(data), source)
        if problem := next(_problems(task), None):
            raise PetError(f"{source}: {problem}")
        return task

    def with_data(self, **changes: object) -> "Task":
        """Return a copy with these keys of `data` changed."""
        return self.model_copy(update={"data": self.data.model_copy(update=changes)})

    def with_files(self, files: Mapping[str, Path | None]) -> "Task":
        """Return a copy with the files that are given, by role, in place of its own."""
        return self.with_data(**{role: path for role, path in files.items() if path})

    def with_general_patterns(self, templates: dict[str, str]) -> "Task":
        """Return a copy whose patterns are these general ones."""
        entries = {name: GeneralEntry(template=source) for name, source in templates.items()}
        return self.model_copy(update={"patterns": entries})

    def spelt_like(self, rows: Iterable[Example], labels: list[str]) -> "Task":
        """Return a copy whose default label words spell names such as `PayPal` as `rows` do.

        The rows must be training rows, so that no test text decides a word.
        """
        names = _names_in((text for row in rows for text in row.fields.values()), labels)
        if not names or self.answers != "words":
            return self
        words = {label: [label_words(label, names)] for label in labels}
        return self.model_copy(update={"verbalizer": words | self.verbalizer})

    @property
    def fields(self) -> list[str]:
        """The columns that the patterns read."""
        templates = [parse_cloze(name, entry.template) for name, entry in self.patterns.items()]
        return list(dict.fromkeys(name for template in templates for name in template.fields))

    @property
    def _word_columns(self) -> dict[str, str]:
        """The labels whose word is a column, as in `choice1: "{choice1}"`."""
        found = {label: _COLUMN.fullmatch(words[0]) for label, words in self.verbalizer.items()}
        return {label: match[1] for label, match in found.items() if match}

    @property
    def answers(self) -> Answers:
        """Where the label words come from."""
        if self.candidates:
            return "listed"
        if len(self._word_columns) > 1:
            return "candidates"
        return "match" if self._word_columns else "words"

    def whole(self, field: str) -> str:
        """Return the column that `field` is cut from at the blank, or else `field` itself."""
        made = self.data.derive.get(field)
        return made.source[0] if made and (made.before or made.after) else field

    @property
    def row_schema(self) -> Schema:
        """How a row of the task's files becomes an example."""
        data, own = self.data, self._word_columns
        fields = [*self.fields, *map(self.whole, self.fields), *(data.group_by or [])]
        in_order = [own[label] for label in self.labels or own if label in own]
        return Schema(
            fields=list(dict.fromkeys(fields)),
            rows=data.rows,
            derive=data.derive,
            language=data.language_column,
            candidates=[self.candidates] if self.candidates else in_order,
            listed=bool(self.candidates),
            multi_label=bool(data.multi_label),
        )

    def meanings(self, labels: list[str]) -> Verbalizer:
        """Return the texts that say what each label is: its description, or else its words."""
        _require_known(self.descriptions, labels, "The task describes")
        told = self.verbalizer | {label: [text] for label, text in self.descriptions.items()}
        return {label: told.get(label, [label_words(label)]) for label in labels}

    def class_prior(self, labels: list[str]) -> list[float] | None:
        """Return the known `shares` in the order of the labels. One label's may be left out."""
        if not self.shares:
            return None
        _require_known(self.shares, labels, "The task gives shares for")
        total, absent = sum(self.shares.values()), [x for x in labels if x not in self.shares]
        if len(absent) > 1 or total > 1.02 or (total < 0.98 and not absent):
            lacks = f", and there is none for {listing(absent)}" if absent else ""
            raise PetError(
                f"The task's shares add up to {total:.3g}{lacks}. Give each label its fraction of "
                "the texts, so that they add up to 1."
            )
        shares = [self.shares.get(label, max(1 - total, 0)) for label in labels]
        return [share / sum(shares) for share in shares]

    def resolve(
        self, labels: list[str], wanted: Literal["auto", "all", "none"] | list[str]
    ) -> list[Pattern]:
        """Return the `wanted` patterns, with each label's words: their own, the task's or its name.

        `none` gives those of `auto`, which still say what the classifier reads.
        """
        if not isinstance(wanted, list):
            wanted = [
                name for name, x in self.patterns.items() if wanted == "all" or not x.optional
            ]
        if unknown := [name for name in wanted if name not in self.patterns]:
            raise PetError(
                f"The setting patterns names {listing(unknown)}, but the task has "
                f"{listing(self.patterns)}. Choose from those, or set it to auto."
            )
        return [self._resolved(name, labels) for name in self.patterns if name in wanted]

    def _resolved(self, name: str, labels: list[str]) -> Pattern:
        entry = self.patterns[name]
        answers = self.answers
        defaults = {label: [label_words(label)] if answers == "words" else [] for label in labels}

        def complete(words: Verbalizer) -> Verbalizer:
            _require_known(words, labels, "The verbalizer gives words for")
            return defaults | words

        languages = {
            language.casefold(): complete(
                self.verbalizer
                | self.languages.get(language, {})
                | entry.verbalizer
                | entry.languages.get(language, {})
            )
            for language in self.languages | entry.languages
        }
        words = complete(self.verbalizer | entry.verbalizer)
        general = isinstance(entry, GeneralEntry)
        return Pattern(
            name, entry.template, words, languages, answers, entry.decoding, entry.model, general
        )


def _problems(task: Task) -> Iterator[str]:
    """Yield a message for each mistake that the types of the keys do not reveal."""
    folded = Counter(name.casefold() for name in task.patterns)
    for name in task.patterns:
        if not re.fullmatch(SAFE_NAME, name) or folded[name.casefold()] > 1:
            yield (
                f"rename the pattern {name!r}. A name holds letters, digits, '_', '-' and '.', and "
                "differs from the others in more than letter case."
            )
    for key, names in (("labels", task.labels), ("data.columns", task.data.columns)):
        if repeated := [name for name, count in Counter(names or []).items() if count > 1]:
            yield f"{key} lists {listing(repeated)} twice. List each once."
    named = task.data.label_names.values()
    if task.labels and (unlisted := [name for name in named if name not in task.labels]):
        yield (
            f"data.label_names gives {listing(unlisted)}, which labels does not list. Use the "
            "names, not the codes, under labels and verbalizer."
        )
    fields = task.row_schema.columns + (task.data.text_columns or [])
    if task.data.label_column.casefold() in map(str.casefold, fields):
        yield (
            f"the label column {task.data.label_column!r} is used as text, which would give the "
            "answer away. Write {mask} where the label's word goes."
        )
    if task.data.label_column.casefold() in map(str.casefold, task.data.weak_labels):
        yield "data.weak_labels lists the label column, which gives the answer away. Remove it."
    if (task.shares or task.data.weak_labels) and task.answers != "words":
        yield "shares and data.weak_labels need fixed labels, not candidates from the row."
    if both := [mark for mark in task.data.missing if mark in (task.labels or [])]:
        yield f"{listing(both)} is both in labels and in data.missing. Remove it from one."
    entries, own = task.patterns.values(), task._word_columns
    if entries and all(entry.optional for entry in entries):
        yield "every pattern is optional. Leave at least one that runs by default."
    by_language = bool(task.languages or any(entry.languages for entry in entries))
    if by_language != bool(task.data.language_column):
        yield "words under languages and data.language_column go together. Give both, or neither."
    others = [words for x in entries for words in (x.verbalizer, *x.languages.values())]
    others += task.languages.values()
    if any(_COLUMN.fullmatch(word) for each in others for word in chain(*each.values())):
        yield "only the task's own verbalizer can take a word from a column. Move it there."
    for name, entry in task.patterns.items():
        if entry.decoding in GENERATIVE:
            cause = f"the pattern {name!r} generates its label ({entry.decoding})"
            if parse_cloze(name, entry.template).parts[-1] is not Marker.MASK:
                yield (
                    f"{cause}, and a generated word cannot see what follows it. End the template "
                    "with {mask}."
                )
            if task.answers != "words":
                yield f"{cause}, which needs fixed label words. Use parallel or max_first."
    if task.answers == "words":
        return
    if task.data.multi_label:
        yield "data.multi_label needs fixed labels, not candidates from the row. Remove one."
    if any(entry.decoding == "one_mask" for entry in entries):
        yield "the decoding one_mask needs fixed label words. Use parallel or max_first."
    if not entries:
        yield "candidates need a pattern that shows where they go. Add one under patterns."
    if any(others) or any(len(task.verbalizer[label]) > 1 for label in own):
        yield "a candidate from the data is its label's only word. Remove the other words."
    if task.candidates and (task.labels or task.verbalizer or task.data.label_names):
        yield "listed candidates take the place of labels, verbalizer and data.label_names."
    labels = task.labels or list(task.verbalizer)
    if len(own) < len(task.verbalizer) or len(labels) != (2 if len(own) == 1 else len(own)):
        yield (
            "either every label's word is a column, or labels lists two, of which one has a column "
            "for its word and the other has no word. Change the verbalizer to one of these."
        )
