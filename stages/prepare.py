"""The stage `prepare`."""

import os

from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.errors import PetError
from pet.steps import prepare as step

from .project import data_folder, stage, task_file, watched


def prepare() -> None:
    """Check the task, and draw the labelled examples, the pool and the test set."""
    with stage() as (workspace, params, observer):
        task, folder = Task.load(task_file(params.task)), data_folder(params.task)
        for path in task.data.paths:
            if "DVC_STAGE" in os.environ and not watched(path, params.task):
                raise PetError(
                    f"DVC watches only {folder}/, so it would miss a change to {path}. Run "
                    f"`pet use {params.task}` to copy it there."
                )
        step.prepare(load_dataset(task, observer), workspace, params, observer)
        # DVC hashes the task file after the stage, and would record a new version as the one used.
        if Task.load(task_file(params.task)) != task:
            raise PetError(
                f"{task_file(params.task)} changed while this stage ran. Run `dvc repro` again."
            )
