"""`pet fit` trains a classifier without DVC."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pet.api import fit_task
from pet.config.task import Task

from ..observer import RunObserver
from ..options import Force, Overrides, Preset, params_for
from ..project.originals import note_edited_originals


def fit(
    task: Annotated[Path, typer.Argument(help="A task file.")],
    out: Annotated[Path, typer.Option(help="The folder for classifier/ and metrics.json.")],
    preset: Preset = "quick",
    overrides: Overrides = None,
    labeled: Annotated[Path | None, typer.Option(help="In place of data.labeled.")] = None,
    unlabeled: Annotated[Path | None, typer.Option(help="In place of data.unlabeled.")] = None,
    test: Annotated[Path | None, typer.Option(help="In place of data.test.")] = None,
    force: Force = False,
) -> None:
    """Train a classifier in one process, with no DVC or git."""
    params = params_for(task, overrides, preset)
    files = {"labeled": labeled, "unlabeled": unlabeled, "test": test}
    description = Task.load(task).with_files(files)
    note_edited_originals(task)
    fit_task(description, params, out, RunObserver(params.task), force)
    print(f"Label more texts with: pet predict {shlex.quote(str(out / 'classifier'))} FILE")
