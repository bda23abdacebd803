"""Excel workbooks and Parquet files. Their libraries are imported only when needed."""

import warnings
import zipfile
import zlib
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pet.data.formats import grid
from pet.data.formats.formatted import Formatted, formatted
from pet.data.formats.grid import SAMPLE_ROWS, Grid, Layout, Records, fold, trimmed
from pet.data.limits import MAX_FILE_BYTES
from pet.errors import PetError, listing


def _grid(sheet: Any) -> Grid:
    """Yield a sheet's rows down to the last that is not empty, each as wide as the first few."""
    from openpyxl.utils.escape import unescape

    def content(cell: Any) -> Any:
        value = cell.value
        if isinstance(value, str):
            return Formatted(None, value) if cell.data_type == "e" else unescape(value)
        if isinstance(value, bool):
            return Formatted(value, str(value).upper())
        if value is None or cell.number_format == "General":
            return value
        return formatted(value, cell.number_format)

    sheet.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    numbered = enumerate((trimmed(list(map(content, row))) for row in sheet.iter_rows()), 1)
    filled = ((number, cells) for number, cells in numbered if cells)
    head = list(islice(filled, SAMPLE_ROWS))
    width = max((len(cells) for _, cells in head), default=0)
    last = 0
    for number, cells in chain(head, filled):
        yield from ((empty, []) for empty in range(last + 1, number))
        yield number, cells + [None] * (width - len(cells))
        last = number


def _named_sheet(book: Any, path: Path, layout: Layout) -> Any:
    """Return the sheet that the user named. One name serves all of a task's workbooks."""
    sheets = book.worksheets
    if named := [sheet for sheet in sheets if fold(sheet.title) == fold(layout.sheet)]:
        return named[0]
    if len(sheets) != 1:
        raise PetError(
            f"{path} has no sheet {layout.sheet!r}; its sheets are {listing(book.sheetnames)}. "
            "Name one of those with --sheet (data.sheet in a task)."
        )
    layout.note(f"{path} has no sheet {layout.sheet!r}, so its only sheet is read.")
    return sheets[0]


def _data_sheet(book: Any, path: Path, layout: Layout) -> Any:
    """Return the only visible sheet that could hold the data, or None if all are empty."""
    texts = set(map(fold, layout.text_columns))
    ranks, lengths = {}, {}
    for sheet in book.worksheets:
        filled = (cells for _, cells in _grid(sheet) if cells)
        if sheet.sheet_state == "visible" and (head := list(islice(filled, SAMPLE_ROWS))):
            (wanted, usual, full, *_), index = grid.find_header(head, layout)
            named = bool(texts & set(map(fold, head[index])))
            ranks[sheet.title] = (True, wanted) if named else (False, wanted, usual, full)
            lengths[sheet.title] = len(head)
    if not ranks:
        return None
    best = max(ranks, key=ranks.__getitem__)
    has_texts = ranks[best][0]
    # A legend of labels has the most usual column names, but is shorter than the data.
    longer = [title for title in ranks if not has_texts and lengths[title] > lengths[best]]
    rivals = [title for title in ranks if ranks[title] == ranks[best] or title in longer]
    if len(rivals) > 1:
        raise PetError(
            f"{path} has several sheets that could be the data: {listing(rivals)}. Name one with "
            "--sheet (data.sheet in a task)."
        )
    if len(ranks) > 1:
        layout.note(f"{path}: reading the sheet {best!r}. --sheet (data.sheet) names another.")
    return book[best]


def read_workbook(path: Path, layout: Layout) -> Records:
    """Yield the rows of the sheet that `layout` names, or else of the one that holds the data."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise PetError(f"{path} unpacks to over {MAX_FILE_BYTES:,} bytes. Save it as CSV.")
        # An open file spares openpyxl's own check of the extension. Its warnings concern styles.
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):
                book = load_workbook(file, read_only=True, data_only=True)
            choose = _named_sheet if layout.sheet else _data_sheet
            if sheet := choose(book, path, layout):
                yield from grid.records(str(path), _grid(sheet), layout, spill=True)
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, ValueError) as error:
        raise PetError(f"{path} is not a readable workbook ({error}). Save it again.") from None


def read_parquet(path: Path) -> Records:
    """Yield the rows of a Parquet file, a few hundred at a time."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:
        try:
            batches = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False).iter_batches(256)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
        except (ArrowException, OSError, ValueError) as error:
            raise PetError(
                f"{path} is not a readable Parquet file ({str(error).strip()}). Save it again."
            ) from None
