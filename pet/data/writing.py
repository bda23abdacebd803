"""Records as JSON Lines, JSON, CSV or a workbook, in bounded memory."""

import csv
import json
import math
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from pet.data.formats.formatted import Formatted
from pet.data.formats.formulas import guard
from pet.data.formats.grid import Record, fold
from pet.errors import PetError, listing
from pet.runtime.files import atomic_write

_TABLES, _JSON = (".csv", ".tsv", ".xlsx"), (".jsonl", ".ndjson", ".json")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_COLUMN_WIDTH = 20  # A date in a narrower column shows as ####.
_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
_OUR_PREFIX = "pet_"


def _json_value(value: object) -> object:
    if isinstance(value, Formatted):
        # JSON has no leading zeros, durations or errors, so those stay as they were shown.
        padded = isinstance(value.value, int) and re.match(r"0\d", value.shown)
        as_shown = padded or value.value is None or isinstance(value.value, timedelta)
        return value.shown if as_shown else value.value
    return float(value) if isinstance(value, Decimal) else str(value)


def json_line(record: object) -> str:
    """Return `record` as one line of JSON that is safe to print."""
    line = json.dumps(record, ensure_ascii=False, default=_json_value)
    # JSON allows these raw, but a terminal obeys some, and `splitlines` breaks at others.
    return re.sub("[\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda m: f"\\u{ord(m[0]):04x}", line)


def cell_text(value: object) -> str:
    """Return a cell as a table shows it."""
    if isinstance(value, Formatted):
        return value.shown
    if value is None:
        return ""
    return json_line(value) if isinstance(value, list | dict) else str(value)


def checked_threshold(given: float | None, default: float) -> float:
    """Return the threshold that the user gave, which must be a probability, or else `default`."""
    if given is not None and not 0 <= given <= 1:
        raise PetError(f"The threshold is {given}. Give a probability from 0 to 1, such as 0.8.")
    return default if given is None else given


def label_cell(label: str | list[str] | None) -> str | None:
    """Return a label, or a list of labels, as one cell that a labelled file could hold too."""
    return "|".join(label) or "[]" if isinstance(label, list) else label


def as_columns(answer: Record, listed: bool) -> Record:
    """Give a prediction a column for each label's probability, or one for the best candidate's."""
    columns: Record = answer | {"label": label_cell(answer["label"])}
    probabilities = columns.pop("probabilities")
    if listed:
        return columns | {"probability": max(filter(None, probabilities.values()), default=None)}
    return columns | {f"probability_{name}": value for name, value in probabilities.items()}


def require_writable(path: Path) -> None:
    """Refuse a name whose extension is no format that we write."""
    if path.suffix.lower() not in _TABLES + _JSON:
        raise PetError(f"Cannot write {path}. Give a name that ends in {listing(_TABLES + _JSON)}.")


def our_column(record: Record, name: str) -> str:
    """Return what `write_rows` called our column `name`, given a row of the file that it wrote."""
    ours = (key for key in reversed(record) if re.fullmatch(f"({_OUR_PREFIX})*{name}", fold(key)))
    return next(ours, name)


def write_predictions(
    path: Path, rows: Iterable[tuple[Record, Record]], listed: bool = False, raw: bool = False
) -> int:
    """Write each input record with its prediction, as `write_rows` does.

    Where the input has a column of the same name, ours gets `predicted_` in front.
    """
    if path.suffix.lower() in _TABLES:
        rows = ((record, answer and as_columns(answer, listed)) for record, answer in rows)
    return write_rows(path, rows, "predicted_", raw)


def write_rows(
    path: Path,
    rows: Iterable[tuple[Record, Record]],
    prefix: str = _OUR_PREFIX,
    raw: bool = False,
    choices: Mapping[str, list[str]] | None = None,
) -> int:
    """Write each pair of the user's columns and ours. The file appears only once it is whole.

    The user's columns come first and keep their names. One of ours that has the same name gets
    `prefix` in front. Returns how many cells were guarded against running as formulas, which
    `raw` turns off. In a workbook, each of our columns in `choices` gets a drop-down list.
    """
    require_writable(path)
    suffix = path.suffix.lower()
    theirs: dict[str, None] = {}
    ours: dict[str, None] = {}
    # Any row may bring a new column, so rows wait in a private file until all are known.
    with atomic_write(path) as draft, tempfile.TemporaryFile(dir=draft.parent) as spool:
        count, only_ascii = 0, True
        for record, added in rows:
            theirs |= dict.fromkeys(record)
            ours |= dict.fromkeys(added)
            pickle.dump((record, added), spool)
            count += 1
            cells = chain(record.values(), added.values())
            only_ascii = only_ascii and all(cell_text(cell).isascii() for cell in cells)
        taken, names = set(map(fold, theirs)), {name: name for name in ours}
        for name in names:
            while fold(names[name]) in taken:
                names[name] = prefix + names[name]
        spool.seek(0)
        spooled = (pickle.load(spool) for _ in range(count))
        records = (_joined(record, added, names) for record, added in spooled)
        header = [*theirs, *names.values()]
        if suffix == ".xlsx":
            lists = {header.index(names[x]): own for x, own in (choices or {}).items() if own}
            _write_workbook(draft, header, records, count, lists)
        elif suffix in _JSON:
            _write_json(draft, records)
        else:
            # Excel reads UTF-8 only after a byte-order mark, which ASCII is better without.
            plain = only_ascii and "".join(header).isascii()
            return _write_delimited(draft, header, records, "utf-8" if plain else "utf-8-sig", raw)
    return 0


def _joined(record: Record, added: Record, names: dict[str, str]) -> Record:
    """Join the two sets of columns. NaN, which is how pandas marks a gap, becomes an empty cell."""
    gaps = [key for key, cell in record.items() if isinstance(cell, float) and math.isnan(cell)]
    return record | dict.fromkeys(gaps) | {names[key]: cell for key, cell in added.items()}


def _write_json(path: Path, records: Iterator[Record]) -> None:
    with path.open("w", encoding="utf-8") as file:
        if path.suffix.lower() == ".json":
            file.write("[")
            for index, record in enumerate(records):
                file.write((",\n" if index else "\n") + json_line(record))
            file.write("\n]\n")
        else:
            file.writelines(json_line(record) + "\n" for record in records)


def _write_delimited(
    path: Path, header: list[str], records: Iterator[Record], encoding: str, raw: bool
) -> int:
    guarded = 0
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        for cells in chain([header], (map(record.get, header) for record in records)):
            texts = list(map(cell_text, cells))
            written = texts if raw else list(map(guard, texts))
            guarded += sum(old != new for old, new in zip(texts, written, strict=True))
            writer.writerow(written)
    return guarded


def _number_format(value: object) -> str | None:
    """Return the format in which a sheet shows a value, or None if it is written as text."""
    if isinstance(value, Formatted):
        return None if value.value is None else value.number_format
    # Excel keeps 15 digits, so a longer id stays text.
    if isinstance(value, int | float | Decimal) and -1e15 < value < 1e15:
        return "General"
    return next((code for kind, code in _TIME_FORMATS.items() if isinstance(value, kind)), None)


def _add_drop_down(book: Any, sheet: Any, column: int, count: int, choices: list[str]) -> None:
    """Offer the choices, but accept anything. A list in the rule itself could hold no comma."""
    hidden = book.add_worksheet(f"choices{column}")
    hidden.hide()
    for row, choice in enumerate(choices):
        hidden.write_string(row, 0, choice)
    source = f"={hidden.name}!$A$1:$A${len(choices)}"
    rule = {"validate": "list", "source": source, "show_error": False}
    sheet.data_validation(1, column, count, column, rule)


def _write_workbook(
    path: Path,
    header: list[str],
    records: Iterator[Record],
    count: int,
    lists: dict[int, list[str]],
) -> None:
    from openpyxl.styles.numbers import BUILTIN_FORMATS_REVERSE
    from xlsxwriter import Workbook

    if count >= _SHEET_ROWS or len(header) > _SHEET_COLUMNS:
        raise PetError(f"{count:,} rows of {len(header):,} columns do not fit a sheet. Write CSV.")
    options = {"constant_memory": True, "tmpdir": str(path.parent), "remove_timezone": True}
    with Workbook(path, options) as book:

        @cache
        def style(code: str) -> Any:
            # Only under its own number does a built-in format follow the reader's locale.
            return book.add_format({"num_format": BUILTIN_FORMATS_REVERSE.get(code) or code})

        sheet = book.add_worksheet()
        for column, choices in lists.items():
            _add_drop_down(book, sheet, column, count, choices)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, max(len(header) - 1, 0), _COLUMN_WIDTH)
        for row, cells in enumerate(chain([header], (map(each.get, header) for each in records))):
            for column, cell in enumerate(cells):
                if code := _number_format(cell):
                    value = cell.value if isinstance(cell, Formatted) else cell
                    sheet.write(row, column, value, style(code))
                elif len(text := cell_text(cell)) > _CELL_CHARACTERS:
                    raise PetError(f"A text in row {row} is too long for a cell. Write CSV.")
                elif text:
                    sheet.write_string(row, column, text.encode(errors="backslashreplace").decode())
