"""Rows of cells to records: finding the header under any title, and naming each cell."""

import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from typing import Any

from pet.errors import PetError

Record = dict[str, Any]
Records = Iterator[tuple[int, Record]]
"""Each record comes with its row number, as a spreadsheet would show it."""
Grid = Iterator[tuple[int, Sequence[Any]]]
"""Numbered rows of cells, of which some may be empty."""

LABEL_NAMES = ("label", "category", "class", "intent", "topic", "sentiment", "target", "tag")
TEXT_NAMES = ("text", "body", "message", "sentence", "review", "content", "comment", "description")
TITLE_NAMES = ("title", "subject", "headline")
SAMPLE_ROWS = 200
_TITLE_ROWS = 20
_USUAL_NAMES = {*LABEL_NAMES, *TEXT_NAMES, *TITLE_NAMES, "id"}


@dataclass(frozen=True)
class Layout:
    """What the caller knows of a file before it is read."""

    wanted: Sequence[str] = ()
    """Columns that the header should have."""
    columns: Sequence[str] | None = None
    """The columns of a file that has no header."""
    optional: str | None = None
    """One of `columns` that such a file may lack."""
    note: Callable[[str], None] = lambda message: None
    encoding: str | None = None
    """The encoding of a text file. By default it is UTF-8, or what a byte-order mark says."""
    sheet: str | None = None
    """The sheet of a workbook. By default it is the one that holds the data."""
    nested: str | None = None
    """The path to nested rows, if the caller reaches into the records itself."""
    every_row: bool = False
    """Whether to keep empty rows and repeated headers, so that output lines up with the file."""

    @property
    def text_columns(self) -> list[str]:
        """The wanted columns other than the label's."""
        return [name for name in self.wanted if name != self.optional]


def fold(name: object) -> str:
    """Return a name without its letter case, spacing, Unicode form and final full stop."""
    text = "" if name is None else unicodedata.normalize("NFKC", str(name))
    return " ".join(text.casefold().split()).removesuffix(".")


def blank(cell: object) -> bool:
    """Return whether a cell is missing or holds only spaces."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


def trimmed(cells: Sequence[Any]) -> list[Any]:
    """Return a row without the blank cells at its end."""
    kept = list(cells)
    while kept and blank(kept[-1]):
        kept.pop()
    return kept


def find_header(rows: Sequence[Sequence[Any]], layout: Layout) -> tuple[tuple[int, ...], int]:
    """Return the evidence for the likeliest header among some non-empty rows, and its index.

    The wanted names count most, then the usual ones, then being as wide as the rows below.
    """
    wanted = {fold(name) for name in layout.wanted}
    filled = [sum(not blank(cell) for cell in row) for row in rows]
    ranked: list[tuple[tuple[int, ...], int]] = [((-1,), 0)]
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        names, below = {fold(cell) for cell in row}, rows[index + 1 :]
        usual = len(names & _USUAL_NAMES) >= min(2, max(filled))
        fitting = sum(len(r) == len(row) if index else len(trimmed(r)) <= len(row) for r in below)
        full = filled[index] >= max(2, max(filled) - 1) and fitting >= 0.8 * len(below)
        ranked.append(((len(names & wanted), usual, full, -index, filled[index]), index))
    return max(ranked)


def _unused(name: str, position: int, names: Container[str]) -> str:
    while name in names:
        name = f"{name} {position}"
    return name


def _names(header: Sequence[Any], source: str, layout: Layout) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(trimmed(header), 1):
        name = f"column {position}" if blank(cell) else str(cell).strip()
        if name in names and fold(name) in map(fold, layout.wanted):
            raise PetError(f"{source} has two columns named {name!r}. Rename one.")
        names[_unused(name, position, names)] = None
    return list(names)


def records(source: str, grid: Grid, layout: Layout, spill: bool) -> Records:
    """Name the cells of each row below the header.

    With `spill`, a cell to the right of the header is a column of its own rather than a mistake.
    """
    if not layout.columns:
        grid = dropwhile(lambda row: not trimmed(row[1]), grid)
    head = list(islice(grid, SAMPLE_ROWS))
    if not head:
        return
    if layout.columns:
        names, header_row = list(layout.columns), 0
        if layout.optional in names and max(len(cells) for _, cells in head) < len(names):
            names.remove(layout.optional)
    else:
        filled = [(number, cells) for number, cells in head if trimmed(cells)]
        _, index = find_header([cells for _, cells in filled], layout)
        header_row, header = filled[index]
        names = _names(header, source, layout)
        if index:
            layout.note(f"{source}: the header is row {header_row}; what is above is no data.")
    folded = [fold(name) for name in names]

    def is_header(cells: list[Any]) -> bool:
        return fold(cells[0]) == folded[0] and [fold(cell) for cell in cells] == folded

    for number, row in chain(head, grid):
        cells = trimmed(row)
        # Where files were joined, the header comes again.
        if number <= header_row or not (layout.every_row or (cells and not is_header(cells))):
            continue
        if len(cells) > len(names) and not spill:
            raise PetError(
                f"{source}, row {number}, has {len(cells)} cells for {len(names)} columns. "
                "Put double quotes around a text that holds the separator."
            )
        record = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
        for position, cell in enumerate(cells[len(names) :], len(names) + 1):
            if not blank(cell):
                record[_unused(f"column {position}", position, names)] = cell
        yield number, record
