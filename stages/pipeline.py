"""The commands that dvc.yaml runs, one for each stage.

A stage imports its step only when it runs, so that no other command waits for torch or SciPy.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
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

from .observer import RunObserver
from .project.dvc_yaml import is_outdated
from .project.layout import PARAMS, WORKSPACE, data_folder, task_file, watched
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


def schedule() -> None:
    """Work out each generation's size, and note the revision of each model."""
    from pet.steps import schedule as step

    with stage() as arguments:
        # This stage runs in every `dvc repro`, in a clone as well as in a project.
        note_edited_originals()
        step.run(*arguments)


def choose() -> None:
    """Choose the patterns, label words and alpha, after any continued pretraining."""
    from pet.steps import choose as step
    from pet.steps.pipeline import check_run

    with stage() as arguments:
        check_run(*arguments)
        step.run(*arguments)


def train() -> None:
    """Train generation 0 of the members, on the labelled examples."""
    from pet.steps import train as step

    with stage() as arguments:
        step.run(0, *arguments)


def ipet(generation: Annotated[int, typer.Argument(min=1, max=MAX_GENERATIONS)]) -> None:
    """Train one iPET generation, on texts that the one before it labels."""
    from pet.steps import train as step

    with stage() as arguments:
        step.run(generation, *arguments)


def merge() -> None:
    """Merge the best generation's logits on the pool into one teacher."""
    from pet.steps import merge as step

    with stage() as arguments:
        step.run(*arguments)


def distill() -> None:
    """Train the final classifier from the teacher."""
    with stage() as arguments:
        from pet.steps import distill as step

        step.run(*arguments)


def zero_shot() -> None:
    """Score the monitor texts with the untrained patterns, as a baseline."""
    from pet.steps import baselines

    with stage() as arguments:
        baselines.zero_shot(*arguments)


def supervised() -> None:
    """Train a classifier on the labelled examples alone, as a baseline."""
    from pet.steps import baselines

    with stage() as arguments:
        baselines.supervised(*arguments)


def evaluate() -> None:
    """Measure each generation and the classifier on the test set."""
    with stage() as arguments:
        from pet.steps import evaluate as step

        step.run(*arguments)


def report() -> None:
    """Write the report and the pool's labels, print the result, and complete its run in MLflow."""
    from pet.steps import report as step

    with stage() as arguments:
        step.run(*arguments)
    print(
        f"The classifier is in {WORKSPACE.classifier}, and the report is {WORKSPACE.page}. "
        "`pet summary` says what to do next."
    )


STAGES = (
    *(version, prepare, schedule, choose, train, ipet, merge, distill),
    *(zero_shot, supervised, evaluate, report),
)
