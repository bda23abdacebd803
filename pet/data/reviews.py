"""Labels that were given outside the data's files: in sheets, and in the file of answers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pet.config.task import Task
from pet.data import cells
from pet.data.answers import read_answers, standing
from pet.data.formats.grid import Layout, fold
from pet.data.labels import LabelReader, Spelling, labelled
from pet.data.sources import file_source
from pet.data.writing import our_column
from pet.errors import PetError, listing
from pet.example import Example, Origin
from pet.runtime.observer import Observer

REVIEW_KEY, REVIEW_LABEL, REVIEW_CURRENT = "text_id", "label", "current_label"
REVIEW_REASON = "reason"


@dataclass(frozen=True)
class Review:
    """The labels that a person gave a text, as they were typed."""

    labels: Sequence[str]
    where: str
    replaces: Sequence[str] | None
    """The labels that the person saw the data to have. None if that is not known."""
    origin: Origin = "data"
    reason: str = ""
    """Why a sheet offered the text."""


def read_sheet(
    task: Task, labels: list[str], path: Path, keys: Collection[str], observer: Observer
) -> dict[str, Review]:
    """Return the labelled rows of a sheet of `pet suggest` that name one of the texts' `keys`."""
    name, read = file_source(path)
    task = task.with_data(label_column=REVIEW_LABEL, multi_label=bool(task.data.multi_label))
    reader, spelling = LabelReader(task, labels), Spelling(task, labels)
    layout = Layout([REVIEW_KEY, REVIEW_LABEL], note=observer.note, encoding=task.data.encoding)
    reviews: dict[str, Review] = {}
    first: dict[str, tuple[int, set[str]]] = {}
    gone = []
    for number, record in read(layout):
        where = f"{name}, row {number},"
        key = cells.as_text(cells.cell(record, [our_column(record, REVIEW_KEY)], where)).casefold()
        typed = cells.cell(record, [our_column(record, REVIEW_LABEL)], where)
        if (cell := reader.cell(typed, where)) == "":
            continue
        given = reader.interpret({cell: where})[1][cell]
        if not (given or task.data.multi_label):
            continue
        if key not in keys:
            gone.append(number)
            continue
        meant = {fold(spelling.find(label) or label) for label in given}
        if first.setdefault(key, (number, meant))[1] != meant:
            raise PetError(f"{where} labels the text of row {first[key][0]} differently. Keep one.")
        shown, reasons = (
            cells.find(record, our_column(record, x), where)
            for x in (REVIEW_CURRENT, REVIEW_REASON)
        )
        replaces = reader.parts(reader.cell(shown[0], where)) if shown else None
        reviews[key] = Review(given, where, replaces, reason=fold(reasons[0]) if reasons else "")
    if gone:
        observer.note(
            f"{path}: left out {len(gone)} row(s) whose {REVIEW_KEY} names no training text, "
            f"first row {gone[0]}."
        )
    return reviews


def answered(task: Task, rows: Iterable[Example], observer: Observer) -> dict[str, Review]:
    """Return what the task's file of answers says of these rows, by their keys."""
    path = task.data.answers
    answers = standing(read_answers(path))
    keys = {row.key for row in rows} if answers else set()
    if gone := len(answers.keys() - keys):
        observer.note(f"{path}: left out {gone} answer(s) whose text is not in the task's data.")
    return {
        key: Review(x.labels or [], f"{path}, for the text {key},", x.replaces, x.origin)
        for key, x in answers.items()
        if key in keys
    }


def check_overruled(row: Example, review: Review, observer: Observer) -> None:
    """Let a review overrule the label that its reviewer saw, but not one typed afterwards."""
    own = set(map(fold, row.own_labels))
    if not row.label or own == set(map(fold, review.labels)):
        return
    conflict = (
        f"{review.where} has the label {listing(review.labels) or '[]'}, but row {row.line} of the "
        f"labelled file has {row.label!r}"
    )
    if review.replaces is None:
        observer.note(f"{conflict}. The first is used.")
    elif set(map(fold, review.replaces)) != own:
        raise PetError(
            f"{conflict}, which it got afterwards. These conflict: make them the same, or remove "
            "one of them."
        )


def reviewed_rows(
    task: Task,
    labels: list[str],
    rows: Iterable[Example],
    reviews: dict[str, Review],
    observer: Observer,
) -> list[Example]:
    """Return each reviewed text's first row, with the review's labels in the task's spelling."""
    spelling, several = Spelling(task, labels), bool(task.data.multi_label)
    twins: dict[str, list[Example]] = defaultdict(list)
    for row in rows:
        if row.key in reviews:
            twins[row.key].append(row)
    reviewed = []
    for key, review in reviews.items():
        given = [spelling.label(typed, review.where) for typed in review.labels]
        if len(set(given)) != 1 and not several:
            raise PetError(
                f"{review.where} has {len(given)} labels. Give it one, or set data.multi_label to "
                "true."
            )
        for twin in twins[key]:
            check_overruled(twin, replace(review, labels=given), observer)
        row = labelled(twins[key][0], given, several)
        reviewed.append(replace(row, reviewed=True, origin=review.origin))
    return reviewed
