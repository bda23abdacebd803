"""Read the task and its data, and write the pieces that later steps depend on."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from pet.numeric.split import split
from pet.steps.workspace import Workspace, write_lines
from pet.values.errors import PetError, listing
from pet.values.example import Example
from pet.values.files import publishing, write_json
from pet.values.observer import Observer
from pet.values.params import Params
from pet.values.pattern import classifier_input
from pet.values.reading import read_examples
from pet.values.task import Task


def _read(task: Task, role: str, path: Path | None, observer: Observer) -> list[Example]:
    if path is None:
        return []
    column = None if role == "unlabeled" else task.data.label_column
    rows = list(read_examples(path, role, task.fields, column))
    if empty := [row for row in rows if not any(row.fields.values())]:
        observer.note(f"Left out {len(empty)} row(s) of {path} with no text (row {empty[0].line}).")
    return [row for row in rows if any(row.fields.values())]


def _labels(task: Task, labeled: list[Example], test: list[Example]) -> list[str]:
    labels = task.labels or sorted({str(row.label) for row in labeled}) or list(task.verbalizer)
    if len(labels) < 2:
        raise PetError(
            f"A task needs two labels or more, but this one has {listing(labels) or 'none'}. List "
            f"them under labels, or check data.label_column ({task.data.label_column!r})."
        )
    for path, rows in ((task.data.labeled, labeled), (task.data.test, test)):
        for row in rows:
            if row.label not in labels:
                found = (
                    f"the label {row.label!r}" if row.label else f"no {task.data.label_column!r}"
                )
                raise PetError(
                    f"{path}, row {row.line}, has {found}; the labels are {listing(labels)}. "
                    "Mend the row, or list its label under labels."
                )
    return labels


def prepare(task: Task, workspace: Workspace, params: Params, observer: Observer) -> None:
    files = task.data
    mixed = _read(task, "labeled", files.labeled, observer)
    labeled = [row for row in mixed if row.label]
    if mixed and not labeled and params.split.labeled != 0:
        raise PetError(
            f"No row of {files.labeled} has a label under {files.label_column!r}. Name the right "
            "column in data.label_column, or give the file as data.unlabeled."
        )
    unlabeled = [row for row in mixed if not row.label]
    unlabeled += _read(task, "unlabeled", files.unlabeled, observer)
    test = _read(task, "test", files.test, observer)
    labels = _labels(task, labeled, test)
    patterns = task.resolve(labels)
    sets = split(
        labeled,
        unlabeled if unlabeled or files.unlabeled else None,
        test if files.test else None,
        labels,
        params.split,
        params.seed,
    )
    if not (sets.gold or sets.pool):
        raise PetError(
            "No text is left to learn from. Check split.labeled and split.unlabeled, and that "
            "the test file is not the training file."
        )
    observer.note(
        f"{len(labels)} labels, {len(patterns)} pattern(s); {len(sets.gold)} labelled, "
        f"{len(sets.pool)} unlabelled and {len(sets.test)} test texts."
    )
    for note in sets.notes:
        observer.note(note)
    counts = Counter(row.label for row in sets.gold)
    if sets.gold and (absent := [label for label in labels if not counts[label]]):
        observer.note(f"No labelled example of {listing(absent)}: only its words describe it.")
    if not sets.pool:
        observer.note("There is no unlabelled pool, so the labelled texts serve as one.")
    # Members see the monitor texts but never their labels, which only `evaluate` reads.
    monitor = sets.test if params.split.monitor == "all" else sets.test[: params.split.monitor]
    roles = {"gold": sets.gold, "pool": sets.pool, "test": sets.test}
    roles["monitor"] = [replace(row, label=None) for row in monitor]
    with publishing(workspace.prepared) as folder:
        for role, rows in roles.items():
            write_lines(folder / f"{role}.jsonl", map(asdict, rows))
        write_json(folder / "labels.json", labels)
        write_json(folder / "patterns.json", [asdict(pattern) for pattern in patterns])
        write_json(folder / "segments.json", classifier_input(task.templates))
