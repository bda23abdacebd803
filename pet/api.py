"""Training from Python, or from a task file, with no DVC."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pet.config.choices import Sampling
from pet.config.params import Params, flatten
from pet.config.task import Task
from pet.data import cells
from pet.data.dataset import Role, Source, load_dataset
from pet.data.formats.grid import Record
from pet.data.frames import Rows, missing_marks, python_labels, python_records, python_rows
from pet.data.labels import indicated, indicator_columns
from pet.errors import PetError
from pet.reporting.advice import RESULTS_FOLDER
from pet.reporting.lines import Lines
from pet.reporting.results import ResultsFolder
from pet.runtime.files import read_json, scratch, sweep_scratch
from pet.runtime.observer import Observer
from pet.steps import report
from pet.steps.pipeline import run_steps
from pet.steps.workspace import Workspace

if TYPE_CHECKING:
    from pet.classifier import Classifier


def fit_task(
    task: Task, params: Params, out: Path, observer: Observer, force: bool = False
) -> None:
    """Write `classifier/`, `metrics.json`, `pool_labels.csv` and the report into `out`.

    What `out` held before stays as it was until the whole run has succeeded. `force` lets the
    results replace files of those names that are not our own unedited output.
    """
    results = ResultsFolder(out, force)
    settings = flatten(params.model_dump())
    named = [value for key, value in settings.items() if key.split(".")[-1] == "model"]
    models = [Path(name) for each in named for name in (each if isinstance(each, list) else [each])]
    results.require_replaceable([*task.data.paths, *filter(Path.exists, models)])
    data = load_dataset(task, observer)
    sweep_scratch(out)
    with scratch(out) as folder:
        workspace = Workspace(folder)
        run_steps(data, workspace, params, observer)
        # Printing fails if the output is a closed pipe, so the results are published first.
        report.run(workspace, params, Observer(), RESULTS_FOLDER)
        results.publish(workspace.results, observer)
        observer.finished(report.load_result(workspace))


def _records(
    rows: Rows | None, labels: Rows | None, name: str, fields: Sequence[str], column: str
) -> list[Record]:
    """Return the rows as records, with `labels`, if there are any, under `column`."""
    if rows is None:
        return []
    records = [record for _, record in python_records(rows, name, fields)]
    if labels is None:
        return records
    values = python_labels(labels, f"The labels of {name}")
    if len(values) != len(records):
        raise PetError(f"{name} has {len(records)} rows but {len(values)} labels. Give one a row.")
    return [record | {column: value} for record, value in zip(records, values, strict=True)]


def _as_given(labels: list[str], given: list[Any]) -> list[Any]:
    """Return the labels, with each one that was given as a number as that number again."""
    values = (value for cell in given for value in (cell if isinstance(cell, list) else [cell]))
    numbers = {cells.as_text(value): value for value in values if isinstance(value, int | float)}
    return [numbers.get(label, label) for label in labels]


def _source(role: Role, records: list[Record]) -> Source:
    """Return the records as a source, which messages name by its argument of `fit`."""
    return "texts" if role == "labeled" else role, lambda layout: enumerate(records)


def fit(
    texts: Rows,
    labels: Rows | str | None = None,
    unlabeled: Rows | None = None,
    *,
    test: Rows | None = None,
    test_labels: Rows | None = None,
    classes: Sequence[Any] | None = None,
    missing: Any = None,
    multi_label: bool | None = None,
    text_columns: Sequence[str] | None = None,
    patterns: Mapping[str, str | Mapping[str, Any]] | Sequence[str] = (),
    verbalizer: Mapping[Any, str | Sequence[str]] | None = None,
    descriptions: Mapping[Any, str] | None = None,
    question: str | None = None,
    shares: Mapping[Any, float] | None = None,
    sampling: Sampling = "auto",
    weak_labels: Sequence[str] | str = (),
    candidates: str | None = None,
    preset: str = "quick",
    settings: Mapping[str, Any] | None = None,
    verbose: bool = True,
) -> "Classifier":
    """Train a classifier on a few labelled texts and a pool of unlabelled ones.

    Args:
        texts: Strings, dicts or any library's dataframe. Patterns know a plain string as `{text}`.
            A row with no text is left out.
        labels: One for each text, or the name of their column (by default `label`). A text whose
            label is None, NaN or empty joins the pool. Lists of labels, or indicators such as
            `[1, 0, 1]`, make a multi-label task.
        unlabeled: More texts for the pool.
        test: Rows for measuring the classifier; the result is its `metrics`.
        test_labels: Their labels, unless a column holds them.
        classes: The labels, in order. They name the positions of indicators, and are otherwise
            needed only when no text has a label.
        missing: The value or values that stand for no label, such as -1 or "NA".
        multi_label: Whether a text may have several labels, if the labels do not show it.
        text_columns: What the general patterns read, if that is not obvious.
        patterns: Templates such as `"{text} It was {mask}."`; by default, general ones. By
            name, a pattern may be a dict with the keys that it has in a task file.
        verbalizer: Each label's word or words; by default, its name. `"{column}"` takes the
            word from each row.
        descriptions: What each label means.
        question: One sentence that says what the labels answer, such as "Is this a complaint?"
        shares: The fraction of the texts that have each label, if you know it.
        sampling: `random` if the labelled texts are a random sample, so that their counts tell the
            shares, or `chosen` if they were picked. With `auto`, the evidence decides.
        weak_labels: Columns of labels or probabilities from an LLM, rules or an older model.
        candidates: A column that lists each row's possible answers; a label is then one of them.
        preset: The name of a preset, such as `fast` or `paper`. docs/parameters.md lists them.
        settings: Changes to the preset, as in `{"ipet.generations": 3}`.
        verbose: Whether to report progress on standard error.
    """
    column = labels if isinstance(labels, str) else "label"
    if not isinstance(patterns, Mapping):
        templates = [patterns] if isinstance(patterns, str) else patterns
        patterns = {f"pattern{number}": each for number, each in enumerate(templates, 1)}
    named = None if classes is None else python_rows(classes, "classes")
    layout = {"label_column": column, "text_columns": text_columns, "multi_label": multi_label}
    layout |= {"missing": missing_marks(missing), "sampling": sampling, "weak_labels": weak_labels}
    known = dict({} if shares is None else shares)  # A Series has no truth value.
    description = {
        "data": layout,
        "labels": named and [cells.as_text(value) for value in named],
        "verbalizer": {cells.as_text(key): words for key, words in (verbalizer or {}).items()},
        "question": question,
        "shares": {cells.as_text(key): share for key, share in known.items()},
        "descriptions": {cells.as_text(key): text for key, text in (descriptions or {}).items()},
        "patterns": patterns,
        "candidates": candidates,
    }
    task = Task.parse(description, "pet.fit")
    params = Params.from_preset(preset, flatten(settings or {}))

    fields = task.fields or task.data.text_columns or ["text"]
    labeled = _records(texts, None if isinstance(labels, str) else labels, "texts", fields, column)
    if labels is None and not any(cells.column(record, column, "texts") for record in labeled):
        labeled = [record | {column: None} for record in labeled]
    pool = _records(unlabeled, None, "unlabeled", fields, column)
    held_out = _records(test, test_labels, "test", fields, column)
    for records in (labeled, held_out):
        found = indicator_columns([record.get(column) for record in records])
        if found and multi_label is not False:
            named = named or found
            for record in records:
                record[column] = indicated(record.get(column), named)
            layout["multi_label"] = True
            description["labels"] = [cells.as_text(value) for value in named]
            task = Task.parse(description, "pet.fit")
    # An empty list may be an annotation tool's mark of no label, which the data layer settles.
    cells_given = [record[column] for record in labeled if record.get(column) is not None]
    lists = cells_given and all(isinstance(cell, list) and cell for cell in cells_given)
    if lists and task.data.multi_label is None and task.answers == "words":
        task = task.with_data(multi_label=True)
    given: dict[Role, list[Record]] = {"labeled": labeled, "unlabeled": pool, "test": held_out}
    sources = {role: _source(role, records) for role, records in given.items() if records}

    observer = Lines() if verbose else Observer()
    data = load_dataset(task, observer, sources)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        run_steps(data, workspace, params, observer)
        report.run(workspace, params, observer)
        from pet.classifier import Classifier

        classifier = Classifier.load(workspace.classifier)
        classifier.metrics = read_json(workspace.metrics)
    classifier.classes = _as_given(classifier.labels, named or cells_given)
    return classifier
