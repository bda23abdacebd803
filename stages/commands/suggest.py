"""`pet suggest` chooses the texts to label next."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pet.data.reviews import REVIEW_CURRENT, REVIEW_LABEL
from pet.data.writing import require_writable, write_rows
from pet.runtime.ownership import replacing, require_replaceable

from ..options import Force, OptionalTask, Overrides, Preset
from ..project.layout import current_task, params_of
from ..terminal import Terminal, print_lines


def suggest(
    task: OptionalTask = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The sheet to write: .xlsx, .csv or .jsonl.")
    ] = Path("suggestions.xlsx"),
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=500)] = 32,
    preset: Preset = None,
    overrides: Overrides = None,
    force: Force = False,
) -> None:
    """Write a sheet of the texts most worth labelling next, and of labels that look wrong."""
    from pet.labelling.sheets import suggestions

    from ..labelling.opening import open_session

    observer, source = Terminal(), task or current_task()
    require_writable(out)
    session = open_session(source, params_of(source, overrides, preset), observer)
    require_replaceable(out, force, inputs=[*session.corpus.task.data.paths, session.file.path])
    now = session.labelled()
    records = suggestions(session.corpus, now, count, observer)
    if not records:
        print("There is no unlabelled text, and no label looks wrong. Nothing was written.")
        return
    with replacing(out, force) as draft:
        write_rows(draft, records, choices={REVIEW_LABEL: now.labels})
    wrong = sum(ours[REVIEW_CURRENT] is not None for _, ours in records)
    command = shlex.join(["pet", "review", str(out), *([str(task)] if task else [])])
    print_lines(
        f"{out} has {len(records) - wrong} text(s) to label, and {wrong} label(s) to check.",
        f"Fill in its label column where you can, then run: {command}",
    )
