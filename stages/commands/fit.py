"""`pet fit` trains a classifier without DVC."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pet.config.task import Task
from pet.reporting.advice import Places
from pet.runtime.files import read_json

from ..observer import RunObserver
from ..options import Force, Overrides, Preset, params_for
from ..project.originals import note_edited_originals
from ..terminal import print_next_steps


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
    from pet.api import fit_task  # No other command should wait for the pipeline to import.

    params = params_for(task, overrides, preset)
    files = {"labeled": labeled, "unlabeled": unlabeled, "test": test}
    description = Task.load(task).with_files(files)
    note_edited_originals(task)
    fit_task(description, params, out, RunObserver(params.task), force)
    again = ["pet", "fit", task, "--out", out, *(["--preset", preset] if preset != "quick" else [])]
    again += [f"--set={each}" for each in overrides or []]
    again += [f"--{role}={path}" for role, path in files.items() if path]
    texts = description.data.unlabeled or description.data.paths[0]
    places = Places(out / "classifier", texts, task, shlex.join(map(str, again)))
    print_next_steps(read_json(out / "metrics.json"), places, out / "report.html")
