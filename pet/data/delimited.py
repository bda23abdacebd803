"""CSV and TSV, whichever separator they were saved with."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from pet.data.grid import SAMPLE_ROWS, Layout, Records, find_header, records, trimmed
from pet.data.limits import MAX_LINE_CHARACTERS
from pet.values.errors import PetError

_NONE = "\x1f"  # Splits nothing: in a file of one column, commas belong to the text.
_SEPARATORS = (_NONE, ",", ";", "\t", "|")


def _separator(lines: list[str], layout: Layout) -> str:
    def evidence(separator: str) -> tuple[int, ...]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(
                filter(trimmed, csv.reader(lines, delimiter=separator, skipinitialspace=True))
            )
        if layout.columns:
            width = len(layout.columns)
            shorter = width - (layout.optional in layout.columns)
            return (sum(2 * (len(row) == width) + (len(row) == shorter) for row in rows),)
        found, index = find_header(rows, layout)
        return (*found, len(rows[index]) if rows else 0)

    return max(_SEPARATORS, key=evidence)


def _rows(source: str, lines: Iterable[str], separator: str) -> Iterator[tuple[int, Sequence[Any]]]:
    current: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            current.append(line)
            yield line

    number = 1
    try:
        for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            # A stray quote is harmless within a line, but one left open swallows the next rows.
            if any("\n" in cell or "\r" in cell for cell in cells):
                tidy = [re.sub(rf'" +(?=[{separator}\r\n]|$)', '"', line) for line in current]
                list(csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True))
            current.clear()
            if trimmed(cells):
                yield number, cells
            number += 1
    except csv.Error:
        raise PetError(
            f"{source}, row {number}, opens a double quote that is not closed. Close it, and "
            'write a quote inside quoted text twice ("").'
        ) from None


def read_delimited(source: str, lines: Iterator[str], layout: Layout) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    first = list(islice(lines, SAMPLE_ROWS))
    rows = _rows(source, chain(first, lines), _separator(first, layout))
    return records(source, list(islice(rows, SAMPLE_ROWS)), rows, layout, spill=False)
