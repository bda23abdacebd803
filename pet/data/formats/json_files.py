"""JSON Lines, and the shapes in which programs store a table as one JSON document."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import ijson

from pet.data.formats.grid import TEXT_NAMES, Layout, Record, Records, fold
from pet.data.limits import MAX_JSON_CHARACTERS, MAX_JSON_DEPTH, MAX_LINE_CHARACTERS
from pet.errors import PetError, listing

_DECODER = json.JSONDecoder(parse_float=Decimal)  # So that a label 1.50 stays as it was typed.
_CHUNK = 65_536
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_STRING_OR_NAN = re.compile(rf'({_STRING}|".*)|NaN')
_UP_TO_A_CUT = re.compile(rf'(?:[^"N]++|{_STRING}|N..)*+')

Events = Iterator[tuple[str, Any]]


def _too_deep(where: str) -> PetError:
    return PetError(
        f"{where} is nested over {MAX_JSON_DEPTH} levels deep, which is the limit. Flatten it."
    )


def _decoded(line: str, where: str) -> Any:
    try:
        value = _DECODER.decode(line)
    except RecursionError:
        raise _too_deep(where) from None
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        if not (containers := [each for each in level if isinstance(each, dict | list)]):
            return value
        level = [*chain(*(c.values() if isinstance(c, dict) else c for c in containers))]
    raise _too_deep(where)


def _record(value: Any, where: str, layout: Layout) -> Record:
    if isinstance(value, list) and layout.columns and len(value) == len(layout.columns):
        return dict(zip(layout.columns, value, strict=True))
    if not isinstance(value, dict):
        raise PetError(
            f'{where} should be an object, as in {{"text": "…"}}, or a list with a cell for each '
            "of --columns (data.columns in a task)."
        )
    return value


def read_json_lines(source: str, lines: Iterator[str], layout: Layout) -> Records:
    """Yield the object on each line that is not empty."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"{source}, row {number},"
        try:
            value = _decoded(line, where)
        except ValueError as error:
            raise PetError(
                f"{where} is not JSON: {getattr(error, 'msg', error)}. The file should hold one "
                "object a line, or one list of objects."
            ) from None
        yield number, _record(value, where, layout)


def _has_texts(names: Iterable[str], layout: Layout) -> bool:
    return bool(set(map(fold, names)) & set(map(fold, layout.text_columns or TEXT_NAMES)))


def _holds_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_one_row(document: Record, layout: Layout) -> bool:
    """Return whether an object holds a text itself, or a path that the caller follows."""
    texts = {fold(key) for key, value in document.items() if isinstance(value, str)}
    paths = [layout.nested or "", *(name for name in layout.wanted if "." in name)]
    return any(fold(name) in texts for name in layout.text_columns or ["text"]) or any(
        path.partition(".")[0] in document for path in filter(None, paths)
    )


def _several_lists(source: str, names: list[str]) -> PetError:
    return PetError(
        f"{source} has several lists that could be the data: {listing(names)}. Save one in a "
        "file of its own."
    )


def _table(document: Record, source: str, layout: Layout) -> Iterable[Any]:
    """Return the rows of an object: a list that it wraps, or a table as pandas writes one."""
    if not document or _is_one_row(document, layout):
        return [document]
    match document:
        case {"columns": list(names), "data": list(rows)} if all(
            isinstance(row, list) and len(row) == len(names) for row in rows
        ):
            return (dict(zip(map(str, names), row, strict=True)) for row in rows)
    lists = [key for key, value in document.items() if _holds_objects(value)]
    cells = list(document.values())
    by_column = all(isinstance(cell, list) and len(cell) == len(cells[0]) for cell in cells)
    if by_column and (not lists or _has_texts(set(document) - set(lists), layout)):
        return (dict(zip(document, row, strict=True)) for row in zip(*cells, strict=True))
    if lists := [key for key in lists if _has_texts(document[key][0], layout)] or lists:
        if len(lists) > 1:
            raise _several_lists(source, lists)
        return list(document[lists[0]])
    if not all(isinstance(cell, dict) for cell in cells):
        return [document]
    # One level of keys names the columns, and the other is an index, usually of numbers.
    outer, inner = (
        (_has_texts(keys, layout), not all(key.isdigit() for key in keys))
        for keys in (document, cells[0])
    )
    if outer == inner:
        raise PetError(
            f"Cannot tell whether the keys of {source} name its rows or its columns. Save it as a "
            'list of objects (in pandas, orient="records").'
        )
    if inner > outer:
        return cells
    index = dict.fromkeys(chain.from_iterable(cells))
    return ({name: column.get(key) for name, column in document.items()} for key in index)


def _value(first: tuple[str, Any], events: Events, source: str) -> Any:
    """Build the value that begins with the event `first`."""
    builder = ijson.ObjectBuilder()
    for event in chain([first], events):
        builder.event(*event)
        if len(builder.containers) > MAX_JSON_DEPTH:
            raise _too_deep(source)
        if not builder.containers:
            break
    return builder.value


def _items(events: Events, source: str) -> Iterator[Any]:
    """Yield the items of the list that has just been opened."""
    while (event := next(events))[0] != "end_array":
        yield _value(event, events, source)


def _object_rows(events: Events, source: str, layout: Layout) -> Iterator[Any]:
    """Yield the rows of the object that has just been opened, streaming a list that it wraps."""
    held: Record = {}
    streamed: str | None = None
    while (key := next(events)[1]) is not None:
        if (event := next(events))[0] != "start_array":
            held[key] = _value(event, events, source)
            continue
        items = _items(events, source)
        held[key] = head = list(islice(items, 1))
        has_rows = _holds_objects(head) and _has_texts(head[0], layout)
        if not has_rows or _is_one_row(held, layout):
            head.extend(items)
        elif streamed is None:
            streamed = key
            yield from chain(head, items)
        else:
            raise _several_lists(source, [streamed, key])
    if streamed is None:
        yield from _table(held, source, layout)


def _chunks(pieces: Iterator[str]) -> Iterator[bytes]:
    """Yield the text for the parser, with null for the NaN that Python writes for a gap."""
    rest = ""
    for piece in chain(pieces, [""]):
        text, rest = rest + piece, ""
        if len(piece) == MAX_LINE_CHARACTERS:  # The line goes on, maybe inside a string.
            rest = _UP_TO_A_CUT.sub("", text, count=1)
            text = text.removesuffix(rest)
        if "NaN" in text:
            text = _STRING_OR_NAN.sub(lambda found: found[1] or "null", text)
        yield from (text[at : at + _CHUNK].encode() for at in range(0, len(text), _CHUNK))


def _document_rows(source: str, pieces: Iterator[str], layout: Layout) -> Iterator[Any]:
    held = 0

    def counted() -> Iterator[str]:
        nonlocal held
        for piece in pieces:
            if (held := held + len(piece)) > MAX_JSON_CHARACTERS:
                raise PetError(
                    f"{source} holds a row, or a table stored by column, of over "
                    f"{MAX_JSON_CHARACTERS:,} characters. Save it as JSON Lines or CSV."
                )
            yield piece

    events = ijson.basic_parse(ijson.from_iter(_chunks(counted())), multiple_values=True)
    for kind, scalar in events:
        if kind == "start_map":
            rows = _object_rows(events, source, layout)
        else:
            rows = _items(events, source) if kind == "start_array" else iter([scalar])
        for row in rows:
            yield row
            held = 0


def read_json_document(source: str, pieces: Iterator[str], layout: Layout) -> Records:
    """Yield the rows of a JSON file. A list of them is streamed, even inside an object."""
    number = 0
    try:
        for number, value in enumerate(_document_rows(source, pieces, layout), 1):
            yield number, _record(value, f"{source}, row {number},", layout)
    except (ijson.JSONError, UnicodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise PetError(f"{source}, row {number + 1}, is not JSON: {cause}.") from None


def is_row_on_a_line(line: str, alone: bool, layout: Layout) -> bool:
    """Return whether a file's first line is a row of JSON Lines, rather than a document."""
    with suppress(ValueError, RecursionError):
        value = _DECODER.decode(line)
        return isinstance(value, dict) and (not alone or _is_one_row(value, layout))
    return False
