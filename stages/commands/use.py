"""`pet use` switches a project to a task, and brings in the task's files."""

from pathlib import Path
from typing import Annotated

import typer

from pet.config.documents import read_yaml, validated, with_values
from pet.config.params import Params, assign, flatten, preset_values
from pet.config.task import Task
from pet.data.dataset import ROLES
from pet.errors import PetError

from ..options import (
    Overrides,
    Preset,
    parse_overrides,
)
from ..project.dvc_yaml import is_outdated, upgrade
from ..project.layout import (
    DVC_YAML,
    LAUNCHER,
    PARAMS,
    data_folder,
    require_outside,
    rewrite,
    task_file,
    watched,
    yaml_text,
)
from ..project.originals import copy_in, edited_originals
from ..project.versioning import ignore_outputs, track
from ..terminal import print_lines


def _adopt(source: Path, name: str) -> None:
    """Make `source` the project's task `name`, with its data in the folder that DVC watches."""
    folder, target = data_folder(name), task_file(name)
    edited = edited_originals(name)
    if source.resolve() == target.resolve():
        source = edited.get(target, target)
    files = Task.load(source).data
    if not files.paths:
        raise PetError(f"{source} names no texts. Give data.labeled or data.unlabeled.")
    for path in files.paths:
        if not edited.get(path, path).exists():
            raise PetError(
                f"{source} needs {path}, which is missing. Put the task's data into {folder}/."
            )
    moves = {path: folder / path.absolute().name for path in files.paths if not watched(path, name)}
    if len(set(moves.values())) < len(moves):
        raise PetError(f"{source} names two files of one name, for {folder}/. Rename one of them.")
    copies = {copy: original for copy, original in edited.items() if copy != target}
    copies |= {copy: original for original, copy in moves.items()}
    for copy, original in copies.items():
        require_outside(Path(), original)
        copy_in(original, copy)
        print_lines(f"Copied {original} to {copy}, where DVC watches it.")
    changes: dict[str, object] = {
        role: moves[path].as_posix() for role in ROLES if (path := getattr(files, role)) in moves
    }
    if moves.keys() & files.reviewed:
        changes["reviewed"] = [moves.get(path, path).as_posix() for path in files.reviewed]
    text = with_values(source, "data", changes) if changes else None
    if source != target:
        copy_in(source, target, text=text)
    elif text:
        rewrite(target, text)
    track(Path(), folder)


def use(
    task: Annotated[str, typer.Argument(help="The name of a task in tasks/, or a task file.")],
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Switch params.yaml to a task, take in its new or edited files, and upgrade dvc.yaml."""
    source = Path(task) if task.endswith((".yaml", ".yml")) else task_file(task)
    values = read_yaml(PARAMS, "rt")  # Keeps the comments.
    assign(values, flatten(preset_values(preset)) if preset else {})
    assign(values, parse_overrides(overrides) | {"task": source.stem})
    # DVC refuses to watch a missing key, so those that took their default are written out.
    settings, written = validated(Params, values, str(PARAMS)).model_dump(), flatten(values)
    assign(values, {key: value for key, value in flatten(settings).items() if key not in written})
    _adopt(source, source.stem)
    if LAUNCHER.exists():  # A clone of this repository gets its .gitignore from git.
        ignore_outputs(Path())
    rewrite(PARAMS, yaml_text(values))
    if is_outdated():
        backup = upgrade()
        print(f"{DVC_YAML} now has this release's stages and plots, and any that you added.")
        if backup:
            print(f"You had edited it, so it is kept as {backup}. Redo any change to pet's stages.")
    print(f"params.yaml now runs {source.stem}. Next: dvc repro")
