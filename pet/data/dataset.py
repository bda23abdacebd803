"""A task with its rows read, its labels settled and general patterns if it has none."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Literal

from pet.config.task import Task
from pet.data import cells, detection
from pet.data.formats.grid import SAMPLE_ROWS, Layout, Record, fold
from pet.data.labels import Cell, LabelReader, Spelling, labelled, note_single_examples
from pet.data.limits import MAX_FILE_BYTES, MAX_LABELS, MAX_ROWS
from pet.data.reshaping import read_examples, with_answers
from pet.data.reviews import Review, answered, read_sheet, reviewed_rows
from pet.data.sources import Source as Source
from pet.data.sources import digest, file_source, too_large, with_indicators
from pet.data.weak_labels import with_weak_labels
from pet.data.writing import cell_text
from pet.errors import PetError, listing
from pet.example import Example
from pet.runtime.observer import Observer

Role = Literal["labeled", "unlabeled", "test"]
ROLES: tuple[Role, ...] = ("labeled", "unlabeled", "test")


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
    """Rows labelled in sheets or by answers. They are in none of the other lists."""
    new_labels: list[str] = field(default_factory=list)
    """Those of the labels that only answers have brought in."""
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
    return labels


def _require_enough(labels: list[str], fewest: int) -> None:
    if not fewest <= len(labels) <= MAX_LABELS:
        raise PetError(
            f"A task needs from 2 to {MAX_LABELS:,} labels, but this one has "
            f"{listing(labels) or 'none'}. Label rows of each kind, as with `pet label`, or list "
            "them under labels."
        )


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
        observer.note(f"The task has no patterns, so the run reads {listing(fields)}.")
    return task.with_general_patterns(detection.general_patterns(fields or ["text"]))


def _with_reviews(data: Dataset, answers: dict[str, Review], observer: Observer) -> Dataset:
    """Make reviewed rows of those that sheets or answers label. A later one overrules."""
    task, rows = data.task, data.labeled + (data.unlabeled or [])
    keys = {row.key for row in rows} if task.data.reviewed else set()
    reviews: dict[str, Review] = {}
    for path in task.data.reviewed:
        reviews |= read_sheet(task, data.labels, path, keys, observer)
    if not (reviews := reviews | answers):
        return data
    return replace(
        data,
        labeled=[row for row in data.labeled if row.key not in reviews],
        unlabeled=data.unlabeled and [row for row in data.unlabeled if row.key not in reviews],
        reviewed=reviewed_rows(task, data.labels, rows, reviews, observer),
    )


def load_dataset(
    task: Task,
    observer: Observer,
    sources: dict[Role, Source] | None = None,
    labelling: bool = False,
) -> Dataset:
    """Read a task's rows from `sources`, or by default from its files, and settle their labels.

    For `labelling`, there may be fewer than two labels. The answers then give only their new
    labels, and the test rows lose theirs.
    """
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
    answers = answered(task, chain(labeled, unlabeled), observer)
    new: list[str] = []
    if task.candidates:
        labels = places(max((len(row.candidates) for row in chain(*rows.values())), default=2))
    else:
        labels = _labels(task, labeled)
        if task.answers == "words":
            new = Spelling(task, labels).unknown(x for y in answers.values() for x in y.labels)
        labels = labels + new
        _require_enough(labels, 0 if labelling else 2)
    if task.shares and (unshared := [label for label in new if label not in task.shares]):
        observer.note(f"The task's shares are ignored, as they leave out {listing(unshared)}.")
        task = task.model_copy(update={"shares": {}})
    task.resolve(labels, "all")  # Refuses words for a label that is not there.
    task.meanings(labels)
    task.class_prior(labels)
    if task.data.weak_labels and len(labels) > 1:
        read = iter(
            with_weak_labels([*labeled, *unlabeled, *rows.get("test", [])], task, labels, observer)
        )
        labeled, unlabeled, rows["test"] = (
            list(islice(read, len(x))) for x in (labeled, unlabeled, rows.get("test", []))
        )
    spelling = Spelling(task, labels)
    wider = [role for role in tables if set(map(fold, tables[role].columns)) - _read_columns(task)]
    labeled = [spelling.respelt(row, sources["labeled"][0]) for row in labeled]
    test = [
        row.unlabeled() if labelling else spelling.respelt(row, sources["test"][0])
        for row in rows.get("test", [])
    ]
    data = Dataset(
        task,
        labels,
        labeled,
        unlabeled or None,
        test or None,
        new_labels=new,
        wider_sources={role: sources[role] for role in wider},
        digests=digests,
    )
    data = _with_reviews(data, {} if labelling else answers, observer)
    if not (task.candidates or labelling):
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
