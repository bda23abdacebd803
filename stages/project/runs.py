"""Finding a finished run by what a user calls it, and completing the last one in MLflow."""

import json
from pathlib import Path

from pet.errors import PetError
from pet.runtime.observer import Result

from ..tracking.origin import locked_origin
from ..tracking.store import reaching, stored_report
from ..tracking.tracker import Tracker
from .layout import WORKSPACE, last_result
from .versioning import git

_HINT = "a folder of `pet fit`, a project (. is this one), a DVC experiment, a git revision"


def _in_folder(folder: Path) -> str:
    for path in (folder / WORKSPACE.report, folder / WORKSPACE.report.name):
        if path.is_file():
            return path.read_text(encoding="utf-8")
    raise PetError(
        f"{folder} holds no {WORKSPACE.report.name}. Run `dvc repro` or `pet fit` there."
    )


def _in_revision(name: str) -> str | None:
    from dvc.api import read
    from dvc.exceptions import DvcException
    from dvc.scm import RevError

    try:
        return str(read(WORKSPACE.report.as_posix(), rev=name, encoding="utf-8"))
    except RevError:
        return None
    except (DvcException, FileNotFoundError):
        raise PetError(
            f"The report of {name} is not here. It needs a committed dvc.lock, and its outputs: "
            "try `dvc pull --all-commits`, or `dvc exp pull`."
        ) from None


def find_run(name: str) -> Result:
    """Return the result of a folder, a DVC experiment, a git revision or an MLflow run."""
    folder = Path("." if name == "workspace" else name)
    text = _in_folder(folder) if folder.is_dir() else None
    if not text and Path(".dvc").exists() and git(Path(), "rev-parse", "HEAD"):
        text = _in_revision(name)
    if not (text := text or stored_report(name)):
        raise PetError(f"There is no run {name!r}. Give {_HINT}, or an MLflow run's id.")
    try:
        return Result.of(json.loads(text))
    except (ValueError, KeyError, TypeError):
        raise PetError(f"The report of {name} is damaged, or is not one of ours.") from None


def log_last_result() -> tuple[str, str | None]:
    """Put the last result in MLflow, and return its experiment's id and its model's URI.

    DVC skips `report` after `dvc pull` or a deleted database, so the run may be missing there.
    """
    result = last_result()
    with reaching():
        tracker = Tracker(result.params["task"])
        return tracker.experiment, tracker.log_result(result, locked_origin())
