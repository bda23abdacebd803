from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from pet.data.dataset import load_dataset, with_reviews
from pet.values.documents import read_yaml
from pet.values.errors import PetError
from pet.values.lines import printable
from pet.values.task import Task

from .project import OptionalTask, current_task
from .terminal import Terminal
from .tracked import copy_in
from .use import dump


def review(
    sheet: Annotated[Path, typer.Argument(help="A sheet of `pet suggest`, filled in.")],
    task: OptionalTask = None,
) -> None:
    """Add the labels of a filled-in sheet to the task. Your data files stay as they are."""
    observer, source = Terminal(), task or current_task()
    description = Task.load(source)
    before = load_dataset(description, observer)
    known = {(row.key, row.label) for row in before.reviewed}
    after = with_reviews(before, sheet, observer).reviewed
    if not (added := sum((row.key, row.label) not in known for row in after)):
        raise PetError(f"{sheet} has no new label for this task's texts. Fill in its label column.")
    folder = description.data.paths[0].parent
    names = (folder / f"reviewed-{number}{sheet.suffix.lower()}" for number in count(1))
    copy_in(sheet, target := next(name for name in names if not name.exists()))
    document = read_yaml(source, "rt")  # Keeps the comments.
    document["data"]["reviewed"] = [
        path.as_posix() for path in (*description.data.reviewed, target)
    ]
    dump(document, source)
    print(printable(f"Added {added} label(s) to {source}, as {target}. Next: train again."))
