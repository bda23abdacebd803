"""What every stage shares: the project in the working folder."""

import importlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from pet.config.documents import read_yaml, validated
from pet.config.params import NO_STUDENT, Choose, Embedding, Params, assign
from pet.errors import PetError
from pet.runtime.files import atomic_write, sweep_scratch
from pet.runtime.observer import Observer, Result
from pet.steps.report import load_result
from pet.steps.workspace import Workspace

from .observer import RunObserver
from .options import params_for, parse_overrides
from .upgrade import lacks_stage

PARAMS = Path("params.yaml")
WORKSPACE = Workspace(Path())
OptionalTask = Annotated[
    Path | None, typer.Argument(help="A task file; by default, the one in params.yaml.")
]


def task_file(name: str) -> Path:
    """Return the path of a project's task."""
    return Path("tasks", f"{name}.yaml")


def write_task(path: Path, text: str) -> None:
    """Replace the text of a task file, keeping its permissions and any link to it."""
    with atomic_write(path.resolve()) as draft:
        draft.write_text(text, encoding="utf-8")
        shutil.copymode(path, draft)


def current_task() -> Path:
    """Return the path of the task that params.yaml names."""
    if not PARAMS.exists():
        raise PetError("This folder is no project, as it has no params.yaml. Name a task file.")
    return task_file(Params.load(PARAMS).task)


def params_of(task: Path, overrides: list[str] | None, preset: str | None) -> Params:
    """Return the settings of params.yaml if it runs this task, and otherwise the preset's."""
    values = read_yaml(PARAMS) if PARAMS.exists() and not preset else None
    if (
        not isinstance(values, dict)
        or task_file(values.get("task", "")).resolve() != task.resolve()
    ):
        return params_for(task, overrides, preset)
    assign(values, parse_overrides(overrides))
    return validated(Params, values, str(PARAMS))


def data_folder(name: str) -> Path:
    """Return the folder in which DVC watches a task's data."""
    return Path("data", name)


def watched(path: Path, task: str) -> bool:
    """Return whether DVC would notice a change to this data file or folder."""
    place = path if path.is_dir() else path.parent
    return place.resolve().is_relative_to(data_folder(task).resolve())


def require_outside(project: Path, data: Path) -> None:
    """Refuse a folder of texts that holds the project, whose files would be read as texts."""
    if project.resolve().is_relative_to(data.resolve()):
        raise PetError(f"The project lies inside its data, {data}. Keep them in separate folders.")


def last_result() -> Result:
    """Return the result of the last `dvc repro` in this folder."""
    if not WORKSPACE.report.exists():
        raise PetError("This folder holds no finished run. Run `dvc repro` first.")
    return load_result(WORKSPACE)


def import_torch() -> float:
    """Import torch, and return the seconds that each stage that trains will spend on that."""
    start = time.perf_counter()
    importlib.import_module("pet.models.checkpoint")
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
    """Yield the arguments of a step, and fail if params.yaml changes while it runs."""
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
