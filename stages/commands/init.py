"""`pet init` makes a project around the user's data."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from pet.config.params import Params
from pet.config.task import Task
from pet.data import detection
from pet.data.dataset import ROLES, load_dataset
from pet.data.formats.grid import SAMPLE_ROWS, Layout
from pet.data.formats.reading import format_suffix
from pet.data.sources import file_source
from pet.data.splits import split
from pet.errors import PetError, listing
from pet.runtime.files import require_writable_folder

from ..options import Columns, Encoding, Sheet, parse_names
from ..project.layout import WORKSPACE, data_folder, require_outside, task_file
from ..project.originals import copy_in
from ..project.scaffold import project_files
from ..project.versioning import dvc, git, ignore_outputs, track
from ..terminal import Terminal, print_lines
from ..tracking.origin import PROJECT_ID, project_id

_SEARCHED_ROWS = 100 * SAMPLE_ROWS  # The few labelled rows of a file may lie far down.


def _require_free(folder: Path, paths: Iterable[Path]) -> None:
    """Refuse a folder that holds anything of the user's where the project will write."""

    def is_taken(path: Path) -> bool:
        """Return whether writing here would replace something, or fail on a file above it."""
        if path.is_dir():
            return any(path.iterdir())
        return os.path.lexists(path) or any(parent.is_file() for parent in path.parents)

    if taken := [str(path) for path in paths if is_taken(folder / path)]:
        raise PetError(
            f"{folder} already holds {listing(taken, 3)}, which the project would replace. "
            "Choose another folder."
        )


def init(
    folder: Annotated[Path, typer.Argument(help="Where to make the project.")],
    data: Annotated[Path, typer.Option(help="Texts, of which a few have a label.")],
    unlabeled: Annotated[Path | None, typer.Option(help="More texts, with no labels.")] = None,
    test: Annotated[Path | None, typer.Option(help="Labelled texts to measure on.")] = None,
    text: Annotated[list[str] | None, typer.Option(help="A text column; repeatable.")] = None,
    label: Annotated[str | None, typer.Option(help="The label column.")] = None,
    labels: Annotated[str | None, typer.Option(help="The labels, as in spam,work.")] = None,
    no_labels: Annotated[
        bool, typer.Option("--no-labels", help="No text has a label yet; `pet label` adds them.")
    ] = False,
    question: Annotated[
        str | None, typer.Option(help='What the labels answer, as in "Is this a complaint?"')
    ] = None,
    columns: Columns = None,
    multi_label: Annotated[
        bool | None,
        typer.Option(
            "--multi-label/--single-label", help="Whether a cell such as a|b holds several labels."
        ),
    ] = None,
    missing: Annotated[
        list[str] | None, typer.Option(help="What stands for no label, such as NA; repeatable.")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Make a DVC project around your data, ready for `dvc repro`."""
    header, named = parse_names(columns), parse_names(labels)
    require_writable_folder(folder)
    wanted = [*(text or []), *([label] if label else [])]
    source, read = file_source(data)
    records = read(Layout(wanted, header, label, encoding=encoding, sheet=sheet))
    if not (sample := detection.sample_columns(records, _SEARCHED_ROWS)):
        raise PetError(f"{data} holds no rows under its header.")
    if no_labels and label:
        raise PetError("--label names a column of labels, and --no-labels denies one. Drop either.")
    indicators = [] if label or no_labels else detection.indicator_columns(sample, named)
    if not (label or indicators or no_labels):
        label = detection.label_column(sample, source, required=not labels and len(sample) > 1)
    fields = text or detection.text_columns(sample, [label] if label else indicators, source)
    files = {"labeled": data, "unlabeled": unlabeled, "test": test}
    if not (label or indicators):
        files = {"unlabeled": data, "test": test}
        if unlabeled:
            raise PetError(f"{data} has no labels, so it is the pool. Join the two files into one.")
    elif label and not header:
        detection.require_header(sample, label, source)
    described = files | {
        "label_column": label or "label",
        "columns": header,
        "text_columns": fields,
        "multi_label": multi_label,
        "missing": missing or [],
        "encoding": encoding,
        "sheet": sheet,
    }
    task = Task.parse(
        {"data": described, "labels": named or indicators or None, "question": question}, "pet init"
    )
    # Whatever `dvc repro` would refuse in these files is refused now, with nothing written.
    is_blank = not (named or indicators or (label and sample.get(label) != []))
    found = load_dataset(task, Terminal(), labelling=is_blank)
    defaults = Params.from_preset("quick")
    sets = split(
        found.labeled, found.unlabeled, found.test, found.labels, defaults.split, defaults.seed
    )

    name = re.sub(r"\W+", "_", data.name.removesuffix(format_suffix(data))).strip("_") or "task"
    originals = {role: path for role in ROLES if (path := files.get(role))}
    copies: dict[str, Path] = {
        role: data_folder(name) / f"{role}{format_suffix(path).lower()}"
        for role, path in originals.items()
    }
    moved = found.task.with_files(copies).spelt_like(sets.labeled + sets.unlabeled, found.labels)
    contents = project_files(name, moved, found.labels) | {PROJECT_ID: project_id(folder) + "\n"}
    run_outputs = [WORKSPACE.outputs, WORKSPACE.metrics, Path("dvc.lock")]
    tracked = [data_folder(name), Path(f"{data_folder(name)}.dvc")]
    _require_free(folder, [*run_outputs, *contents, *tracked])
    for path in originals.values():
        require_outside(folder, path)
    for path, content in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content, encoding="utf-8")
    ignore_outputs(folder)
    for role, path in originals.items():
        copy_in(path, copies[role], folder)
    if git(folder, "init", "--quiet") is None:
        dvc(folder, "config", "core.no_scm", "true")
    track(folder, data_folder(name))
    print_lines(
        f"Text from {listing(fields)}; {len(found.labeled)} labelled and "
        f"{len(found.unlabeled or [])} unlabelled rows; labels {listing(found.labels) or 'to come'}"
        + (f", from {label!r}." if label else "."),
        f"The data is copied to {folder / data_folder(name)}. Next:",
        f"  cd {shlex.quote(str(folder))}",
        "  pet label" if is_blank else f"  pet check {task_file(name)}",
        "  dvc repro",
    )
