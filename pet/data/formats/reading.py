"""Any supported file, a folder of texts, or standard input, as a stream of records."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from pet.data.formats import label_studio
from pet.data.formats.binary import read_parquet, read_workbook
from pet.data.formats.delimited import read_delimited
from pet.data.formats.grid import SAMPLE_ROWS, Layout, Records, fold
from pet.data.formats.json_files import is_row_on_a_line, read_json_document, read_json_lines
from pet.data.limits import MAX_FILE_BYTES, MAX_LINE_CHARACTERS, MAX_TEXT_CHARACTERS
from pet.errors import PetError, listing
from pet.runtime.files import reading

STDIN = Path("-")
_JSON, _WORKBOOKS = ("json", "jsonl", "ndjson"), ("xlsx", "xlsm")
_TEXT_FORMATS = ("csv", "tsv", "txt", *_JSON)
FORMATS = (*_TEXT_FORMATS, "parquet", *_WORKBOOKS)
_NOT_TEXT = re.compile("[\udc80-\udcff\0]")
_SYSTEM_FILE = re.compile(r"(?i)\..*|thumbs\.db|desktop\.ini|__macosx")
_NO_LABEL = ("unlabeled", "unlabelled", "unsup")


def source_name(path: Path) -> str:
    """Return what a message calls the input."""
    return "standard input" if path == STDIN else str(path)


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_suffix(path: Path) -> str:
    """Return the end of a file's name that tells its format, such as `.csv` or `.csv.gz`."""
    if path.is_dir():
        return ""
    return "".join(path.suffixes[-2:]) if _is_packed(path) else path.suffix


def folder_files(folder: Path) -> list[Path]:
    """List the files that are read when a folder is given as data."""
    found: list[Path] = []
    for entry in sorted(folder.iterdir()):
        inside = sorted(entry.rglob("*")) if entry.is_dir() else [entry]
        for path in filter(Path.is_file, inside):
            if not any(map(_SYSTEM_FILE.fullmatch, path.relative_to(folder).parts)):
                found.append(path)
    return found


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    name = sys.stdin.fileno() if path == STDIN else path
    with reading(path), open(name, "rb", closefd=path != STDIN) as file:
        try:
            yield gzip.GzipFile(fileobj=file) if _is_packed(path) else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise PetError(f"{path} is not a whole gzip file ({error}). Pack it again.") from None


def data_size(path: Path) -> int:
    """Return the bytes in a file or folder. A `.gz` is unpacked until it is past the limit."""
    if path.is_dir():
        return sum(map(data_size, folder_files(path)))
    with _opened(path) as file:
        return file.seek(MAX_FILE_BYTES + 1) if _is_packed(path) else path.stat().st_size


def _pieces(path: Path, layout: Layout) -> Iterator[str]:
    """Yield the file's lines as text. One that is past the limit comes in several pieces."""
    source = source_name(path)
    number = 1
    with _opened(path) as file:
        marked = json.detect_encoding(file.peek(4))  # It honours a byte-order mark in any text.
        encoding = layout.encoding if layout.encoding and marked == "utf-8" else marked
        try:
            # Undecodable bytes become surrogates, so that the message can name their row.
            text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
            while piece := text.readline(MAX_LINE_CHARACTERS):
                if _NOT_TEXT.search(piece):
                    raise UnicodeError
                yield piece
                if piece.endswith(("\n", "\r")):
                    number += 1
        except LookupError:
            raise PetError(f"{encoding!r} is no known encoding. Give one such as cp1252.") from None
        except UnicodeError:
            raise PetError(
                f"{source}, row {number}, is not {encoding.removesuffix('-sig').upper()} text, or "
                "holds a NUL. Name its encoding with --encoding (data.encoding in a task), such "
                "as cp1252 for Excel's CSV in western languages, or save it as UTF-8 or xlsx."
            ) from None


def _lines(source: str, pieces: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(pieces, 1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise PetError(
                f"{source}, row {number}, is over {MAX_LINE_CHARACTERS:,} characters long. "
                "Put each example on a line of its own, and shorten the longest."
            )
        yield line


def _read_lines(source: str, lines: Iterator[str], layout: Layout) -> Records:
    """Yield one text for each line, unless the file is tab-separated, as Excel's "Text" is."""
    head = list(islice(lines, SAMPLE_ROWS))
    lines, filled = chain(head, lines), [line for line in head if line.strip()]
    if len(layout.wanted) > 1 or 2 * sum("\t" in line for line in filled) > len(filled):
        yield from read_delimited(source, lines, layout)
        return
    [name] = layout.text_columns or ["text"]
    for number, line in enumerate(lines, 1):
        if (line.strip() or layout.every_row) and not (number == 1 and fold(line) == fold(name)):
            yield number, {name: line.strip()}


def _read_text(path: Path, kind: str, layout: Layout) -> Records:
    source, pieces = source_name(path), _pieces(path, layout)
    head: list[str] = []
    filled: list[str] = []
    while len(filled) < 2 and len(head) < SAMPLE_ROWS and (piece := next(pieces, "")):
        head.append(piece)
        filled = [each for each in head if not each.isspace()]
    first = filled[0].lstrip() if filled else ""
    pieces = chain(head, pieces)
    lines = _lines(source, pieces)
    if kind == "txt":
        return _read_lines(source, lines, layout)
    if not (kind in _JSON or (not kind and first.startswith(("{", "[")))):
        return read_delimited(source, lines, layout)
    if kind in ("jsonl", "ndjson") or not first:
        by_line = not first.startswith("[")
    else:
        by_line = is_row_on_a_line(first, len(filled) == 1, layout)
    read, text = (read_json_lines, lines) if by_line else (read_json_document, pieces)
    return label_studio.flattened(read(source, text, layout), source, layout)


def _read_folder(folder: Path, layout: Layout) -> Records:
    """Yield each file as a text. The folder that it lies in is its label."""
    name = layout.text_columns[0] if len(layout.text_columns) == 1 else "text"
    with reading(folder):
        files = folder_files(folder)
    for number, path in enumerate(files, 1):
        relative = path.relative_to(folder)
        parents = relative.parent.parts
        if len(parents) > 1 or path.suffix[1:].lower() in set(FORMATS) - {"txt"}:
            raise PetError(
                f"{folder} should hold one folder for each label, and in it one file for each "
                f"text, but it holds {relative}. Give such a folder, or one data file."
            )
        text = ""
        for line in _lines(str(path), _pieces(path, layout)):
            text += line
            if len(text) > MAX_TEXT_CHARACTERS:
                raise PetError(f"{path} has over {MAX_TEXT_CHARACTERS:,} characters. Shorten it.")
        record = {"file": str(relative), name: text.strip()}
        labelled = parents and fold(parents[0]) not in _NO_LABEL
        yield number, record | {"label": parents[0]} if labelled else record


def read_records(path: Path, layout: Layout, kind: str | None = None) -> Records:
    """Yield the rows of a file or folder, in order. `kind`, one of FORMATS, overrides the name."""
    if path != STDIN and path.is_dir():
        yield from _read_folder(path, layout)
        return
    kind = kind or format_suffix(path).lower().removesuffix(".gz")[1:]
    streamed = path == STDIN or _is_packed(path)
    if kind not in (_TEXT_FORMATS if streamed else FORMATS) and (kind or path != STDIN):
        if path != STDIN and not path.exists():
            raise PetError(f"Cannot read {path}: there is no such file or folder. Check the path.")
        raise PetError(
            f"Cannot read {source_name(path)} as {kind!r}. Give a file that ends in "
            f"{listing(FORMATS)}; a text file may have .gz after that."
        )
    with reading(path):
        if kind in _WORKBOOKS:
            yield from read_workbook(path, layout)
        elif kind == "parquet":
            yield from read_parquet(path)
        else:
            yield from _read_text(path, kind, layout)
