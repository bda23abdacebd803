import os
import shutil
import sys
from pathlib import Path

from pet.steps.report import load_result
from pet.values.errors import PetError
from pet.values.task import Task

from .project import WORKSPACE, task_file
from .terminal import headline, printable


def summary() -> None:
    """Print the last result of `dvc repro`, and what to do next."""
    if not WORKSPACE.report.exists():
        raise PetError("This folder holds no finished run. Run `dvc repro` first.")
    result = load_result(WORKSPACE)
    task = result.params["task"]
    files = Task.load(task_file(task)).data
    scripts = Path(sys.executable).parent
    lines = ["", f"{task}: {headline(result.metrics)}", "", "Next:"]
    if shutil.which("pet") != str(scripts / "pet"):
        lines.append(f"  source {os.path.relpath(scripts / 'activate')}")
    lines += [
        f"  pet predict {WORKSPACE.classifier} {files.unlabeled or files.paths[-1]}",
        "  pet ui       # losses and accuracy in MLflow",
        "  dvc repro    # after a change to params.yaml; only the affected stages rerun",
        "For your own texts, see the README.",
    ]
    print(*map(printable, lines), sep="\n")
