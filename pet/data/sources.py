"""Where a task's rows come from: a file or a folder, or records given from Python."""

from collections.abc import Callable, Sequence
from itertools import chain, islice
from pathlib import Path

from pet.data import cells, detection
from pet.data.formats.grid import SAMPLE_ROWS, Layout, Record, Records, fold
from pet.data.formats.reading import data_size, folder_files, read_records
from pet.data.labels import MISSING_MARKS
from pet.data.limits import MAX_FILE_BYTES, MAX_ROWS
from pet.errors import PetError
from pet.runtime.files import reading
from pet.runtime.hashing import fingerprint, sha256

Source = tuple[str, Callable[[Layout], Records]]
"""A name for messages, and the way to read the rows."""


def too_large(name: str) -> PetError:
    """Return the error for data past the limits of training."""
    return PetError(
        f"{name} is over the limit for training, {MAX_FILE_BYTES // 10**6} MB or {MAX_ROWS:,} "
        "rows. Give a sample of it; `pet predict` takes files of any size."
    )


def file_source(path: Path) -> Source:
    """Return a file or a folder as a source, unless it is too large to train on."""
    with reading(path):
        if data_size(path) > MAX_FILE_BYTES:
            raise too_large(str(path))
    return str(path), lambda layout: read_records(path, layout)


def digest(path: Path) -> str:
    """Return a digest of a file, or of the names and contents of the files read in a folder."""
    with reading(path):
        if not path.is_dir():
            return sha256(path)
        return fingerprint([(str(x.relative_to(path)), sha256(x)) for x in folder_files(path)])


def _marked(record: Record, indicators: Sequence[str], where: str) -> list[str] | None:
    """Return the indicator columns that a record marks, or None if all of them are empty."""
    marks = {name: fold(cells.as_text(record.get(name))) for name in indicators}
    given = {name: mark for name, mark in marks.items() if mark not in MISSING_MARKS}
    for name, mark in given.items():
        if mark not in detection.MARKED and mark not in detection.UNMARKED:
            raise PetError(
                f"{where} has {mark!r:.40} under {name!r}, which is read as a label's column of "
                "1s and 0s. Mend the cell, or name one label column in data.label_column (--label)."
            )
    return [name for name, mark in given.items() if mark in detection.MARKED] if given else None


def with_indicators(source: Source, column: str, labels: Sequence[str] | None) -> Source:
    """Where a source has a column for each label, join those into the label column `column`."""
    name, read = source

    def joined(layout: Layout) -> Records:
        records = read(layout)
        head = list(islice(records, 1))
        indicators: list[str] = []
        if head and not cells.find(head[0][1], column, name):
            head += islice(records, SAMPLE_ROWS)
            sample = detection.sample_columns(iter(head), len(head))
            if cells.column(sample, column, name) is None:
                indicators = detection.indicator_columns(sample, labels)
        if indicators and not labels:
            layout.note(f"{name} has no column {column!r}; each column of 1s and 0s is a label.")
        for number, record in chain(head, records):
            if indicators:
                marked = _marked(record, indicators, f"{name}, row {number},")
                record = {column: marked} | {k: v for k, v in record.items() if k not in indicators}
            yield number, record

    return name, joined
