from typing import Annotated

import typer
from ruamel.yaml import YAML

from pet.values.errors import PetError, validated
from pet.values.files import publishing, read_yaml
from pet.values.params import Params, assign, flatten, preset_values
from pet.values.task import Task

from .options import Overrides, parse_overrides
from .project import PARAMS, data_folder, task_file


def use(
    task: Annotated[str, typer.Argument(help="The name of a file in tasks/.")],
    preset: Annotated[str | None, typer.Option(help="quick or paper.")] = None,
    overrides: Overrides = None,
) -> None:
    """Switch params.yaml to a task, and to a preset's values if one is named."""
    task = task.removeprefix("tasks/").removesuffix(".yaml")
    for path in Task.load(task_file(task)).data.paths:
        if not path.is_file():
            raise PetError(
                f"{task_file(task)} needs {path}, which is missing. Put the task's data into "
                f"{data_folder(task)}/."
            )
    values = read_yaml(PARAMS, "rt")  # Keeps the comments.
    assign(values, flatten(preset_values(preset)) if preset else {})
    assign(values, {"task": task} | parse_overrides(overrides))
    validated(Params, values, str(PARAMS))
    with publishing(PARAMS) as draft:
        YAML().dump(values, draft)
    print(f"params.yaml now runs {task}. Next: dvc repro")
