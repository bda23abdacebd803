"""Excel workbooks and Parquet files. Their libraries are imported only when needed."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from pet.data.grid import SAMPLE_ROWS, Layout, Records, find_header, records, trimmed
from pet.data.limits import MAX_FILE_BYTES
from pet.values.errors import PetError, listing


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, Sequence[Any]]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if kept := trimmed(cells):
            yield number, [unescape(cell) if isinstance(cell, str) else cell for cell in kept]


def read_workbook(path: Path, layout: Layout) -> Records:
    """The sheet that has the wanted columns."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise PetError(f"{path} unpacks to over {MAX_FILE_BYTES:,} bytes. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # They concern styles, which we ignore.
            book = load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            sheets = []
            if layout.sheet and layout.sheet not in book.sheetnames:
                raise PetError(
                    f"{path} has no sheet {layout.sheet!r}; its sheets are "
                    f"{listing(book.sheetnames)}. Name one of those."
                )
            for sheet in [book[layout.sheet]] if layout.sheet else book.worksheets:
                rows = _sheet_rows(sheet)
                if head := list(islice(rows, SAMPLE_ROWS)):
                    width = max(len(cells) for _, cells in head)
                    head = [(n, [*cells, *[None] * (width - len(cells))]) for n, cells in head]
                    evidence, _ = find_header([cells for _, cells in head], layout)
                    sheets.append((evidence[:3], sheet.title, head, rows))
            best = [each for each in sheets if each[0] == max(other[0] for other in sheets)]
            if len(best) > 1:
                raise PetError(
                    f"{path} has several sheets that could be the data: "
                    f"{listing(title for _, title, _, _ in best)}. Save one in a file of its own."
                )
            for _, title, head, rows in best:
                if len(sheets) > 1:
                    layout.note(f"{path}: reading the sheet {title!r}.")
                yield from records(str(path), head, rows, layout, spill=True)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, ValueError) as error:
        raise PetError(f"{path} is not a readable workbook ({error}). Save it again.") from None


def read_parquet(path: Path) -> Records:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as file:
            batches = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False).iter_batches(256)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    except ArrowException as error:
        raise PetError(f"{path} is not a readable Parquet file ({error}). Save it again.") from None
