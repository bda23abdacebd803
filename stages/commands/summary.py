"""`pet summary` prints the last result, and what to do next."""

from dataclasses import replace

from pet.config.task import Task
from pet.reporting.advice import PROJECT
from pet.runtime.observer import Result

from ..project.layout import WORKSPACE, last_result, task_file
from ..project.originals import note_edited_originals
from ..terminal import print_next_steps, print_verdict


def print_project_steps(result: Result) -> None:
    """Print the commands that follow a run of `dvc repro`."""
    files = Task.load(task_file(result.params["task"])).data
    places = replace(PROJECT, texts=files.unlabeled or files.paths[0])
    print_next_steps(result.metrics, places, WORKSPACE.page)


def summary() -> None:
    """Print the verdict on the last result of `dvc repro`, and what to do next."""
    result = last_result()
    print_verdict(result.metrics)
    print_project_steps(result)
    note_edited_originals(task_file(result.params["task"]))
