"""`pet predict` labels a stream of rows in bounded memory."""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

import typer

from pet.config.choices import Precision
from pet.config.schema import Schema
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.formats.grid import Layout, Record, Records, blank
from pet.data.formats.reading import STDIN, read_records, source_name
from pet.data.reshaping import read_examples
from pet.data.writing import json_line, require_writable, write_predictions
from pet.errors import PetError
from pet.example import Example
from pet.runtime.cluster import executor_for
from pet.runtime.observer import Observer
from pet.runtime.ownership import replacing, require_replaceable

from ..options import Columns, Encoding, Force, Overrides, Sheet, params_for, parse_names
from ..terminal import Terminal

if TYPE_CHECKING:
    from pet.classifier import Answers

_ROWS_AT_ONCE, _CHARACTERS_AT_ONCE = 1024, 4_000_000
_SECONDS_BETWEEN_NOTES = 5

Chunk = list[tuple[Record, Example | None]]
"""Records with their examples. A record with no text has none."""


def _rows(records: Records, schema: Schema, source: str) -> Iterator[tuple[Record, Example | None]]:
    for number, record in records:
        if all(map(blank, record.values())):  # It lacks even the candidates that a row must have.
            yield record, None
            continue
        where = f"{source}, row {number},"
        for part, row in read_examples(record, schema, f"input:{number}", where):
            yield part, row if any(row.fields.values()) else None


def _chunks(rows: Iterator[tuple[Record, Example | None]]) -> Iterator[Chunk]:
    chunk: Chunk = []
    size = 0
    for record, row in rows:
        chunk.append((record, row))
        size += sum(len(value) for value in record.values() if isinstance(value, str))
        if row:
            size += len(row.candidates) * sum(map(len, row.fields.values()))
        if len(chunk) == _ROWS_AT_ONCE or size > _CHARACTERS_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _answers(
    chunks: Iterator[Chunk],
    answer: Callable[[Iterator[list[Example]]], Iterator["Answers"]],
    no_answer: Record,
    observer: Observer,
) -> Iterator[tuple[Record, Record]]:
    """Yield each record with its prediction. `answer` may take a few chunks before it yields."""
    waiting: deque[Chunk] = deque()

    def examples() -> Iterator[list[Example]]:
        for chunk in chunks:
            waiting.append(chunk)
            yield [row for _, row in chunk if row]

    done = shortened = unfamiliar = empty = 0
    start = shown = monotonic()
    for found in answer(examples()):
        chunk, predictions = waiting.popleft(), iter(found.records)
        for record, row in chunk:
            yield record, next(predictions) if row else no_answer
        sys.stdout.flush()
        done += len(chunk)
        shortened += found.shortened
        unfamiliar += found.unfamiliar
        empty += len(chunk) - len(found.records)
        if (now := monotonic()) - shown >= _SECONDS_BETWEEN_NOTES:
            shown = now
            observer.note(f"Predicted {done:,} rows so far, {done / (now - start):,.0f} a second.")
    if shortened:
        observer.note(f"Shortened {shortened} text(s) to fit max_length.")
    if empty:
        observer.note(f"{empty} row(s) have no text, so they get no label.")
    if unfamiliar:
        observer.note(
            f"{unfamiliar} text(s) are unlike any that the classifier was trained on, so they get "
            "no label. --label-unfamiliar gives them one."
        )


@contextmanager
def _warnings_as_notes(observer: Observer) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        observer.note(str(warning.message))


def predict(
    model: Annotated[Path, typer.Argument(help="A classifier's folder, or a task file.")],
    file: Annotated[Path, typer.Argument(help="The texts; - is standard input.")] = STDIN,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="Write the rows with their labels: .csv, .jsonl, .xlsx."),
    ] = None,
    zero_shot: Annotated[
        bool, typer.Option("--zero-shot", help="Use a task's untrained patterns.")
    ] = False,
    kind: Annotated[
        str | None, typer.Option("--format", help="The input's format, as in txt: a text a line.")
    ] = None,
    columns: Columns = None,
    threshold: Annotated[
        float | None, typer.Option(help="Give no label whose probability is under this.")
    ] = None,
    precision_target: Annotated[
        float | None,
        typer.Option(help="Give only so many labels that about this share is right, as in 0.95."),
    ] = None,
    label_unfamiliar: Annotated[
        bool,
        typer.Option(
            "--label-unfamiliar", help="Label even texts unlike any in the training pool."
        ),
    ] = False,
    precision: Annotated[
        Precision | None, typer.Option(help="fp32 is exact, and slower than the default.")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Predict on a Ray cluster: auto, local or host:port."),
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    force: Force = False,
    raw: Annotated[
        bool,
        typer.Option("--raw", help="Write CSV cells as they are, though some may run as formulas."),
    ] = False,
    overrides: Overrides = None,
) -> None:
    """Label each row. Prints one line of JSON for each row, in order, unless --out is given."""
    observer = Terminal()
    names = parse_names(columns)
    if out:
        require_writable(out)
        others = [model, *Task.load(model).data.paths] if zero_shot else [model / "config.json"]
        require_replaceable(out, force, inputs=[file, *others])
    if ray and zero_shot:
        raise PetError("--ray needs a trained classifier. Leave it out with --zero-shot.")
    if overrides and not zero_shot:
        raise PetError("--set applies only with --zero-shot; a trained classifier has no settings.")
    if zero_shot:
        from pet.steps.zero_shot import zero_shot_classifier

        overrides = [*(overrides or []), *([f"precision={precision}"] if precision else [])]
        task, params = Task.load(model), params_for(model, overrides)
        classifier = zero_shot_classifier(load_dataset(task, observer), params, observer)
        if file in task.data.paths:
            names = names or task.data.columns
            encoding = encoding or task.data.encoding
            sheet = sheet or task.data.sheet
    else:
        from pet import Classifier

        with _warnings_as_notes(observer):
            classifier = Classifier.load(model, precision)
    with _warnings_as_notes(observer):
        schema, least = classifier.schema, classifier.threshold_for(threshold, precision_target)
    layout = Layout(
        schema.columns,
        names,
        note=observer.note,
        encoding=encoding,
        sheet=sheet,
        nested=schema.rows,
        every_row=True,
    )
    chunks = _chunks(_rows(read_records(file, layout, kind), schema, source_name(file)))
    if not (first := next(chunks, None)):
        raise PetError(
            f"{source_name(file)} holds no rows under a header. For one text a line, add "
            "--format txt."
        )
    executor = executor_for(bool(ray), ray or "", 1, classifier.uses_torch)
    answer = partial(classifier.stream, executor, least, label_unfamiliar)
    no_answer = classifier.space.prediction(None, None, least)
    answers = _answers(chain([first], chunks), answer, no_answer, observer)
    if not out:
        sys.stdout.writelines(json_line(answer) + "\n" for _, answer in answers)
        return
    with replacing(out, force) as draft:
        guarded = write_predictions(draft, answers, schema.listed, raw)
    if guarded:
        observer.note(
            f"{guarded} cell(s) got an apostrophe, so that a spreadsheet does not run them as "
            "formulas. --raw writes them as they are."
        )
