"""The user's data files as examples."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pet.values.errors import PetError, listing
from pet.values.example import Example
from pet.values.files import reading


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a JSON Lines file, with their line numbers. Numbers stay as typed."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line, parse_int=str, parse_float=str)
            except json.JSONDecodeError as error:
                raise PetError(f"{path}, row {number}, is not JSON: {error.msg}.") from None
            if not isinstance(record, dict):
                raise PetError(f'{path}, row {number}, should be an object, as in {{"text": "…"}}.')
            yield number, record


def _text(value: object) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def read_examples(
    path: Path, role: str, fields: list[str], label_column: str | None = None
) -> Iterator[Example]:
    """Each row's `fields` and label. A row whose label is absent or empty is unlabelled."""
    for number, record in read_records(path):
        if missing := [name for name in fields if name not in record]:
            raise PetError(
                f"{path}, row {number}, has no {listing(missing)}; its columns are "
                f"{listing(record)}. Rename the column, or the field in the patterns."
            )
        label = record.get(label_column) if label_column else None
        if isinstance(label, list | dict):
            raise PetError(
                f"{path}, row {number}, has the labels {label!r}. Give it one, as a string: "
                "multi-label tasks are not supported."
            )
        texts = {name: _text(record[name]) for name in fields}
        yield Example(f"{role}:{number}", texts, _text(label) or None)
