"""Records as examples: nested rows, derived columns, languages and candidates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pet.config.schema import Derivation, Schema
from pet.data import cells
from pet.data.formats.grid import Record, fold
from pet.data.limits import MAX_CANDIDATES, MAX_LABEL_CHARACTERS
from pet.errors import PetError, listing
from pet.example import Example


def _unnested(record: Record, path: list[str], where: str) -> Iterator[Record]:
    """Yield each object at the end of `path`, with the keys of those around it.

    A row that is not nested is yielded as it is. The innermost key of a name wins, and any key
    can be named with its parent, as in `passage.text`.
    """
    inner = record.get(path[0]) if path else None
    if not isinstance(inner, dict | list):
        yield record
        return
    outer = {key: value for key, value in record.items() if key != path[0]}
    for item in inner if isinstance(inner, list) else [inner]:
        if not isinstance(item, dict):
            raise PetError(f"{where} has {item!r:.40} under {path[0]!r}; data.rows needs objects.")
        named = {f"{path[0]}.{key}": value for key, value in item.items() if [key] != path[1:2]}
        yield from _unnested(outer | item | named, path[1:], where)


def _position(value: object, size: int, name: str, where: str) -> int:
    text = cells.as_text(value)
    if not (text.isascii() and text.isdigit() and len(text) < 9 and int(text) < size):
        raise PetError(f"{where} has {text!r:.40} under {name!r}, not a number below {size}.")
    return int(text)


def _spans(record: Record, made: Derivation, name: str, where: str) -> list[str]:
    text, spans = str(cells.cell(record, made.source, where)), cells.cell(record, [name], where)
    if not (isinstance(spans, list) and all(isinstance(span, dict) for span in spans)):
        raise PetError(f"{where} should list objects with a start and an end under {name!r}.")
    bounds = (
        [_position(span.get(key), len(text), f"{name}.{key}", where) for key in ("start", "end")]
        for span in spans
    )
    return [text[start : end + 1] for start, end in bounds]


def _derived(record: Record, made: Derivation, where: str) -> str:
    source = made.source[0]
    text = cells.text(cells.cell(record, made.source, where), source, where)
    if made.star:
        words = text.split()
        at = _position(cells.cell(record, [made.star], where), len(words), made.star, where)
        core = words[at].rstrip(".,;:!?\"'")
        text = " ".join([*words[:at], f"*{core}*{words[at][len(core) :]}", *words[at + 1 :]])
    if made.map:
        known = {fold(key): value for key, value in made.map.items()}
        if fold(text) not in known:
            raise PetError(
                f"{where} has {text!r:.60} under {source!r}, but data.derive maps only "
                f"{listing(made.map)}. Mend the row, or add its value."
            )
        text = known[fold(text)]
    for old, new in made.replace.items():
        text = text.replace(old, new)
    for marker, side in ((made.before, 0), (made.after, 2)):
        if marker:
            if marker not in text:
                raise PetError(f"{where} has no {marker!r} under {source!r}, to mark the blank.")
            text = text.partition(marker)[side]
    if made.clause:
        # `I` and `NASA` keep their capitals.
        keep = text.partition(" ")[0].partition("'")[0] == "I" or text[1:2].isupper()
        text = (text if keep else text[:1].lower() + text[1:]).rstrip(".。")
    return text


def _value(record: Record, name: str, schema: Schema, where: str) -> Any:
    if not (made := schema.derive.get(name)):
        return cells.cell(record, [name], where)
    return _spans(record, made, made.spans, where) if made.spans else _derived(record, made, where)


def _text(record: Record, name: str, schema: Schema, where: str) -> str:
    value = _value(record, name, schema, where)
    # A text cut at the blank keeps the space at its edge.
    derived = name in schema.derive and isinstance(value, str)
    return value if derived else cells.text(value, name, where)


def _words(value: object, name: str, where: str) -> list[str]:
    """Return the distinct items of a list, or of a cell that has `|` between them."""
    items = value if cells.is_list(value) else cells.text(value, name, where).split("|")
    words = (cells.checked(item, name, MAX_LABEL_CHARACTERS, where) for item in items)
    return list(dict.fromkeys(filter(None, (" ".join(word.split()) for word in words))))


def _candidates(record: Record, schema: Schema, where: str) -> list[str]:
    if not schema.listed:
        found = [_text(record, name, schema, where).strip() for name in schema.candidates]
        if "" in found:
            name = schema.candidates[found.index("")]
            raise PetError(f"{where} has no candidate under {name!r}. Fill it in.")
        return found
    [name] = schema.candidates
    found = _words(_value(record, name, schema, where), name, where)
    if not 2 <= len(found) <= MAX_CANDIDATES:
        raise PetError(
            f"{where} has {len(found)} candidate(s) under {name!r}. Give from 2 to "
            f"{MAX_CANDIDATES}, as a list or with | between them."
        )
    return found


def read_examples(
    record: Record, schema: Schema, name: str, where: str
) -> Iterator[tuple[Record, Example]]:
    """Yield the record's rows, each with its example, which has the id `name` and no label yet."""
    path = schema.rows.split(".") if schema.rows else []
    for index, row in enumerate(_unnested(record, path, where), 1):
        fields = {field: _text(row, field, schema, where) for field in schema.fields}
        language = _text(row, schema.language, schema, where) if schema.language else ""
        own = name if index == 1 else f"{name}.{index}"
        yield row, Example(own, fields, None, language.casefold(), _candidates(row, schema, where))


def with_answers(example: Example, cell: object, column: str, where: str) -> Example:
    """Return the example labelled with those of its listed candidates that `cell` names."""
    given = _words(cell, column, where)
    alike = set(map(fold, given))
    right = [word for word in example.candidates if fold(word) in alike]
    if given and not right:
        raise PetError(
            f"{where} has the answer {listing(given)}, but its candidates are "
            f"{listing(example.candidates)}. Spell the answer as one of them."
        )
    first = next((word for word in given if word in right), next(iter(right), None))
    place = str(example.candidates.index(first) + 1) if first else None
    return replace(example, label=place, answers=right)
