"""Putting a task's data where DVC watches it, and keeping users' texts out of git."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from pet.data.formats.reading import folder_files
from pet.errors import PetError

IGNORED = (
    *("/outputs/", "/onnx/", "/dvc_plots/", "/mlflow.db*", "/mlruns/", "/mlartifacts/"),
    *("/.pet-python", "*suggestions*.xlsx", "/suggestions*", ".partial-*"),
)
"""Our commands write these files in a project, and git should not hold them."""


def ignore_outputs(root: Path) -> None:
    """Add to the project's .gitignore each line of `IGNORED` that it lacks."""
    path = root / ".gitignore"
    held = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if lacking := [line for line in IGNORED if line not in held.splitlines()]:
        start = "\n" if held and not held.endswith("\n") else ""
        with path.open("a", encoding="utf-8") as file:
            file.write(start + "\n".join(lacking) + "\n")


def copy_data(source: Path, target: Path) -> None:
    """Copy a file, or the files of a folder that are read as data, without their permissions."""
    for file in folder_files(source) if source.is_dir() else [source]:
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def git(root: Path, *arguments: str) -> str | None:
    """Return what git printed, or None if it failed or is not installed."""
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
    return None if done.returncode else done.stdout


def run_dvc(root: Path, *arguments: str, **streams: Any) -> subprocess.CompletedProcess[str]:
    """Run DVC without its analytics. `streams` are passed to `subprocess.run`."""
    command = [sys.executable, "-m", "dvc", *arguments]
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    return subprocess.run(command, cwd=root, text=True, env=environment, **streams)


def dvc(root: Path, *arguments: str) -> None:
    """Run DVC silently, and raise a `PetError` with its message if it fails."""
    done = run_dvc(root, *arguments, capture_output=True)
    if done.returncode:
        raise PetError(f"`dvc {' '.join(arguments)}` failed: {' '.join(done.stderr.split())}")


def track(root: Path, folder: Path) -> None:
    """Have DVC track a folder that git does not, since `dvc exp run --temp` copies no other."""
    known = (root / f"{folder}.dvc").exists() or (root / folder).is_symlink()
    if not known and git(root, "ls-files", str(folder)) == "":
        dvc(root, "add", str(folder))
