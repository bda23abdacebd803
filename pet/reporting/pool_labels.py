"""The table of the pool's texts with the ensemble's labels, in which people correct labels."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path

from pet.arrays import Floats
from pet.data.formats.grid import Record, fold
from pet.data.splits import Splits
from pet.data.writing import write_predictions
from pet.runtime.files import atomic_write
from pet.runtime.observer import Observer
from pet.runtime.ownership import is_unedited, remember


def keep_edited(path: Path, observer: Observer) -> None:
    """Copy the table at `path` to a new name, unless it is known to be as we wrote it."""
    if not path.is_file() or not path.stat().st_size or is_unedited(path):
        return
    names = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
    copy = next(name for name in names if not name.exists())
    with atomic_write(copy) as draft:
        shutil.copyfile(path, draft)
    observer.note(
        f"{path} may hold labels that you typed, so it was kept as {copy}. To train on them, "
        "copy the rows that you checked into the task's labelled file, and run again."
    )


def _is_in_lock(path: Path, lock: Path) -> bool:
    """Return whether DVC recorded this very file as a stage's output."""
    if not (path.is_file() and lock.is_file()):
        return False
    digest = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
    return digest.encode() in lock.read_bytes()


def pool_rows(
    splits: Splits, others: dict[str, Record], logits: Floats, threshold: float
) -> Iterator[tuple[Record, Record]]:
    """Yield each pool row's own columns, and the label and probabilities that `logits` give it.

    `others` holds the columns that the task does not read, by the row's id.
    """
    space = splits.space
    taken = "row" in map(
        fold, chain(splits.schema.fields, splits.schema.candidates, *others.values())
    )
    for row, probabilities in zip(splits.pool, space.probabilities(logits), strict=True):
        cells = others.get(row.id, {}) | row.fields | splits.schema.candidate_cells(row)
        answer = space.prediction(row, probabilities.round(4), threshold)
        # Our `row` is the first column, unless the writer has to give it another name.
        yield (cells, {"row": row.id} | answer) if taken else ({"row": row.id} | cells, answer)


def write_pool_labels(
    path: Path,
    rows: Iterable[tuple[Record, Record]],
    splits: Splits,
    project: Path,
    observer: Observer,
) -> None:
    """Replace the table at `path`, after keeping a copy of it if somebody has typed in it."""
    with atomic_write(path) as draft:
        write_predictions(draft, rows, not splits.space.has_classes)
        if not _is_in_lock(path, project / "dvc.lock"):
            keep_edited(path, observer)
        if (project / "dvc.yaml").exists():  # Any other workspace is a temporary folder.
            remember(path, draft)
