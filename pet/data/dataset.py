"""A task with its rows read, its labels settled and general patterns if it has none."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from pet.data import cells, starter
from pet.data.examples import read_examples, with_label
from pet.data.grid import SAMPLE_ROWS, Layout, Record, Records, fold
from pet.data.limits import MAX_FILE_BYTES, MAX_LABELS, MAX_ROWS
from pet.data.reading import read_records
from pet.values.errors import PetError, listing
from pet.values.example import Example
from pet.values.files import reading
from pet.values.observer import Observer
from pet.values.task import Task

Role = Literal["labeled", "unlabeled", "test"]
ROLES: tuple[Role, ...] = ("labeled", "unlabeled", "test")
Source = tuple[str, Callable[[Layout], Records]]
"""A name for messages, and the way to read the rows."""
REVIEW_KEY, REVIEW_LABEL = "text_id", "label"


@dataclass(frozen=True)
class Dataset:
    task: Task
    labels: list[str]
    labeled: list[Example]
    unlabeled: list[Example] | None
    """None where the task has no such rows and names no such file. Likewise `test`."""
    test: list[Example] | None
    reviewed: list[Example] = field(default_factory=list)
    """Rows labelled in sheets of `pet suggest`. They are in none of the other lists."""
    sources: dict[Role, Source] = field(default_factory=dict)


def file_source(path: Path) -> Source:
    with reading(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise _too_large(str(path))
    return str(path), lambda layout: read_records(path, layout)


def _too_large(name: str) -> PetError:
    return PetError(
        f"{name} is over the limit for training, {MAX_FILE_BYTES // 10**6} MB or {MAX_ROWS:,} "
        "rows. Give a sample of it; `pet predict` takes files of any size."
    )


def _examples(role: Role, source: Source, task: Task, observer: Observer) -> list[Example]:
    (name, read), schema, column = source, task.row_schema, task.data.label_column
    fields = schema.columns
    wanted = fields if role == "unlabeled" else [*fields, column]
    layout = Layout(wanted, task.data.columns, column, observer.note)
    rows, empty, size, first = [], [], 0, None
    spellings: set[str] = set()
    for number, record in read(layout):
        where = f"{name}, row {number},"
        for part, row in read_examples(record, schema, f"{role}:{number}", where):
            first = first or part
            if role != "unlabeled":
                row = with_label(row, part, schema, column, where, task.labels or ())
            if any(row.fields.values()):
                rows.append(row)
            else:
                empty.append(number)
            size += sum(map(len, [*row.fields.values(), *row.candidates]))
            if size > MAX_FILE_BYTES or len(rows) + len(empty) > MAX_ROWS:
                raise _too_large(name)
            spellings.update(map(fold, row.own_labels))
        if len(spellings) > MAX_LABELS:
            raise PetError(
                f"{name} has over {MAX_LABELS:,} different labels under {column!r}, which "
                "is the limit. Check that this is the label column."
            )
    if not rows:
        raise PetError(f"{name} holds no texts under {listing(fields)}. Add some, or leave it out.")
    if empty:
        observer.note(f"{name}: left out {len(empty)} row(s) with no text, first row {empty[0]}.")
    if first and role != "unlabeled" and not spellings and not cells.find(first, column, name):
        raise PetError(
            f"{name} has no label column {column!r}; its columns are {listing(first)}. Name the "
            "right one in data.label_column, or give the file as data.unlabeled."
        )
    return rows


def places(count: int) -> list[str]:
    """The labels of a task whose rows list their candidates."""
    return [str(place + 1) for place in range(count)]


def _labels(task: Task, labeled: list[Example]) -> list[str]:
    """The task's list; else the labels in the data, each as it is most often spelt."""
    spelt: dict[str, str] = {}
    counts = Counter(label for row in labeled for label in row.own_labels)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spelt.setdefault(fold(label), label)
    named = list(dict.fromkeys(task.data.label_names.values()))
    labels = task.labels or named or sorted(spelt.values(), key=fold) or list(task.verbalizer)
    if task.answers != "words":  # The candidates' columns are in this order.
        labels = task.labels or list(task.verbalizer)
    if not 2 <= len(labels) <= MAX_LABELS:
        raise PetError(
            f"A task needs from 2 to {MAX_LABELS:,} labels, but this one has "
            f"{listing(labels) or 'none'}. Label rows of each kind, or list them under labels."
        )
    return labels


def _named(rows: list[Example], task: Task, labels: list[str], source: str) -> list[Example]:
    """The rows with each label as `labels` spells it."""
    exact = {label: label for label in labels} | task.data.label_names
    alike: dict[str, set[str]] = {}
    for spelling, label in exact.items():
        alike.setdefault(fold(spelling), set()).add(label)

    def spelt(label: str | None, row: Example) -> str:
        found = {exact[label]} if label in exact else alike.get(fold(label), set())
        if len(found) != 1:
            has = f"the label {label!r}" if label else "no label"
            raise PetError(
                f"{source}, row {row.line}, has {has}; the labels are {listing(labels)}. Mend "
                "the row, or add its label under labels or data.label_names."
            )
        return next(iter(found))

    def named(row: Example) -> Example:
        if row.labels is not None:
            return row.with_labels(spelt(label, row) for label in row.labels)
        label = spelt(row.label, row)
        return row if label == row.label else replace(row, label=label)

    return list(map(named, rows))


def _holds_lists(task: Task, sources: dict[Role, Source]) -> bool:
    """Whether the first labelled row, if there is one near the top, has a list of labels."""
    column = task.data.label_column
    name, read = sources.get("labeled") or sources.get("test") or ("", lambda layout: iter(()))
    layout = Layout([*task.row_schema.columns, column], task.data.columns, column)
    for _, record in islice(read(layout), 100 * SAMPLE_ROWS):
        for value in cells.find(record, column, name):
            if cells.is_list(value) or cells.as_text(value):
                return cells.is_list(value)
    return False


def _completed(task: Task, sources: dict[Role, Source], observer: Observer) -> Task:
    fields, column = task.data.text_columns, task.data.label_column
    if not task.patterns:
        if not fields and sources:
            role, (name, read) = next(iter(sources.items()))
            layout = Layout([column] if role != "unlabeled" else [], task.data.columns, column)
            sample = [record for _, record in islice(read(layout), SAMPLE_ROWS)]
            fields = starter.text_columns(sample, column, name)
            observer.note(f"The task has no patterns, so general ones read {listing(fields)}.")
        task = task.with_general_patterns(starter.general_patterns(fields or ["text"]))
    if task.data.multi_label is None and task.answers == "words" and _holds_lists(task, sources):
        observer.note(f"The column {column!r} holds lists, so this is a multi-label task.")
        return task.with_data(multi_label=True)
    return task


def with_reviews(data: Dataset, path: Path, observer: Observer) -> Dataset:
    """The rows that a sheet of `pet suggest` labels become reviewed ones, with those labels."""
    task, (name, read) = data.task, file_source(path)
    every = chain(data.labeled, data.unlabeled or [], data.reviewed)
    known, given, gone = {row.key: row for row in every}, {}, []
    for number, record in read(Layout([REVIEW_KEY, REVIEW_LABEL], note=observer.note)):
        where, row = f"{name}, row {number},", Example(f"reviewed:{number}", {})
        key = cells.as_text(cells.cell(record, [REVIEW_KEY], where)).casefold()
        cells.cell(record, [REVIEW_LABEL], where)
        row = with_label(row, record, task.row_schema, REVIEW_LABEL, where, data.labels)
        if row.label and key in known:
            [row] = _named([row], task, data.labels, name)
            given[key] = replace(known[key], label=row.label, labels=row.labels, reviewed=True)
        elif row.label:
            gone.append(number)
    if gone:
        observer.note(
            f"{name}: left out {len(gone)} row(s) whose {REVIEW_KEY} names no training text, "
            f"first row {gone[0]}."
        )
    labeled, unlabeled, earlier = (
        [row for row in rows if row.key not in given]
        for rows in (data.labeled, data.unlabeled or [], data.reviewed)
    )
    pool = data.unlabeled and unlabeled
    return replace(data, labeled=labeled, unlabeled=pool, reviewed=[*earlier, *given.values()])


def load_dataset(
    task: Task, observer: Observer, sources: dict[Role, Source] | None = None
) -> Dataset:
    """Read the task's files, or else `sources`."""
    if sources is None:
        sources = {role: file_source(path) for role in ROLES if (path := getattr(task.data, role))}
    task = _completed(task, sources, observer)
    rows = {role: _examples(role, source, task, observer) for role, source in sources.items()}
    labeled = [row for row in rows.get("labeled", []) if row.label]
    without = (row for row in rows.get("labeled", []) if not row.label)
    unlabeled = list(chain(without, rows.get("unlabeled", [])))
    if task.candidates:
        labels = places(max((len(row.candidates) for row in chain(*rows.values())), default=2))
    else:
        labels = _labels(task, labeled)
    task.resolve(labels, "all")  # Refuses words for a label that is not there.
    task.meanings(labels)
    data = Dataset(
        task,
        labels,
        labeled and _named(labeled, task, labels, sources["labeled"][0]),
        unlabeled or None,
        _named(rows["test"], task, labels, sources["test"][0]) if "test" in rows else None,
        sources=sources,
    )
    for path in task.data.reviewed:
        data = with_reviews(data, path, observer)
    return data


def other_columns(data: Dataset, rows: list[Example]) -> dict[str, Record]:
    """Return the cells that the task does not read, such as ids, by the id of each row."""
    schema, column, found = data.task.row_schema, data.task.data.label_column, {}
    used = {fold(name) for name in [*schema.columns, column, (schema.rows or "").split(".")[0]]}
    ids = [row.id.partition(".")[0] for row in rows]
    kept = set(ids)
    for role, (_, read) in data.sources.items():
        wanted = schema.columns if role == "unlabeled" else [*schema.columns, column]
        for number, record in read(Layout(wanted, data.task.data.columns, column)):
            if (key := f"{role}:{number}") in kept:
                found[key] = {k: v for k, v in record.items() if fold(k) not in used}
    return {row.id: found[key] for row, key in zip(rows, ids, strict=True) if found.get(key)}
