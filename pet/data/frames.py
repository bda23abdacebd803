"""Rows and labels given from Python: lists, arrays, and the dataframes of any library."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import narwhals
from narwhals.dependencies import get_pandas
from narwhals.exceptions import DuplicateError
from narwhals.typing import IntoFrame, IntoSeries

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


def indicator_columns(labels: Sequence[Any]) -> list[Any] | None:
    """Return the names or positions of the columns, if the labels are rows such as [1, 0, 0]."""
    rows = [row for row in labels if row is not None]
    if not rows or not all(isinstance(row, list | dict) for row in rows):
        return None
    columns = _marks(rows[0]).keys()
    for marks in map(_marks, rows):
        if marks.keys() != columns or any(mark not in (0, 1, None) for mark in marks.values()):
            return None
    return list(columns) if len(columns) > 1 else None


def indicated(row: list[Any] | dict[str, Any] | None, classes: Sequence[Any]) -> list[Any] | None:
    """Return the classes that a row of indicators marks, or None if the whole row is missing.

    Named columns are their own classes, and `classes` names a list's positions.
    """
    marks = _marks(row or [])
    if all(mark is None for mark in marks.values()):
        return None
    if len(marks) != len(classes):
        raise PetError(
            f"The labels have {len(marks)} indicator columns, but there are {len(classes)} "
            "classes. Give one class for each column, in order."
        )
    return [key if isinstance(key, str) else classes[key] for key, mark in marks.items() if mark]


def _marks(row: list[Any] | dict[str, Any]) -> dict[Any, Any]:
    return row if isinstance(row, dict) else dict(enumerate(row))
