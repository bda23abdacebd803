"""A task with its rows read, its labels settled and general patterns if it has none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from pet.config.task import Task
from pet.data import cells, detection
from pet.data.formats.grid import SAMPLE_ROWS, Layout, Record, fold
from pet.data.labels import Cell, LabelReader, Spelling, labelled, note_single_examples
from pet.data.limits import MAX_FILE_BYTES, MAX_LABELS, MAX_ROWS
from pet.data.reshaping import read_examples, with_answers
from pet.data.sources import Source as Source
from pet.data.sources import digest, file_source, too_large, with_indicators
from pet.data.weak_labels import with_weak_labels
from pet.data.writing import cell_text, our_column
from pet.errors import PetError, listing
from pet.example import Example
from pet.runtime.observer import Observer

Role = Literal["labeled", "unlabeled", "test"]
ROLES: tuple[Role, ...] = ("labeled", "unlabeled", "test")
REVIEW_KEY, REVIEW_LABEL, REVIEW_CURRENT = "text_id", "label", "current_label"


@dataclass(frozen=True)
class Dataset:
    """A task's rows, before they are divided into labelled examples, the pool and the test set."""

    task: Task
    labels: list[str]
    labeled: list[Example]
    unlabeled: list[Example] | None
    """This is None if the task has no such rows, and so is `test`."""
    test: list[Example] | None
    reviewed: list[Example] = field(default_factory=list)
    """Rows labelled in sheets of `pet suggest`. They are in none of the other lists."""
    wider_sources: dict[Role, Source] = field(default_factory=dict)
    """The sources that have columns which the task does not read."""
    digests: dict[str, str] = field(default_factory=dict)
    """The digest of each data file by its path, taken before it was read."""


@dataclass
class _Table:
    """The rows of one source, whose label cells are not yet interpreted."""

    rows: list[Example] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    columns: Record = field(default_factory=dict)


def _layout(task: Task, role: Role, observer: Observer) -> Layout:
    data, fields = task.data, task.row_schema.columns
    wanted = fields if role == "unlabeled" else [*fields, data.label_column]
    return Layout(
        wanted,
        data.columns,
        data.label_column,
        note=observer.note,
        encoding=data.encoding,
        sheet=data.sheet,
        nested=data.rows,
    )


def _read_table(role: Role, source: Source, reader: LabelReader, observer: Observer) -> _Table:
    name, read = source
    schema, column = reader.task.row_schema, reader.task.data.label_column
    table = _Table()
    empty: list[int] = []
    size = 0
    has_column = role == "unlabeled"
    spellings: set[str] = set()
    for number, record in read(_layout(reader.task, role, observer)):
        where = f"{name}, row {number},"
        table.columns |= dict.fromkeys(record)
        for part, row in read_examples(record, schema, f"{role}:{number}", where):
            size += sum(map(len, [*row.fields.values(), *row.candidates]))
            if size > MAX_FILE_BYTES or len(table.rows) + len(empty) >= MAX_ROWS:
                raise too_large(name)
            if not any(row.fields.values()):
                empty.append(number)
                continue
            found = cells.find(part, column, where) if role != "unlabeled" else []
            has_column = has_column or bool(found)
            cell = reader.cell(found[0], where) if found else ""
            if schema.listed:
                row, cell = with_answers(row, cell, column, where), ""
            for weak in reader.task.data.weak_labels:
                row.weak.update((weak, value) for value in cells.find(part, weak, where))
            table.rows.append(row)
            table.cells.append(cell)
            if cell != "" and cell not in reader.places:
                reader.places[cell] = where
                spellings.update(map(fold, reader.parts(cell, at_hashes=True)))
        # A label with a separator in it counts as several here, so the exact limit comes later.
        if len(spellings) > 3 * MAX_LABELS:
            raise _too_many_labels(name, column)
    if not table.rows:
        fields = listing(schema.columns)
        raise PetError(f"{name} holds no texts under {fields}. Add some, or leave it out.")
    if empty:
        observer.note(f"{name}: left out {len(empty)} row(s) with no text, first row {empty[0]}.")
    if not has_column:
        raise PetError(
            f"{name} has no label column {column!r}; its columns are {listing(table.columns)}. "
            "Name the right one in data.label_column, or give the file as data.unlabeled."
        )
    return table


def _too_many_labels(name: str, column: str) -> PetError:
    return PetError(
        f"{name} has over {MAX_LABELS:,} different labels under {column!r}, which is the limit. "
        "Check that this is the label column."
    )


def places(count: int) -> list[str]:
    """Return the labels of a task whose rows list their candidates."""
    return [str(place + 1) for place in range(count)]


def _labels(task: Task, labeled: list[Example]) -> list[str]:
    """Return the task's list; else the labels in the data, each as it is most often spelt."""
    spelt: dict[str, str] = {}
    counts = Counter(label for row in labeled for label in row.own_labels)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spelt.setdefault(fold(label), label)
    if len(spelt) > MAX_LABELS:
        raise _too_many_labels(str(task.data.labeled or "The data"), task.data.label_column)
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


def _with_patterns(task: Task, sources: dict[Role, Source], observer: Observer) -> Task:
    if task.patterns:
        return task
    fields = task.data.text_columns
    if not fields and sources:
        role, (name, read) = next(iter(sources.items()))
        sample = detection.sample_columns(read(_layout(task, role, Observer())), SAMPLE_ROWS)
        fields = detection.text_columns(
            sample, [task.data.label_column, *task.data.weak_labels], name
        )
        observer.note(f"The task has no patterns, so general ones read {listing(fields)}.")
    return task.with_general_patterns(detection.general_patterns(fields or ["text"]))


@dataclass(frozen=True)
class Review:
    """A row of a sheet of `pet suggest` that has been given a label."""

    row: Example
    where: str
    replaces: set[str] | None
    """The folded labels that the sheet shows the data to have had. None if it does not show."""


def read_sheet(data: Dataset, path: Path, observer: Observer) -> dict[str, Review]:
    """Return the labelled rows of a sheet by their keys."""
    name, read = file_source(path)
    several = bool(data.task.data.multi_label)
    task = data.task.with_data(label_column=REVIEW_LABEL, multi_label=several)
    reader, spelling = LabelReader(task, data.labels), Spelling(task, data.labels)
    layout = Layout([REVIEW_KEY, REVIEW_LABEL], note=observer.note, encoding=task.data.encoding)
    reviews: dict[str, Review] = {}
    for number, record in read(layout):
        where = f"{name}, row {number},"
        key = cells.as_text(cells.cell(record, [our_column(record, REVIEW_KEY)], where)).casefold()
        typed = cells.cell(record, [our_column(record, REVIEW_LABEL)], where)
        if (cell := reader.cell(typed, where)) == "":
            continue
        _, given = reader.interpret({cell: where})
        row = labelled(Example(f"reviewed:{number}", {}), given[cell], several)
        row = spelling.respelt(row, name)
        if not row.label:
            continue
        if key in reviews and reviews[key].row.label != row.label:
            raise PetError(
                f"{where} labels the text of row {reviews[key].row.line} differently. Keep one."
            )
        replaces = None
        for shown in cells.find(record, our_column(record, REVIEW_CURRENT), where):
            replaces = set(map(fold, reader.parts(reader.cell(shown, where))))
        reviews[key or where] = Review(row, where, replaces)
    return reviews


def _check_overruled(row: Example, review: Review, observer: Observer) -> None:
    """A sheet may overrule the label that its reviewer saw, but not one typed afterwards."""
    conflict = (
        f"{review.where} has the label {review.row.label!r}, but row {row.line} of the labelled "
        f"file has {row.label!r}"
    )
    if review.replaces is None:
        observer.note(f"{conflict}. The sheet's label is used.")
    elif review.replaces != set(map(fold, row.own_labels)):
        raise PetError(
            f"{conflict}, which it got after the sheet was written. These conflict: make them "
            "the same, or empty that cell of the sheet."
        )


def with_reviews(data: Dataset, paths: Sequence[Path], observer: Observer) -> Dataset:
    """Make reviewed rows of those that sheets of `pet suggest` label. A later sheet overrules."""
    if not paths:
        return data
    known: dict[str, list[Example]] = defaultdict(list)
    for row in chain(data.labeled, data.unlabeled or []):
        known[row.key].append(row)
    reviews: dict[str, Review] = {}
    for path in paths:
        sheet = read_sheet(data, path, observer)
        if gone := [review.row.line for key, review in sheet.items() if key not in known]:
            observer.note(
                f"{path}: left out {len(gone)} row(s) whose {REVIEW_KEY} names no training text, "
                f"first row {gone[0]}."
            )
        reviews |= {key: review for key, review in sheet.items() if key in known}
    reviewed = []
    for key, review in reviews.items():
        first, given = known[key][0], review.row
        if others := [row for row in known[key] if row.label not in (None, given.label)]:
            _check_overruled(others[0], review, observer)
        reviewed.append(replace(first, label=given.label, labels=given.labels, reviewed=True))
    labeled = [row for row in data.labeled if row.key not in reviews]
    pool = data.unlabeled and [row for row in data.unlabeled if row.key not in reviews]
    return replace(data, labeled=labeled, unlabeled=pool, reviewed=reviewed)


def load_dataset(
    task: Task, observer: Observer, sources: dict[Role, Source] | None = None
) -> Dataset:
    """Read a task's rows from `sources`, or by default from its files, and settle their labels."""
    digests = {}
    if sources is None:
        sources = {role: file_source(path) for role in ROLES if (path := getattr(task.data, role))}
        digests = {str(path): digest(path) for path in task.data.paths}
    sources = dict(sources)
    for role, source in sources.items():
        if role != "unlabeled" and task.answers == "words":
            sources[role] = with_indicators(source, task.data.label_column, task.labels)
    task = _with_patterns(task, sources, observer)
    reader = LabelReader(task)
    tables = {role: _read_table(role, each, reader, observer) for role, each in sources.items()}
    several, given = reader.interpret(reader.places)
    if several and not task.data.multi_label:
        observer.note("Some rows have several labels, so this is a multi-label task.")
        task = task.with_data(multi_label=True)
    rows = {role: table.rows for role, table in tables.items()}
    for table in tables.values():
        for index, cell in enumerate(table.cells):
            table.rows[index] = labelled(table.rows[index], given.get(cell), several)
    labeled = [row for row in rows.get("labeled", []) if row.label]
    unlabeled = [row for row in rows.get("labeled", []) if not row.label]
    unlabeled += rows.get("unlabeled", [])
    if labeled:
        reader.check_missing_marks(labeled, bool(unlabeled), sources["labeled"][0], observer)
    if task.candidates:
        labels = places(max((len(row.candidates) for row in chain(*rows.values())), default=2))
    else:
        labels = _labels(task, labeled)
    task.resolve(labels, "all")  # Refuses words for a label that is not there.
    task.meanings(labels)
    task.class_prior(labels)
    if task.data.weak_labels:
        read = iter(
            with_weak_labels([*labeled, *unlabeled, *rows.get("test", [])], task, labels, observer)
        )
        labeled, unlabeled, rows["test"] = (
            list(islice(read, len(x))) for x in (labeled, unlabeled, rows.get("test", []))
        )
    spelling = Spelling(task, labels)
    wider = [role for role in tables if set(map(fold, tables[role].columns)) - _read_columns(task)]
    data = Dataset(
        task,
        labels,
        [spelling.respelt(row, sources["labeled"][0]) for row in labeled],
        unlabeled or None,
        [spelling.respelt(row, sources["test"][0]) for row in rows.get("test", [])] or None,
        wider_sources={role: sources[role] for role in wider},
        digests=digests,
    )
    data = with_reviews(data, task.data.reviewed, observer)
    if not task.candidates:
        note_single_examples(data.labeled + data.reviewed, observer)
    return data


def _read_columns(task: Task) -> set[str]:
    """Return the folded names of the columns that the task reads."""
    nested = [task.data.rows.partition(".")[0]] if task.data.rows else []
    return set(map(fold, [*task.row_schema.columns, task.data.label_column, *nested]))


def other_columns(data: Dataset, rows: list[Example]) -> dict[str, dict[str, str]]:
    """Return the cells that the task does not read, such as ids, by the id of each row.

    The sources are read again, so that only these rows' cells are ever held in memory.
    """
    used, found = _read_columns(data.task), {}
    for role, (_, read) in data.wider_sources.items():
        ids = defaultdict(list)
        for row in rows:
            if row.id.startswith(f"{role}:"):
                ids[row.line].append(row.id)
        for number, record in read(_layout(data.task, role, Observer())) if ids else ():
            for row_id in ids.get(number, []):
                found[row_id] = {k: cell_text(v) for k, v in record.items() if fold(k) not in used}
    return found
