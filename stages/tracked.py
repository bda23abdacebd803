"""Putting a task's data where DVC watches it."""

import filecmp
import os
import shutil
import subprocess
import sys
from pathlib import Path

from pet.values.errors import PetError
from pet.values.files import publishing


def copy_in(source: Path, target: Path) -> None:
    if not target.exists():
        with publishing(target) as draft:
            shutil.copyfile(source, draft)
    elif not filecmp.cmp(source, target, shallow=False):
        raise PetError(f"{target} exists and differs from {source}. Rename or remove one of them.")


def git(root: Path, *arguments: str) -> str | None:
    """What git printed; None if it failed or is not installed."""
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
    return None if done.returncode else done.stdout


def dvc(root: Path, *arguments: str) -> None:
    command, quiet = [sys.executable, "-m", "dvc", *arguments], {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, env=os.environ | quiet)
    if done.returncode:
        raise PetError(f"`dvc {' '.join(arguments)}` failed: {' '.join(done.stderr.split())}")


def track(root: Path, folder: Path) -> None:
    """`dvc exp run --temp` copies only what git or DVC tracks, so one of them must."""
    known = (root / f"{folder}.dvc").exists() or (root / folder).is_symlink()
    if not known and git(root, "ls-files", str(folder)) == "":
        dvc(root, "add", str(folder))
