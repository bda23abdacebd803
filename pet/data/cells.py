"""Finding the cells of a record, and reading them as texts."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any, TypeGuard

from pet.data.formats.grid import Record, fold
from pet.data.limits import MAX_TEXT_CHARACTERS
from pet.errors import PetError, listing

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def as_text(value: object) -> str:
    """Return a cell as it would be typed: 3.0 is 3, and a missing value is empty."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if type(value).__name__ in ("NAType", "NaTType"):  # These are pandas', which is slow to import.
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape").strip()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def column(record: Record, name: str, where: str) -> str | None:
    """Return the record's own spelling of a column's name."""
    if name in record:
        return name
    alike = [key for key in record if fold(key) == fold(name)]
    if len(alike) > 1:
        raise PetError(f"{where} has the columns {listing(alike)}; either could be {name!r}.")
    return alike[0] if alike else None


def checked(value: object, name: str, limit: int, where: str) -> str:
    """Return a cell as text, unless it is over `limit` characters or holds a broken one."""
    text = as_text(value)
    if len(text) > limit:
        raise PetError(f"{where} has over {limit:,} characters under {name!r}. Shorten it.")
    if _HALF_A_CHARACTER.search(text):
        raise PetError(f"{where} has a broken character under {name!r}. Remove or retype it.")
    return text


def find(record: Record, name: str, where: str) -> list[Any]:
    """Return the one cell of that name, or none. `a.b` reaches into an object or a list of them."""
    if (key := column(record, name, where)) is not None:
        return [record[key]]
    outer, _, rest = name.partition(".")
    inner = record.get(outer) if rest else None
    if isinstance(inner, list) and all(isinstance(item, dict) for item in inner):
        return [[cell for item in inner for cell in find(item, rest, where)]]
    return find(inner, rest, where) if isinstance(inner, dict) else []


def cell(record: Record, names: Sequence[str], where: str) -> Any:
    """Return the cell under the first of `names` that the record has."""
    for name in names:
        if found := find(record, name, where):
            return found[0]
    raise PetError(
        f"{where} has no {' or '.join(map(repr, names))}; its columns are {listing(record)}. "
        "Rename the column, or name the columns if the file has no header."
    )


def text(value: object, name: str, where: str) -> str:
    """Return a cell as a text to classify, with Unix line ends."""
    return checked(value, name, MAX_TEXT_CHARACTERS, where).replace("\r\n", "\n")


def is_list(value: object) -> TypeGuard[Collection[Any]]:
    """Return whether a cell holds several values, in a Python collection or an array."""
    return isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) == 1
