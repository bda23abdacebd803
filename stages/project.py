"""What every stage shares: the project in the working folder."""

import importlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pet.steps.report import load_result
from pet.steps.workspace import Workspace
from pet.values.errors import PetError
from pet.values.observer import Observer, Result
from pet.values.params import NO_STUDENT, Params

from .observer import RunObserver
from .upgrade import upgraded_pipeline

PARAMS = Path("params.yaml")
WORKSPACE = Workspace(Path())


def task_file(name: str) -> Path:
    return Path("tasks", f"{name}.yaml")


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
    later = [
        *(each.enabled for each in (params.pretrain, params.zero_shot, params.supervised)),
        params.patterns != "auto",
        params.distill.model == NO_STUDENT or params.distill.repetitions > 1,
        isinstance(params.train.alpha, list),
    ]
    if any(later) and upgraded_pipeline():
        raise PetError(
            "dvc.yaml lacks stages or dependencies that these settings need. Run "
            f"`pet use {params.task}` to add them."
        )


@contextmanager
def stage() -> Iterator[tuple[Workspace, Params, Observer]]:
    """The arguments of a step."""
    params = Params.load(PARAMS)
    _require_current_pipeline(params)
    yield WORKSPACE, params, RunObserver(params.task)
    # DVC reads params.yaml after the stage, and would record the new values as those it used.
    if Params.load(PARAMS) != params:
        raise PetError(
            "params.yaml changed while this stage ran. Run `dvc repro` again; the members that "
            "are finished will be reused."
        )
