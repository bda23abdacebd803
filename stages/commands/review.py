"""`pet review` adds the labels of a filled-in sheet to a task."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from pet.config.documents import with_values
from pet.config.task import Task
from pet.data.dataset import load_dataset, read_sheet, with_reviews
from pet.data.formats.reading import format_suffix
from pet.errors import PetError
from pet.runtime.files import atomic_write
from pet.runtime.observer import Observer

from ..options import OptionalTask
from ..project.layout import current_task, rewrite
from ..project.versioning import copy_data
from ..terminal import Terminal, print_lines


def review(
    sheet: Annotated[Path, typer.Argument(help="A sheet of `pet suggest`, filled in.")],
    task: OptionalTask = None,
) -> None:
    """Add the labels of a filled-in sheet to the task. Your data files stay as they are."""
    source = task or current_task()
    description = Task.load(source)
    earlier = description.data.reviewed
    data = load_dataset(description.with_data(reviewed=[]), Observer())
    known = {
        key: given.row.label
        for path in earlier
        for key, given in read_sheet(data, path, Observer()).items()
    }
    reviewed = with_reviews(data, [*earlier, sheet], Terminal()).reviewed
    if not (added := sum(known.get(row.key) != row.label for row in reviewed)):
        raise PetError(f"{sheet} has no new label for this task's texts. Fill in its label column.")
    folder = description.data.paths[0].parent
    names = (folder / f"reviewed-{number}{format_suffix(sheet).lower()}" for number in count(1))
    target = next(name for name in names if not name.exists())
    with atomic_write(target) as draft:
        copy_data(sheet, draft)
    sheets = [path.as_posix() for path in (*earlier, target)]
    rewrite(source, with_values(source, "data", {"reviewed": sheets}))
    print_lines(f"Added {added} label(s) to {source}, as {target}. Next: train again.")
