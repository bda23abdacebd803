"""`pet review` adds the labels of a filled-in sheet to a task."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pet.errors import PetError, listing
from pet.runtime.observer import Observer

from ..options import OptionalTask
from ..project.layout import current_task, params_of
from ..terminal import Terminal, print_lines


def review(
    sheet: Annotated[Path, typer.Argument(help="A sheet of `pet suggest`, filled in.")],
    task: OptionalTask = None,
    sure: Annotated[
        bool, typer.Option("--new-labels", help="Accept new labels that are spelt like old ones.")
    ] = False,
) -> None:
    """Add the labels of a filled-in sheet to the task. Your own files stay as they are."""
    from pet.labelling.sheets import new_labels, sheet_answers

    from ..labelling.opening import open_session, training_command

    source = task or current_task()
    session = open_session(source, params_of(source, None, None), Observer())
    with session.file.editing() as answers:
        now = session.labelled()
        if not (added := sheet_answers(session.corpus, now, sheet, Terminal())):
            raise PetError(
                f"{sheet} has no new label for this task's texts. Fill in its label column."
            )
        new = new_labels(session.corpus, now, added, sure)
        answers += added
    print_lines(
        *([f"New labels: {listing(new, len(new))}."] if new else []),
        f"Added {len(added)} label(s) to {session.file.path}. To train, run: "
        + shlex.join(training_command(source)),
    )
