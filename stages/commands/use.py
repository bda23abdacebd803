"""`pet use`: switching a project to a task, and bringing in the task's files."""

from pathlib import Path
from typing import Annotated

import typer
from ruamel.yaml import YAML

from pet.config.documents import read_yaml, validated, with_values
from pet.config.params import Params, assign, flatten, preset_values
from pet.config.task import Task
from pet.data.dataset import ROLES
from pet.errors import PetError
from pet.reporting.lines import printable
from pet.runtime.files import atomic_write

from ..options import Overrides, Preset, parse_overrides
from ..project.layout import PARAMS, data_folder, require_outside, task_file, watched, write_task
from ..project.originals import copy_in, edited_originals
from ..project.upgrade import PIPELINE, complete, upgraded_pipeline
from ..project.versioning import ignore_outputs, track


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
        print(printable(f"Copied {original} to {copy}, where DVC watches it."))
    changes: dict[str, object] = {
        role: moves[path].as_posix() for role in ROLES if (path := getattr(files, role)) in moves
    }
    if moves.keys() & files.reviewed:
        changes["reviewed"] = [moves.get(path, path).as_posix() for path in files.reviewed]
    text = with_values(source, "data", changes) if changes else None
    if source != target:
        copy_in(source, target, text=text)
    elif text:
        write_task(target, text)
    track(Path(), folder)


def dump(document: object, path: Path) -> None:
    """Write a document that was read with its comments."""
    yaml = YAML()
    yaml.width = 1000
    with atomic_write(path) as draft:
        yaml.dump(document, draft)


def use(
    task: Annotated[str, typer.Argument(help="The name of a task in tasks/, or a task file.")],
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Switch params.yaml to a task, and take in the task's files that are new or were edited."""
    source = Path(task) if task.endswith((".yaml", ".yml")) else task_file(task)
    values = read_yaml(PARAMS, "rt")  # Keeps the comments.
    assign(values, flatten(preset_values(preset)) if preset else {})
    assign(values, parse_overrides(overrides) | {"task": source.stem})
    complete(values, validated(Params, values, str(PARAMS)))
    _adopt(source, source.stem)
    if Path("stage.sh").exists():  # A clone gets its .gitignore from git.
        ignore_outputs(Path())
    if pipeline := upgraded_pipeline():
        dump(pipeline, PIPELINE)
        print(f"Added this release's stages and dependencies to {PIPELINE}.")
    dump(values, PARAMS)
    print(f"params.yaml now runs {source.stem}. Next: dvc repro")
