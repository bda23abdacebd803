import re
import shlex
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from pet.data import starter
from pet.data.dataset import ROLES, load_dataset
from pet.data.grid import SAMPLE_ROWS, Layout
from pet.data.reading import read_records
from pet.numeric.split import split
from pet.values.errors import PetError, listing
from pet.values.lines import printable
from pet.values.params import Params
from pet.values.task import Task

from .project import data_folder, task_file
from .scaffold import IGNORED, project_files
from .terminal import Terminal
from .tracked import copy_in, dvc, git, track

_SEARCHED_ROWS = 100 * SAMPLE_ROWS  # The few labelled rows of a file may lie far down.


def _names(listed: str | None) -> list[str] | None:
    return [name.strip() for name in listed.split(",")] if listed else None


def init(
    folder: Annotated[Path, typer.Argument(help="Where to make the project.")],
    data: Annotated[Path, typer.Option(help="Texts, of which a few have a label.")],
    unlabeled: Annotated[Path | None, typer.Option(help="More texts, with no labels.")] = None,
    test: Annotated[Path | None, typer.Option(help="Labelled texts to measure on.")] = None,
    text: Annotated[list[str] | None, typer.Option(help="A text column; repeatable.")] = None,
    label: Annotated[str | None, typer.Option(help="The label column.")] = None,
    labels: Annotated[str | None, typer.Option(help="The labels, as in spam,work.")] = None,
    columns: Annotated[
        str | None, typer.Option(help="The columns of files with no header, as in label,text.")
    ] = None,
    multi_label: Annotated[
        bool, typer.Option("--multi-label", help="A cell may hold several labels, as in a|b.")
    ] = False,
) -> None:
    """Make a DVC project around your data, ready for `dvc repro`."""
    observer, header = Terminal(), _names(columns)
    layout = Layout([*(text or []), *([label] if label else [])], header)
    sample = [record for _, record in islice(read_records(data, layout), _SEARCHED_ROWS)]
    if not sample:
        raise PetError(f"{data} holds no rows under its header.")
    label = label or starter.label_column(sample, str(data), required=not labels)
    fields = text or starter.text_columns(sample, label, str(data))
    files = {"labeled": data, "unlabeled": unlabeled, "test": test}
    if label is None:
        files = {"unlabeled": data, "test": test}
        if unlabeled:
            raise PetError(f"{data} has no labels, so it is the pool. Join the two files into one.")
    elif not header:
        starter.require_header(sample, label, str(data))
    described: dict[str, object] = {
        "label_column": label or "label",
        "columns": header,
        "text_columns": fields,
    }
    described |= {"multi_label": multi_label or None}
    task = Task.parse({"data": described | files, "labels": _names(labels)}, "pet init")
    # Whatever `dvc repro` would refuse in these files is refused now, with nothing written.
    found, defaults = load_dataset(task, observer), Params.from_preset("quick")
    split(found.labeled, found.unlabeled, found.test, found.labels, defaults.split, defaults.seed)

    name = re.sub(r"\W+", "_", data.stem).strip("_") or "task"
    copies: dict[str, Path] = {
        role: data_folder(name) / f"{role}{path.suffix.lower()}"
        for role in ROLES
        if (path := files.get(role))
    }
    moved = found.task.with_files(copies)
    contents = project_files(name, moved, found.labels)
    if taken := [str(p) for p in (*contents, data_folder(name)) if (folder / p).exists()]:
        raise PetError(f"{folder} already holds {listing(taken, 3)}. Choose another folder.")
    for path, content in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content, encoding="utf-8")
    with (folder / ".gitignore").open("a", encoding="utf-8") as ignore:
        ignore.write("\n" * bool(ignore.tell()) + IGNORED)
    for role, copy in copies.items():
        copy_in(getattr(task.data, role), folder / copy)
    if git(folder, "init", "--quiet") is None:
        dvc(folder, "config", "core.no_scm", "true")
    track(folder, data_folder(name))
    lines = [
        f"Text from {listing(fields)}; {len(found.labeled)} labelled and "
        f"{len(found.unlabeled or [])} unlabelled rows; labels {listing(found.labels)}.",
        f"The data is copied to {folder / data_folder(name)}. Next:",
        f"  cd {shlex.quote(str(folder))}",
        f"  pet check {task_file(name)}",
        "  dvc repro",
    ]
    print(*map(printable, lines), sep="\n")
