"""Records as JSON Lines, JSON, CSV or a workbook, in bounded memory."""

import csv
import json
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from pet.data.grid import Record
from pet.values.errors import PetError, listing
from pet.values.files import publishing
from pet.values.logits import Floats, answered

_TABLES, _JSON = (".csv", ".tsv", ".xlsx"), (".jsonl", ".ndjson", ".json")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767


def json_line(record: object) -> str:
    def plain(value: object) -> object:
        return float(value) if isinstance(value, Decimal) else str(value)

    line = json.dumps(record, ensure_ascii=False, default=plain)
    # JSON allows these raw, but a terminal obeys some, and `splitlines` breaks at others.
    return re.sub("[\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda m: f"\\u{ord(m[0]):04x}", line)


def checked_threshold(given: float | None, default: float) -> float:
    if given is not None and not 0 <= given <= 1:
        raise PetError(f"The threshold is {given}. Give a probability from 0 to 1, such as 0.8.")
    return default if given is None else given


def decide(labels: Sequence[Any], shares: Floats, threshold: float, multi_label: bool) -> Any:
    """The best label, or None under `threshold`; with `multi_label`, all that reach it."""
    if multi_label:
        return [labels[at] for at in (-shares).argsort(kind="stable") if shares[at] >= threshold]
    best = int(shares.argmax())
    return labels[best] if answered(shares) and shares[best] >= threshold else None


def prediction(
    labels: Sequence[str], shares: Floats, threshold: float = 0, multi_label: bool = False
) -> Record:
    """`labels` may be a row's own candidates, which are often fewer than the places in `shares`."""
    return {
        "label": decide(labels, shares, threshold, multi_label),
        "probabilities": dict(zip(labels, shares.tolist(), strict=False)),
    }


def label_cell(label: str | list[str] | None) -> str | None:
    """As a table holds it, and as a labelled file may."""
    return "|".join(label) or "[]" if isinstance(label, list) else label


def as_columns(answer: Record, listed: bool) -> Record:
    """A prediction with a column for each label's probability, or for the listed candidate's."""
    if listed:
        return {"label": answer["label"], "probability": max(answer["probabilities"].values())}
    shares = {f"probability_{name}": share for name, share in answer["probabilities"].items()}
    return {"label": label_cell(answer["label"])} | shares


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in _TABLES + _JSON:
        raise PetError(f"Cannot write {path}. Give a name that ends in {listing(_TABLES + _JSON)}.")


def write_predictions(
    path: Path, rows: Iterable[tuple[Record, Record]], listed: bool = False
) -> None:
    """Write each (input record, prediction), publishing the file only once it is whole.

    Where the input has a column of the same name, ours gets `predicted_` in front.
    """
    require_writable(path)
    suffix = path.suffix.lower()
    columns: dict[str, None] = {}
    ours: dict[str, None] = {}
    # Any row may bring a new column, so rows wait in a private file until all are known.
    with publishing(path) as draft, tempfile.TemporaryFile(dir=draft.parent) as spool:
        count, only_ascii = 0, True
        for record, answer in rows:
            answer = as_columns(answer, listed) if answer and suffix in _TABLES else answer
            columns |= dict.fromkeys(record)
            ours = ours or dict.fromkeys(answer)
            pickle.dump((record, list(answer.values())), spool)
            count += 1
            only_ascii = only_ascii and all(str(value).isascii() for value in record.values())
        taken, names = {name.casefold() for name in columns}, []
        for name in ours:
            while name.casefold() in taken:
                name = f"predicted_{name}"
            names.append(name)
        spool.seek(0)
        spooled = (pickle.load(spool) for _ in range(count))
        records = (record | dict(zip(names, values, strict=True)) for record, values in spooled)
        header = [*columns, *names]
        if suffix == ".xlsx":
            _write_workbook(draft, header, records, count)
        elif suffix in _TABLES:
            # Excel reads UTF-8 only after a byte-order mark, which ASCII is better without.
            plain = only_ascii and "".join(header).isascii()
            _write_delimited(draft, header, records, "utf-8" if plain else "utf-8-sig")
        else:
            _write_json(draft, records)


def _write_json(path: Path, records: Iterator[Record]) -> None:
    with path.open("w", encoding="utf-8") as file:
        if path.suffix.lower() == ".json":
            file.write("[")
            file.writelines(f"{',' * bool(i)}\n{json_line(row)}" for i, row in enumerate(records))
            file.write("\n]\n")
        else:
            file.writelines(json_line(record) + "\n" for record in records)


def _cell(value: Any) -> str:
    return (
        "" if value is None else json_line(value) if isinstance(value, list | dict) else str(value)
    )


def _write_delimited(
    path: Path, header: list[str], records: Iterator[Record], encoding: str
) -> None:
    def inert(value: Any) -> str:
        """With an apostrophe in front, a spreadsheet shows `=cmd()` and does not run it."""
        text = _cell(value)
        return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(inert, header))
        writer.writerows([inert(record.get(name)) for name in header] for record in records)


def _write_workbook(path: Path, header: list[str], records: Iterator[Record], count: int) -> None:
    from xlsxwriter import Workbook

    if count >= _SHEET_ROWS or len(header) > _SHEET_COLUMNS:
        raise PetError(f"{count:,} rows of {len(header):,} columns do not fit a sheet. Write CSV.")
    options = {"constant_memory": True, "tmpdir": str(path.parent), "remove_timezone": True}
    with Workbook(path, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, record in enumerate(chain([dict(zip(header, header, strict=True))], records)):
            for column, value in enumerate(map(record.get, header)):
                # Excel keeps 15 digits, so a longer id stays text.
                number = isinstance(value, int | float | Decimal) and -1e15 < value < 1e15
                if number or isinstance(value, date | time):
                    sheet.write(row, column, value)
                elif len(text := _cell(value)) > _CELL_CHARACTERS:
                    raise PetError(f"A text in row {row} is too long for a cell. Write CSV.")
                elif text:
                    sheet.write_string(row, column, text)
