import sys
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from pet.data.dataset import load_dataset, places
from pet.data.examples import read_examples
from pet.data.grid import Layout, Record, Records
from pet.data.reading import STDIN, read_records, source_name
from pet.data.writing import (
    checked_threshold,
    json_line,
    prediction,
    require_writable,
    write_predictions,
)
from pet.numeric.split import shuffled
from pet.values.choices import Precision
from pet.values.errors import PetError
from pet.values.example import Example
from pet.values.logits import Floats
from pet.values.observer import Observer
from pet.values.schema import Schema
from pet.values.task import Task

from .options import Overrides, params_for
from .terminal import Terminal

_ROWS_AT_ONCE, _CHARACTERS_AT_ONCE = 1024, 4_000_000
_FEW_ROWS, _BIAS_ROWS = 100, 300

Chunk = list[tuple[Record, Example]]
Score = Callable[[list[Example], int], tuple[Floats, int]]
"""That many logits for each row, and how many rows were shortened."""


def _chunks(records: Records, schema: Schema, source: str) -> Iterator[Chunk]:
    chunk: Chunk = []
    size = 0
    for number, record in records:
        for part, row in read_examples(
            record, schema, f"input:{number}", f"{source}, row {number},"
        ):
            chunk.append((part, row))
            size += sum(len(value) for value in part.values() if isinstance(value, str))
            size += len(row.candidates) * sum(map(len, row.fields.values()))
            if len(chunk) == _ROWS_AT_ONCE or size > _CHARACTERS_AT_ONCE:
                yield chunk
                chunk, size = [], 0
    if chunk:
        yield chunk


def _answers(
    chunks: Iterator[Chunk],
    schema: Schema,
    labels: list[str],
    score: Score,
    threshold: float,
    observer: Observer,
) -> Iterator[tuple[Record, Record]]:
    shortened = empty = 0
    for chunk in chunks:
        rows = [row for _, row in chunk]
        logits, count = score(rows, schema.width(rows, labels))
        shortened += count
        empty += sum(not any(row.fields.values()) for _, row in chunk)
        for (record, row), shares in zip(chunk, schema.probabilities(logits), strict=True):
            yield (
                record,
                prediction(schema.names(row, labels), shares, threshold, schema.multi_label),
            )
        sys.stdout.flush()
    if shortened:
        observer.note(f"Shortened {shortened} text(s) to fit max_length.")
    if empty:
        observer.note(f"{empty} row(s) have no text, so their labels mean nothing.")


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
    columns: Annotated[
        str | None, typer.Option(help="The columns of a file with no header, as in id,text.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Give no label whose probability is under this.")
    ] = None,
    precision: Annotated[
        Precision | None, typer.Option(help="auto is faster than fp32, and a little less exact.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Label each row. Prints a line of JSON a row, in order, unless --out is given."""
    observer, names = Terminal(), columns.split(",") if columns else None
    if out:
        require_writable(out)
        if out.exists() and file.exists() and out.samefile(file):
            raise PetError(f"--out is the input, {file}. Choose another name.")
    if overrides and not zero_shot:
        raise PetError("--set applies only with --zero-shot; a trained classifier has no settings.")
    if zero_shot:
        overrides = [*(overrides or []), *([f"precision={precision}"] if precision else [])]
        task, params = Task.load(model), params_for(model, overrides)
        data = load_dataset(task, observer)
        schema, labels = data.task.row_schema, data.labels
        least = checked_threshold(threshold, 0.5 * schema.multi_label)
        names = names or (task.data.columns if file in task.data.paths else None)
    else:
        from pet import Classifier

        classifier = Classifier.load(model, precision or "fp32")
        schema, labels = classifier.schema, classifier.labels
        least = checked_threshold(threshold, classifier.threshold)
    records = read_records(file, Layout(schema.columns, names, note=observer.note), kind)
    chunks = _chunks(records, schema, source_name(file))
    if not (first := next(chunks, None)):
        raise PetError(
            f"{source_name(file)} holds no rows under a header. For one text a line, add "
            "--format txt."
        )

    if zero_shot:
        from pet.steps.zero_shot import ZeroShot

        # The bias comes from the task's own texts; only a task with few borrows the input's.
        pool = shuffled(data.labeled + (data.unlabeled or []), params.seed)
        pool += [row for _, row in first] if len(pool) < _FEW_ROWS else []
        if schema.listed:
            labels = places(schema.width(pool, labels))
        patterns = data.task.resolve(labels, params.patterns)
        untrained = ZeroShot(patterns, pool[:_BIAS_ROWS], params, observer, schema.multi_label)
        score: Score = untrained.score
    else:
        score = classifier.model.score
    answers = _answers(chain([first], chunks), schema, labels, score, least, observer)
    if out:
        write_predictions(out, answers, schema.listed)
    else:
        sys.stdout.writelines(json_line(answer) + "\n" for _, answer in answers)
