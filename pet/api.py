"""Training from Python, or from a task file, with no DVC."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pet.data import cells
from pet.data.dataset import Role, Source, load_dataset
from pet.data.grid import Record
from pet.steps.pipeline import run_steps
from pet.steps.report import report
from pet.steps.workspace import Workspace
from pet.values.errors import PetError
from pet.values.files import (
    locked,
    publishing,
    read_json,
    require_classifier_slot,
    scratch,
    sweep_scratch,
)
from pet.values.lines import Lines
from pet.values.observer import Observer
from pet.values.params import Params, flatten
from pet.values.task import Task

if TYPE_CHECKING:
    from pet.neural.classifier import Classifier


def fit_task(task: Task, params: Params, out: Path, observer: Observer) -> None:
    """Write `classifier/`, `metrics.json`, `pool_labels.csv` and the report into `out`.

    What `out` held before stays as it was until the whole run has succeeded.
    """
    require_classifier_slot(out / "classifier")
    data = load_dataset(task, observer)
    sweep_scratch(out)

    def publish(*paths: Path) -> None:
        for path in paths:
            with publishing(out / path.name) as draft:
                (shutil.copytree if path.is_dir() else shutil.copy)(path, draft)

    with scratch(out) as folder:
        workspace = Workspace(folder)
        run_steps(data, workspace, params, observer)
        with locked(out):  # So that two runs at once leave the files of one of them.
            publish(workspace.classifier, workspace.pool_labels, workspace.metrics)
            report(workspace, params, observer)
            publish(workspace.report, workspace.page)


def _plain(values: Iterable[Any]) -> list[Any]:
    """Python's own values in place of NumPy's and pandas', with None for a missing one."""
    column: Any = values
    if hasattr(column, "notna"):
        column = column.astype(object).where(column.notna(), None)
    return [value.tolist() if hasattr(value, "tolist") else value for value in column]


def _records(
    rows: cells.Rows, labels: Iterable[Any] | None, name: str, field: str, column: str
) -> list[Record]:
    records = [record for _, record in cells.python_records(rows, name, field)]
    if labels is None:
        return records
    values = _plain(labels)
    if len(values) != len(records):
        raise PetError(f"{name} has {len(records)} rows but {len(values)} labels. Give one a row.")
    return [record | {column: value} for record, value in zip(records, values, strict=True)]


def fit(
    texts: cells.Rows,
    labels: Iterable[Any] | str | None = None,
    unlabeled: cells.Rows | None = None,
    *,
    test: cells.Rows | None = None,
    test_labels: Iterable[Any] | None = None,
    classes: Sequence[Any] | None = None,
    text_columns: Sequence[str] | None = None,
    patterns: Mapping[str, str | Mapping[str, Any]] | Sequence[str] = (),
    verbalizer: Mapping[Any, str | Sequence[str]] | None = None,
    descriptions: Mapping[Any, str] | None = None,
    candidates: str | None = None,
    preset: str = "quick",
    settings: Mapping[str, Any] | None = None,
    verbose: bool = True,
) -> "Classifier":
    """Train a classifier on a few labelled texts and a pool of unlabelled ones.

    Args:
        texts: Strings, dicts or a DataFrame. Patterns know a plain string as `{text}`.
        labels: One for each text, or the name of their column (by default `label`). A text whose
            label is None or empty joins the pool. Lists of labels make a multi-label task.
        unlabeled: More texts for the pool.
        test: Rows for measuring the classifier; the result is its `metrics`.
        test_labels: Their labels, unless a column holds them.
        classes: The labels, in order. Needed only when no text has one.
        text_columns: What the general patterns read, if that is not obvious.
        patterns: Templates such as `"{text} It was {mask}."`; by default, general ones. By
            name, a pattern may be a dict with the keys that it has in a task file.
        verbalizer: Each label's word or words; by default, its name. `"{column}"` takes the
            word from each row.
        descriptions: What each label means, for the embedding members.
        candidates: A column that lists each row's possible answers; a label is then one of them.
        preset: `quick`, `fast` or `paper`.
        settings: Changes to the preset, as in `{"ipet.generations": 3}`.
        verbose: Whether to report progress on standard error.
    """
    column = labels if isinstance(labels, str) else "label"
    if not isinstance(patterns, Mapping):
        templates = [patterns] if isinstance(patterns, str) else patterns
        patterns = {f"pattern{number}": each for number, each in enumerate(templates, 1)}
    named = None if classes is None else _plain(classes)
    description = {
        "data": {"label_column": column, "text_columns": text_columns},
        "labels": named and [cells.as_text(value) for value in named],
        "verbalizer": {cells.as_text(key): words for key, words in (verbalizer or {}).items()},
        "descriptions": {cells.as_text(key): text for key, text in (descriptions or {}).items()},
        "patterns": patterns,
        "candidates": candidates,
    }
    task = Task.parse(description, "pet.fit")
    params = Params.from_preset(preset, flatten(settings or {}))
    field = next(iter(task.fields or task.data.text_columns or ["text"]))

    given: dict[Role, tuple[str, cells.Rows | None, Iterable[Any] | None]] = {
        "labeled": ("texts", texts, None if isinstance(labels, str) else labels),
        "unlabeled": ("unlabeled", unlabeled, None),
        "test": ("test", test, test_labels),
    }
    sources: dict[Role, Source] = {}
    for role, (name, rows, values) in given.items():
        if rows is not None and (records := _records(rows, values, name, field, column)):
            if role == "labeled":
                if labels is None and not any(cells.column(r, column, name) for r in records):
                    records = [record | {column: None} for record in records]
                named = named or _plain(record.get(column) for record in records)
            sources[role] = _source(name, records)

    observer = Lines() if verbose else Observer()
    data = load_dataset(task, observer, sources)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        run_steps(data, workspace, params, observer)
        report(workspace, params, observer)
        from pet.neural.classifier import Classifier

        classifier = Classifier.load(workspace.classifier)
        classifier.metrics = read_json(workspace.metrics)
    every = (v for each in named or [] for v in (_plain(each) if cells.is_list(each) else [each]))
    numbers = {cells.as_text(v): v for v in every if isinstance(v, int | float)}
    classifier.classes = [numbers.get(label, label) for label in classifier.labels]
    return classifier


def _source(name: str, records: list[Record]) -> Source:
    return name, lambda layout: enumerate(records)
