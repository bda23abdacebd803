"""Any supported file, or standard input, as a stream of records."""

import json
import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import ijson

from pet.data.binary import read_parquet, read_workbook
from pet.data.delimited import read_delimited
from pet.data.grid import SAMPLE_ROWS, Layout, Records, fold
from pet.data.limits import MAX_LINE_CHARACTERS
from pet.values.errors import PetError, listing
from pet.values.files import reading

STDIN = Path("-")
FORMATS = ("csv", "tsv", "txt", "json", "jsonl", "ndjson", "parquet", "xlsx")
_NOT_TEXT = re.compile("[\udc80-\udcff\0]")
_DECODER = json.JSONDecoder(parse_float=Decimal)  # So that a label 1.50 stays as it was typed.


def source_name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def _pieces(source: str, file: TextIO) -> Iterator[str]:
    """The file's lines; one past the limit comes in several pieces."""
    number = 1
    while piece := file.readline(MAX_LINE_CHARACTERS):
        if _NOT_TEXT.search(piece):
            raise PetError(
                f"{source}, row {number}, is not UTF-8 text, or holds a NUL. Save the file again "
                "as UTF-8 (in Excel: CSV UTF-8, or xlsx)."
            )
        yield piece
        number += piece.endswith(("\n", "\r"))


def _lines(source: str, pieces: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(pieces, 1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise PetError(
                f"{source}, row {number}, is over {MAX_LINE_CHARACTERS:,} characters long. "
                "Put each example on a line of its own, and shorten the longest."
            )
        yield line


def _json_lines(source: str, lines: Iterator[str]) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield number, _DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            raise PetError(
                f"{source}, row {number}, is not JSON: {getattr(error, 'msg', error)}. The file "
                "should hold one object a line, or one list of objects."
            ) from None


def _json_list(source: str, pieces: Iterator[str]) -> Iterator[tuple[int, object]]:
    chunks = (p[at : at + 65536].encode() for p in pieces for at in range(0, len(p), 65536))
    number = 0
    try:
        for number, value in enumerate(ijson.items(ijson.from_iter(chunks), "item"), 1):
            yield number, value
    except (ijson.JSONError, UnicodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise PetError(f"{source}, row {number + 1}, is not JSON: {cause}.") from None


def _read_text(source: str, file: TextIO, kind: str, layout: Layout) -> Records:
    pieces, head = _pieces(source, file), []
    for piece in pieces:
        head.append(piece)
        if piece.strip():
            break
    start, pieces = "".join(head).lstrip()[:1], chain(head, pieces)
    lines = _lines(source, pieces)
    if kind in ("json", "jsonl", "ndjson") or (not kind and start in ("{", "[")):
        for number, value in (
            _json_list(source, pieces) if start == "[" else _json_lines(source, lines)
        ):
            if not isinstance(value, dict):
                raise PetError(
                    f'{source}, row {number}, should be an object, as in {{"text": "…"}}.'
                )
            yield number, value
        return
    if kind == "txt" and len(layout.wanted) <= 1:
        # Excel's "Text" is tab-separated; any other .txt holds one text a line.
        name, head = next(iter(layout.wanted), "text"), list(islice(lines, SAMPLE_ROWS))
        lines = chain(head, lines)
        if 2 * sum("\t" in line for line in head) <= sum(bool(line.strip()) for line in head):
            for number, line in enumerate(lines, 1):
                if line.strip() and not (number == 1 and fold(line) == fold(name)):
                    yield number, {name: line.strip()}
            return
    yield from read_delimited(source, lines, layout)


def format_suffix(path: Path) -> str:
    """Return the end of a file's name that tells its format, such as `.csv` or `.csv.gz`."""
    if path.is_dir():
        return ""
    return "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix


def folder_files(folder: Path) -> list[Path]:
    """List the files that are read when a folder is given as data."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(p for p in found if not any(s[0] == "." for s in p.relative_to(folder).parts))


def _read_folder(folder: Path, layout: Layout) -> Records:
    for number, path in enumerate(folder_files(folder), 1):
        label, *rest = path.relative_to(folder).parts
        with reading(path):
            text = path.read_text(layout.encoding or "utf-8-sig")
        yield number, {"text": text, "label": label if rest else ""}


def read_records(path: Path, layout: Layout, kind: str | None = None) -> Records:
    """The file's rows, in order. `kind` is one of FORMATS; by default, the extension."""
    if path.is_dir():
        yield from _read_folder(path, layout)
        return
    source, kind = source_name(path), kind or path.suffix[1:].lower()
    if kind not in (FORMATS if path != STDIN else ("", *FORMATS[:-2])):
        raise PetError(
            f"Cannot read {source} as {kind!r}. Give a file that ends in {listing(FORMATS)}."
        )
    with reading(path):
        if kind == "xlsx":
            yield from read_workbook(path, layout)
        elif kind == "parquet":
            yield from read_parquet(path)
        else:
            # Undecodable bytes become surrogates, so that the message can name their row.
            with open(
                sys.stdin.fileno() if path == STDIN else path,
                encoding=layout.encoding or "utf-8-sig",
                errors="surrogateescape",
                newline="",
                closefd=path != STDIN,
            ) as file:
                yield from _read_text(source, file, kind, layout)
