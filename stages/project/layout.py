"""The files of the project in the working folder."""

import io
import shutil
from pathlib import Path

from ruamel.yaml import YAML

from pet.config.documents import read_yaml, validated
from pet.config.params import Params, assign
from pet.errors import PetError
from pet.runtime.files import atomic_write
from pet.runtime.observer import Result
from pet.steps.report import load_result
from pet.steps.workspace import Workspace

from ..options import params_for, parse_overrides

PARAMS = Path("params.yaml")
DVC_YAML = Path("dvc.yaml")
LAUNCHER = Path("stage.sh")
WORKSPACE = Workspace(Path())


def task_file(name: str) -> Path:
    """Return the path of a project's task."""
    return Path("tasks", f"{name}.yaml")


def rewrite(path: Path, text: str) -> None:
    """Write a text file atomically, keeping its permissions and any link to it if it exists."""
    with atomic_write(path.resolve()) as draft:
        draft.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)


def yaml_text(document: object) -> str:
    """Return the text of a YAML document that was read with its comments."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1000
    yaml.indent(sequence=4, offset=2)
    yaml.dump(document, text)
    return text.getvalue()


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
