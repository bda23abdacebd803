"""CSV and TSV, whichever separator they were saved with."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from pet.data.formats.formulas import unguard
from pet.data.formats.grid import SAMPLE_ROWS, Grid, Layout, Records, find_header, records, trimmed
from pet.data.limits import MAX_LINE_CHARACTERS
from pet.errors import PetError

_NONE = "\x1f"  # Splits nothing: in a file of one column, commas belong to the text.
_SEPARATORS = (_NONE, ",", ";", "\t", "|")
_OPENED = r' *+"(?:[^"]++|"")*+'
_QUOTED = r' *+"((?:[^"]++|"")*+)" *+'


def _raw_cells(row: str, separator: str) -> list[str]:
    """Split a row where `csv.reader` does, leaving each cell as it was written.

    That reader refuses a long text unless its limit is raised for the whole process.
    """
    return re.findall(rf'[{separator}]((?:{_OPENED}"?)?[^{separator}]*+)', separator + row)


def _quoted_lines(first: str, rest: Iterator[str], separator: str) -> list[str]:
    """Return the lines that a row's quotes reach over. The last is empty if the file ends first."""
    taken, line = [first], first
    size = 0
    while '"' in line and re.fullmatch(_OPENED, _raw_cells(line, separator)[-1]):
        taken.append(next(rest, ""))
        size += len(taken[-1])
        if not taken[-1] or size >= MAX_LINE_CHARACTERS:
            break
        line = '"' + taken[-1]  # This line begins inside the quotes.
    return taken


def _separator(lines: list[str], layout: Layout) -> tuple[str, int]:
    """Return the separator that gives the likeliest table, and that table's width."""

    def evidence(separator: str) -> tuple[int, ...]:
        rest = iter(lines)
        texts = ("".join(_quoted_lines(line, rest, separator)) for line in rest)
        split = ([cell.replace('"', "") for cell in _raw_cells(text, separator)] for text in texts)
        rows = list(filter(trimmed, split))
        if layout.columns:
            width, lengths = len(layout.columns), [len(row) for row in rows]
            shortest = width - 1 if layout.optional in layout.columns else width
            return 2 * lengths.count(width) + lengths.count(shortest), width
        found, index = find_header(rows, layout)
        return (*found, len(rows[index]) if rows else 0)

    ranks = {separator: evidence(separator) for separator in _SEPARATORS}
    best = max(ranks, key=ranks.__getitem__)
    return best, ranks[best][-1]


def _is_well_quoted(row: str, separator: str) -> bool:
    cell = rf'(?:{_QUOTED}|(?! *")[^{separator}\r\n]*+)'
    return bool(re.fullmatch(rf"{cell}(?:[{separator}]{cell})*+[\r\n]*", row))


def _cells(row: str, separator: str, width: int) -> list[str]:
    """Split a row. Unlike `csv.reader`, this keeps stray quotes and the indent of a text."""
    row = row.rstrip("\r\n")
    if '"' not in row:
        return row.split(separator)
    # A tab is part of a text only where it is properly quoted and the row has one to spare.
    tabs = row.count("\t") if separator == "\t" else 0
    if tabs and (tabs == width - 1 or not _is_well_quoted(row, separator)):
        return [cell for part in row.split("\t") for cell in _cells(part, separator, 1)]
    stray = r'(?: *+"[^"]*+")?'  # In `"Yes, sir" he said` the quotes still protect the comma.
    cell = rf"[{separator}](?:{_QUOTED}(?![^{separator}])|({stray}[^{separator}]*+))"
    return [quoted.replace('""', '"') or bare for quoted, bare in re.findall(cell, separator + row)]


def _split(lines: list[str], separator: str, width: int, where: str, layout: Layout) -> list[str]:
    """Return the rows in lines that quotes reach over: one, unless the quotes are stray.

    Many programs write tab-separated texts as they are, with no quoting. There, a text that opens
    with a quote seems to swallow the rows below it.
    """
    row = "".join(lines)
    well_quoted = _is_well_quoted(row, separator)
    if separator != "\t":
        if not well_quoted:
            raise PetError(
                f"{where} opens a double quote that is not closed. Close it, and write a quote "
                'inside quoted text twice ("").'
            )
        return [row]
    whole = [line.count("\t") == width - 1 for line in lines if line.strip()]
    if not well_quoted:
        return list(filter(None, lines))
    if all(whole):
        layout.note(f"{where} opens a double quote, which is read as a part of its text.")
        return lines
    if whole[0] and any(whole[1:]):
        raise PetError(
            f"{where} opens a double quote, so {len(lines)} lines could be one row or several. "
            "Remove the quote if it is stray, or save the file as CSV or xlsx."
        )
    return [row]


def _grid(source: str, lines: Iterator[str], separator: str, width: int, layout: Layout) -> Grid:
    number = 1
    for line in lines:
        rows = _quoted_lines(line, lines, separator)
        if len(rows) > 1:
            rows = _split(rows, separator, width, f"{source}, row {number},", layout)
        for row in rows:
            # An empty line is a row only in a file of one column. Other rows hold separators.
            if width == 1 or row.strip(" \r\n"):
                yield number, list(map(unguard, _cells(row, separator, width)))
            number += 1


def read_delimited(source: str, lines: Iterator[str], layout: Layout) -> Records:
    """Yield the rows of a CSV or TSV file, given its lines."""
    first = list(islice(lines, SAMPLE_ROWS))
    separator, width = _separator(first, layout)
    grid = _grid(source, chain(first, lines), separator, width, layout)
    return records(source, grid, layout, spill=False)
