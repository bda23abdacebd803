import os

from pet.steps import prepare as step
from pet.values.errors import PetError
from pet.values.task import Task

from .project import data_folder, stage, task_file


def prepare() -> None:
    """Check the task, and draw the labelled examples, the pool and the test set."""
    with stage() as (workspace, params, observer):
        task, folder = Task.load(task_file(params.task)), data_folder(params.task)
        for path in task.data.paths:
            watched = path.parent.resolve().is_relative_to(folder.resolve())
            if "DVC_STAGE" in os.environ and not watched:
                raise PetError(
                    f"DVC watches only {folder}/, so it would miss a change to {path}. Move the "
                    f"file there, and mend its path in {task_file(params.task)}."
                )
        step.prepare(task, workspace, params, observer)
