"""What every stage shares: the project in the working folder."""

import importlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from pet.steps.report import load_result
from pet.steps.workspace import Workspace
from pet.values.documents import read_yaml, validated
from pet.values.errors import PetError
from pet.values.files import sweep_scratch
from pet.values.observer import Observer, Result
from pet.values.params import NO_STUDENT, Choose, Embedding, Params, assign

from .observer import RunObserver
from .options import params_for, parse_overrides
from .upgrade import lacks_stage

PARAMS = Path("params.yaml")
WORKSPACE = Workspace(Path())
OptionalTask = Annotated[
    Path | None, typer.Argument(help="A task file; by default, the one in params.yaml.")
]


def task_file(name: str) -> Path:
    return Path("tasks", f"{name}.yaml")


def current_task() -> Path:
    if not PARAMS.exists():
        raise PetError("This folder is no project, as it has no params.yaml. Name a task file.")
    return task_file(Params.load(PARAMS).task)


def params_of(task: Path, overrides: list[str] | None, preset: str | None) -> Params:
    """params.yaml, if it runs this task; else the preset, as in `pet fit`."""
    values = read_yaml(PARAMS) if PARAMS.exists() and not preset else None
    if (
        not isinstance(values, dict)
        or task_file(values.get("task", "")).resolve() != task.resolve()
    ):
        return params_for(task, overrides, preset)
    assign(values, parse_overrides(overrides))
    return validated(Params, values, str(PARAMS))


def data_folder(name: str) -> Path:
    return Path("data", name)


def watched(path: Path, task: str) -> bool:
    """Whether DVC would notice a change to this data file."""
    return path.parent.resolve().is_relative_to(data_folder(task).resolve())


def last_result() -> Result:
    if not WORKSPACE.report.exists():
        raise PetError("This folder holds no finished run. Run `dvc repro` first.")
    return load_result(WORKSPACE)


def import_torch() -> float:
    """The seconds that it took, which each stage that trains will spend again."""
    start = time.perf_counter()
    importlib.import_module("pet.neural.checkpoint")
    return time.perf_counter() - start


def announce(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Any stage may be the first of a run to train, so each refuses what cannot work."""
    startup = import_torch()
    from pet.steps import estimate

    estimate.announce(workspace, params, observer, startup)


def _require_current_pipeline(params: Params) -> None:
    """A dvc.yaml from an earlier release would neither run nor watch the later settings."""
    later = {
        "tune": [
            *(each.enabled for each in (params.pretrain, params.zero_shot, params.supervised)),
            params.patterns != "auto",
            params.distill.model == NO_STUDENT or params.distill.repetitions > 1,
            isinstance(params.train.alpha, list),
        ],
        "choose": [
            (params.embedding, params.choose) != (Embedding(), Choose()),
            params.calibrate or params.ipet.selection != "drawn",
        ],
    }
    if any(any(used) and lacks_stage(stage) for stage, used in later.items()):
        raise PetError(
            "dvc.yaml lacks stages or dependencies that these settings need. Run "
            f"`pet use {params.task}` to add them."
        )


@contextmanager
def stage() -> Iterator[tuple[Workspace, Params, Observer]]:
    """The arguments of a step."""
    params = Params.load(PARAMS)
    _require_current_pipeline(params)
    for folder in (Path(), WORKSPACE.outputs, *WORKSPACE.outputs.glob("[!.]*/")):
        sweep_scratch(folder)
    yield WORKSPACE, params, RunObserver(params.task)
    # DVC reads params.yaml after the stage, and would record the new values as those it used.
    if Params.load(PARAMS) != params:
        raise PetError(
            "params.yaml changed while this stage ran. Run `dvc repro` again; the members that "
            "are finished will be reused."
        )
