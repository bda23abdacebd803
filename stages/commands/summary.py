"""`pet summary` prints the last result, and what to do next."""

import os
import shutil
import sys
from pathlib import Path

from pet.config.task import Task
from pet.reporting.lines import headline

from ..project.layout import WORKSPACE, last_result, task_file
from ..project.originals import note_edited_originals
from ..terminal import print_lines


def summary() -> None:
    """Print the last result of `dvc repro`, and what to do next."""
    result = last_result()
    task = result.params["task"]
    files = Task.load(task_file(task)).data
    scripts = Path(sys.executable).parent
    lines = ["", f"{task}: {headline(result.metrics)}", f"Plots and mistakes: {WORKSPACE.page}"]
    lines += ["", "Next:"]
    if shutil.which("pet") != str(scripts / "pet"):
        lines.append(f"  source {os.path.relpath(scripts / 'activate')}")
    lines += [
        f"  pet predict {WORKSPACE.classifier} {files.unlabeled or files.paths[-1]}",
        "  pet suggest  # the texts most worth labelling next",
        "  pet ui       # losses and accuracy in MLflow",
        "  dvc repro    # after a change to params.yaml; only the affected stages rerun",
        "  pet init my-project --data my-texts.csv    # the same on your own data",
    ]
    print_lines(*lines)
    note_edited_originals(task_file(task))
