"""`pet suggest` chooses the texts to label next."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.writing import require_writable, write_rows
from pet.ensemble.teacher import Teacher
from pet.errors import PetError
from pet.runtime.files import read_json
from pet.runtime.ownership import replacing, require_replaceable
from pet.steps.workspace import Workspace

from ..options import Force, OptionalTask, Overrides, Preset
from ..project.layout import current_task, params_of
from ..project.originals import note_edited_originals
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
    observer, source = Terminal(), task or current_task()
    require_writable(out)
    require_replaceable(out, force)
    description, params = Task.load(source), params_of(source, overrides, preset)
    note_edited_originals(source)
    if out.resolve() in map(Path.resolve, description.data.paths):
        raise PetError(f"{out} is one of the task's data files. Give another --out.")
    if description.candidates:
        raise PetError("`pet suggest` needs a fixed set of labels, and this task lists candidates.")
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        from pet.steps.pipeline import run_members

        run_members(load_dataset(description, observer), workspace, params, observer)
        from pet.steps import suggest as step

        context = workspace.context(workspace.splits("labeled", "pool"), params, observer)
        teacher = Teacher(**read_json(workspace.combiners))
        records = step.suggest(count, teacher, workspace.generations(), context)
    if not records:
        print("There is no unlabelled text, and no label looks wrong. Nothing was written.")
        return
    with replacing(out, force) as draft:
        write_rows(draft, records)
    wrong = sum(ours["current_label"] is not None for _, ours in records)
    command = shlex.join(["pet", "review", str(out), *([str(task)] if task else [])])
    print_lines(
        f"{out} has {len(records) - wrong} text(s) to label, and {wrong} label(s) to check.",
        f"Fill in its label column where you can, then run: {command}",
    )
