from pathlib import Path
from typing import Annotated

import typer
from ruamel.yaml import YAML

from pet.values.documents import read_yaml, validated
from pet.values.errors import PetError
from pet.values.files import publishing
from pet.values.params import Params, assign, flatten, preset_values
from pet.values.task import Task

from .options import Overrides, Preset, parse_overrides
from .project import PARAMS, data_folder, task_file, watched
from .tracked import copy_in, track
from .upgrade import PIPELINE, complete, upgraded_pipeline


def _adopt(source: Path, name: str) -> None:
    """Make `source` the project's task `name`, with its data in the folder that DVC watches."""
    files, folder, target = Task.load(source).data, data_folder(name), task_file(name)
    if not files.paths:
        raise PetError(f"{source} names no texts. Give data.labeled or data.unlabeled.")
    for path in files.paths:
        if not path.is_file():
            raise PetError(
                f"{source} needs {path}, which is missing. Put the task's data into {folder}/."
            )
    copy_in(source, target)
    moves = {path: folder / path.name for path in files.paths if not watched(path, name)}
    for path, copy in moves.items():
        copy_in(path, copy)
        print(f"Copied {path} to {copy}, where DVC watches it.")
    if moves:
        document = read_yaml(target, "rt")
        for role in ("labeled", "unlabeled", "test"):
            if moved := moves.get(getattr(files, role)):
                document["data"][role] = moved.as_posix()
        if files.reviewed:
            document["data"]["reviewed"] = [moves.get(x, x).as_posix() for x in files.reviewed]
        dump(document, target)
    track(Path(), folder)


def dump(document: object, path: Path) -> None:
    yaml = YAML()
    yaml.width = 1000
    with publishing(path) as draft:
        yaml.dump(document, draft)


def use(
    task: Annotated[str, typer.Argument(help="The name of a task in tasks/, or a task file.")],
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Switch params.yaml to a task, and to a preset's values if one is named."""
    source = Path(task) if task.endswith((".yaml", ".yml")) else task_file(task)
    values = read_yaml(PARAMS, "rt")  # Keeps the comments.
    assign(values, flatten(preset_values(preset)) if preset else {})
    assign(values, parse_overrides(overrides) | {"task": source.stem})
    complete(values, validated(Params, values, str(PARAMS)))
    _adopt(source, source.stem)
    if pipeline := upgraded_pipeline():
        dump(pipeline, PIPELINE)
        print(f"Added this release's stages and dependencies to {PIPELINE}.")
    dump(values, PARAMS)
    print(f"params.yaml now runs {source.stem}. Next: dvc repro")
