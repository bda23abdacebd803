"""Rows of cells to records: finding the header under any title, and naming each cell."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pet.values.errors import PetError

Record = dict[str, Any]
Records = Iterator[tuple[int, Record]]
"""Each with its row number as a spreadsheet would show it."""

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


def fold(name: object) -> str:
    """The same for names that differ only in letter case, spacing, Unicode form or a full stop."""
    text = "" if name is None else unicodedata.normalize("NFKC", str(name))
    return " ".join(text.casefold().split()).removesuffix(".")


def blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def trimmed(cells: Sequence[Any]) -> list[Any]:
    kept = list(cells)
    while kept and blank(kept[-1]):
        kept.pop()
    return kept


def find_header(rows: Sequence[Sequence[Any]], layout: Layout) -> tuple[tuple[int, ...], int]:
    """The likeliest header among the first non-empty rows: (its evidence, its index).

    The wanted names count most, then the usual ones, then being as wide as the rows below.
    """
    wanted = {fold(name) for name in layout.wanted}
    filled = [sum(not blank(cell) for cell in row) for row in rows]
    ranked = [((-1,), 0)]
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        names, below = {fold(cell) for cell in row}, rows[index + 1 :]
        usual = len(names & _USUAL_NAMES) >= min(2, max(filled))
        fitting = sum(len(r) == len(row) if index else len(trimmed(r)) <= len(row) for r in below)
        full = filled[index] >= max(2, max(filled) - 1) and fitting >= 0.8 * len(below)
        ranked.append(((len(names & wanted), usual, full, -index, filled[index]), index))  # type: ignore[arg-type]
    return max(ranked)


def _names(header: Sequence[Any], source: str, layout: Layout) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(trimmed(header), 1):
        name = f"column {position}" if blank(cell) else str(cell).strip()
        if name in names and fold(name) in map(fold, layout.wanted):
            raise PetError(f"{source} has two columns named {name!r}. Rename one.")
        names.append(f"{name} {position}" if name in names else name)
    return names


def records(
    source: str,
    head: list[tuple[int, Sequence[Any]]],
    rest: Iterable[tuple[int, Sequence[Any]]],
    layout: Layout,
    spill: bool,
) -> Records:
    """Name the cells of numbered, non-empty rows, of which `head` is the first few.

    With `spill`, a cell to the right of the header is a column of its own rather than a mistake.
    """
    if not head:
        return
    if layout.columns:
        names, start = list(layout.columns), 0
        if layout.optional in names and max(len(cells) for _, cells in head) < len(names):
            names.remove(layout.optional)
    else:
        _, index = find_header([cells for _, cells in head], layout)
        names, start = _names(head[index][1], source, layout), index + 1
        if index:
            layout.note(f"{source}: the header is row {head[index][0]}; what is above is no data.")
    folded = [fold(name) for name in names]
    for rows in (head[start:], rest):
        for number, row in rows:
            cells = trimmed(row)
            if len(cells) > len(names) and not spill:
                raise PetError(
                    f"{source}, row {number}, has {len(cells)} cells for {len(names)} columns. "
                    "Put double quotes around a text that holds the separator."
                )
            if fold(cells[0]) == folded[0] and [fold(cell) for cell in cells] == folded:
                continue  # The header again, where files were joined.
            record = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
            for position, cell in enumerate(cells[len(names) :], len(names) + 1):
                if not blank(cell):
                    record[f"column {position}"] = cell
            yield number, record
