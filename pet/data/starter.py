"""What a task gets when it does not say: its columns, and general patterns."""

from collections.abc import Sequence
from statistics import fmean

from pet.data.cells import as_text
from pet.data.grid import LABEL_NAMES, TEXT_NAMES, TITLE_NAMES, Record, fold
from pet.values.errors import PetError, listing

_PATTERNS = {
    "topic": "[ Category: {mask} ] TEXT",
    "sentiment": "TEXT It was {mask}.",
    "intent": "TEXT I want to {mask}.",
}


def general_patterns(fields: Sequence[str]) -> dict[str, str]:
    if odd := [name for name in fields if name in ("mask", "sep") or set(name) & set("{}")]:
        raise PetError(f"A pattern cannot name the column {listing(odd)}. Rename it.")
    text = " ".join(f"{{{name}}}" for name in fields)
    return {name: template.replace("TEXT", text) for name, template in _PATTERNS.items()}


def _values(sample: Sequence[Record]) -> dict[str, list[str]]:
    """Each column's cells that are not empty."""
    columns: dict[str, list[str]] = {}
    for record in sample:
        for name, value in record.items():
            if text := as_text(value):
                columns.setdefault(name, []).append(text)
    return columns


def _named(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    return [column for name in names for column in columns if fold(column) == name]


def _is_prose(values: list[str]) -> bool:
    """Mostly distinct, and with several words of letters, or many of a script without spaces."""
    words = fmean(sum(word[:1].isalpha() for word in value.split()) for value in values)
    dense = fmean(sum(letter >= "\u0e00" for letter in value) for value in values)
    return len(set(values)) > len(values) / 2 and (words >= 3 or dense >= 6)


def text_columns(sample: Sequence[Record], label_column: str | None, source: str) -> list[str]:
    """A column with a usual name for text, and its title; else all that read like prose."""
    columns = {k: v for k, v in _values(sample).items() if fold(k) != fold(label_column)}
    if body := _named(list(columns), TEXT_NAMES)[:1]:
        return _named(list(columns), TITLE_NAMES)[:1] + body
    prose = [name for name, values in columns.items() if _is_prose(values)]
    if not prose and len(columns) != 1:
        raise PetError(
            f"Cannot tell which column of {source} holds the text; it has "
            f"{listing(columns) or 'no rows'}. Name it in data.text_columns (`pet init --text`)."
        )
    return prose or list(columns)


def label_column(sample: Sequence[Record], source: str, required: bool) -> str | None:
    """The column named `label`, or the only one that has a usual name or looks like labels."""
    columns = _values(sample)
    usual = _named(list(sample[0] | columns), LABEL_NAMES)
    if not (usual or required):
        return None
    repeating = [
        name
        for name, values in columns.items()
        if 1 < len(set(map(fold, values))) < len(values) and not _is_prose(values)
    ]
    candidates = _named(usual, ["label"]) or usual or repeating
    if len(candidates) != 1:
        raise PetError(
            f"Cannot tell which column of {source} holds the labels; it could be "
            f"{listing(candidates or columns) or 'none'}. Name it with --label, or give the "
            "labels of unlabelled texts with --labels."
        )
    return candidates[0]


def require_header(sample: Sequence[Record], label: str, source: str) -> None:
    """A label column named like one of its own cells was named by a row of data."""
    cells = _values(sample).get(label, [])
    if fold(label) not in LABEL_NAMES and fold(label) in map(fold, cells):
        raise PetError(
            f"{source} seems to have no header. Name its columns, as in --columns label,text."
        )
