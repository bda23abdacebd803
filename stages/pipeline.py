"""The commands that dvc.yaml runs, one for each stage.

A stage imports its step only when it runs, so that no other command waits for torch or SciPy.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

import pet
from pet.config.params import MAX_GENERATIONS, Params
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.errors import PetError
from pet.runtime.code import library_versions
from pet.runtime.files import sweep_scratch, write_json
from pet.runtime.hashing import fingerprint_files
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace

from .commands.summary import print_project_steps
from .observer import RunObserver
from .project.dvc_yaml import is_outdated
from .project.layout import PARAMS, WORKSPACE, data_folder, last_result, task_file, watched
from .project.originals import note_edited_originals


@contextmanager
def stage() -> Iterator[tuple[Workspace, Params, Observer]]:
    """Yield the arguments of a step, and fail if params.yaml changes while it runs."""
    params = Params.load(PARAMS)
    for folder in (Path(), WORKSPACE.outputs, *WORKSPACE.outputs.glob("[!.]*/")):
        sweep_scratch(folder)
    yield WORKSPACE, params, RunObserver(params.task)
    # DVC reads params.yaml after the stage, and would record the new values as those it used.
    if Params.load(PARAMS) != params:
        raise PetError(
            "params.yaml changed while this stage ran. Run `dvc repro` again; the members that "
            "are finished will be reused."
        )


def version() -> None:
    """Check dvc.yaml and fingerprint the installed code, in a project that `pet init` made."""
    # Every other stage depends on this one, so DVC has deleted none of their outputs yet.
    if is_outdated():
        raise PetError(
            "dvc.yaml holds the stages of another release of pet-fewshot. To upgrade it, run "
            f"`pet use {Params.load(PARAMS).task}`; your own stages and settings are kept."
        )
    sources = [*Path(__file__).parent.rglob("*.py"), *Path(pet.__file__).parent.rglob("*.py")]
    write_json(WORKSPACE.outputs / "version.json", [fingerprint_files(sources), library_versions()])


def prepare() -> None:
    """Check the task, and draw the labelled examples, the pool and the test set."""
    from pet.steps import prepare as step

    with stage() as (workspace, params, observer):
        task, folder = Task.load(task_file(params.task)), data_folder(params.task)
        for path in task.data.paths:
            if "DVC_STAGE" in os.environ and not watched(path, params.task):
                raise PetError(
                    f"DVC watches only {folder}/, so it would miss a change to {path}. Run "
                    f"`pet use {params.task}` to copy it there."
                )
        step.run(load_dataset(task, observer), workspace, params, observer)
        # DVC hashes the task file after the stage, and would record a new version as the one used.
        if Task.load(task_file(params.task)) != task:
            raise PetError(
                f"{task_file(params.task)} changed while this stage ran. Run `dvc repro` again."
            )


def _run(module: str, *before: int, function: str = "run") -> None:
    """Run a step of `pet.steps`, which takes the arguments in `before` first."""
    with stage() as arguments:
        getattr(import_module(f"pet.steps.{module}"), function)(*before, *arguments)


def schedule() -> None:
    """Work out each generation's size, and note the revision of each model."""
    note_edited_originals()  # This stage runs in every `dvc repro`, in a clone and in a project.
    _run("schedule")


def choose() -> None:
    """Choose the patterns, label words and alpha, after any continued pretraining."""
    _run("pipeline", function="check_and_choose")


def train() -> None:
    """Train generation 0 of the members, on the labelled examples."""
    _run("train", 0)


def ipet(generation: Annotated[int, typer.Argument(min=1, max=MAX_GENERATIONS)]) -> None:
    """Train one iPET generation, on texts that the one before it labels."""
    _run("train", generation)


def merge() -> None:
    """Merge the last generation's logits on the pool into one teacher."""
    _run("merge")


def distill() -> None:
    """Train the final classifier from the teacher."""
    _run("distill")


def zero_shot() -> None:
    """Score the monitor texts with the untrained patterns or the question, as a baseline."""
    _run("baselines", function="zero_shot")


def supervised() -> None:
    """Train a classifier on the labelled examples alone, as a baseline."""
    _run("baselines", function="supervised")


def evaluate() -> None:
    """Measure each generation and the classifier on the test set."""
    _run("evaluate")


def report() -> None:
    """Write the report and the pool's labels, print the result, and complete its run in MLflow."""
    _run("report")
    print_project_steps(last_result())


STAGES = (
    *(version, prepare, schedule, choose, train, ipet, merge, distill),
    *(zero_shot, supervised, evaluate, report),
)
