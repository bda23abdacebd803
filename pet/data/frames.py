"""Rows and labels given from Python: lists, arrays, and the dataframes of any library."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import narwhals
from narwhals.dependencies import get_pandas
from narwhals.exceptions import DuplicateError
from narwhals.typing import IntoFrame, IntoSeries

from pet.data import cells
from pet.data.formats.grid import Records
from pet.errors import PetError

Rows = Iterable[Any] | IntoFrame | IntoSeries
"""One item for each row, as a list, an array, a series or a dataframe."""


def plain(value: Any) -> Any:
    """Return `value` in Python's own types, with None for each library's missing value."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if (pandas := get_pandas()) and (value is pandas.NA or value is pandas.NaT):
        return None
    return None if isinstance(value, float) and math.isnan(value) else value


def python_rows(rows: Rows, source: str) -> list[Any]:
    """Return the rows as plain values. A dataframe's rows are dicts, and a matrix's are lists."""
    native: Any = rows.toarray() if hasattr(rows, "toarray") else rows
    try:
        data = narwhals.from_native(native, pass_through=True, allow_series=True)
    except DuplicateError:
        raise PetError(f"{source} has two columns of the same name. Rename one.") from None
    if isinstance(data, narwhals.LazyFrame):
        data = data.collect()
    if isinstance(data, narwhals.DataFrame):
        data = data.iter_rows(named=True)
    elif isinstance(data, narwhals.Series):
        data = data.to_list()
    elif hasattr(data, "tolist"):
        data = data.tolist()
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise PetError(f"{source} should be a list of texts, even for one text, or a dataframe.")
    return [plain(row) for row in data]


def python_records(rows: Rows, source: str, fields: Sequence[str]) -> Records:
    """Yield the rows as records, numbered from 0. A plain string goes under the first field."""
    for number, row in enumerate(python_rows(rows, source)):
        value = row[0] if isinstance(row, list) and len(row) == 1 else row
        if isinstance(value, dict):
            yield number, value
        elif isinstance(value, str):
            yield number, {fields[0]: value}
        elif value is None:
            yield number, dict.fromkeys(fields)
        else:
            raise PetError(f"{source}, row {number}, is {row!r:.40}, not a string or a dict.")


def python_labels(labels: Rows, source: str) -> list[Any]:
    """Return each row's label. A matrix or dataframe with one column counts as that column."""
    if isinstance(labels, str | bytes | Mapping):
        raise PetError(f"{source} should be a list with one label for each text.")
    rows = python_rows(labels, source)
    if all(isinstance(row, dict) and len(row) == 1 for row in rows):
        return [value for row in rows for value in row.values()]
    return [row[0] for row in rows] if getattr(labels, "shape", ())[1:] == (1,) else rows


def missing_marks(missing: Any) -> list[str]:
    """Return the value or values that stand for no label, as a task's `data.missing` lists them."""
    marks = python_rows(missing if cells.is_list(missing) else [missing], "missing")
    return [text for mark in marks if (text := cells.as_text(mark))]
