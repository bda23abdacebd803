"""A record's cells as texts and labels."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pet.data.grid import Record, Records, fold
from pet.data.limits import MAX_LABEL_CHARACTERS, MAX_TEXT_CHARACTERS
from pet.values.errors import PetError, listing

Rows = Iterable[str] | Iterable[Mapping[str, Any]]
"""Texts given from Python: strings, mappings, or a DataFrame."""

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_ITEM = re.compile(r"""'[^']*'|"[^"]*"|[^,\s][^,]*""")


def python_records(rows: Rows, source: str, field: str) -> Records:
    """The rows as records, numbered from 0. A plain string goes under `field`."""
    if isinstance(rows, str | bytes | Mapping):
        raise PetError(f"{source} should be a list of texts, even for one text.")
    if hasattr(rows, "columns"):
        frame: Any = rows
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    for number, row in enumerate(rows):
        if not isinstance(row, str | Mapping):
            raise PetError(f"{source}, row {number}, is {row!r:.40}, not a string or a dict.")
        yield number, {field: row} if isinstance(row, str) else {str(k): v for k, v in row.items()}


def as_text(value: object) -> str:
    """A cell as it would be typed: a spreadsheet's 3.0 is 3, and a missing value is empty."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape").strip()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def column(record: Record, name: str, where: str) -> str | None:
    """The record's own spelling of a column's name."""
    if name in record:
        return name
    alike = [key for key in record if fold(key) == fold(name)]
    if len(alike) > 1:
        raise PetError(f"{where} has the columns {listing(alike)}; either could be {name!r}.")
    return alike[0] if alike else None


def checked(value: object, name: str, limit: int, where: str) -> str:
    text = as_text(value)
    if len(text) > limit:
        raise PetError(f"{where} has over {limit:,} characters under {name!r}. Shorten it.")
    if _HALF_A_CHARACTER.search(text):
        raise PetError(f"{where} has a broken character under {name!r}. Remove or retype it.")
    return text


def find(record: Record, name: str, where: str) -> list[Any]:
    """The one cell of that name, or none. `a.b` reaches into an object, or into each of a list."""
    if (key := column(record, name, where)) is not None:
        return [record[key]]
    outer, _, rest = name.partition(".")
    inner = record.get(outer) if rest else None
    if isinstance(inner, list) and all(isinstance(item, dict) for item in inner):
        return [[cell for item in inner for cell in find(item, rest, where)]]
    return find(inner, rest, where) if isinstance(inner, dict) else []


def cell(record: Record, names: Sequence[str], where: str) -> Any:
    """The cell under the first of `names` that the record has."""
    for name in names:
        if found := find(record, name, where):
            return found[0]
    raise PetError(
        f"{where} has no {' or '.join(map(repr, names))}; its columns are {listing(record)}. "
        "Rename the column, or name the columns if the file has no header."
    )


def text(value: object, name: str, where: str) -> str:
    return checked(value, name, MAX_TEXT_CHARACTERS, where).replace("\r\n", "\n")


def _name(value: object, name: str, where: str) -> str:
    return " ".join(checked(value, name, MAX_LABEL_CHARACTERS, where).split())


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) == 1


def label(record: Record, name: str, where: str) -> str | None:
    [value] = find(record, name, where) or [None]
    if is_list(value) or isinstance(value, dict):
        raise PetError(
            f"{where} has the labels {value!r:.80}. Give it one, as a string, or set "
            "data.multi_label to true for a multi-label task."
        )
    return _name(value, name, where) or None


def labels(record: Record, name: str, where: str, known: Sequence[str] = ()) -> list[str] | None:
    """A multi-label cell: a list, or names with `|`, `;` or `,` between them. None if it is empty.

    A `known` label is never divided.
    """
    [value] = find(record, name, where) or [None]
    if not (is_list(value) or isinstance(value, dict)):
        if not (typed := text(value, name, where)):
            return None
        if fold(typed) in map(fold, known):
            value = [typed]
        elif typed[0] + typed[-1] == "[]":  # A list that a program wrote into a table.
            value = [item.strip("'\" ") for item in _ITEM.findall(typed[1:-1])]
        else:
            value = typed.split(next((mark for mark in "|;\n" if mark in typed), ","))
    if isinstance(value, dict) or any(is_list(item) or isinstance(item, dict) for item in value):
        raise PetError(f"{where} has {value!r:.80} under {name!r}. Give a list of label names.")
    return list(filter(None, (_name(item, name, where) for item in value)))
