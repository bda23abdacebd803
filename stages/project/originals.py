"""Copying a user's files into a project, and noticing when their originals are edited.

Where each copy came from is true only on this machine, so git ignores the record of it.
"""

import os
import shlex
from pathlib import Path
from typing import TypedDict

from pet.data.sources import digest, file_source
from pet.errors import PetError
from pet.runtime.files import atomic_write, read_json, write_json

from ..terminal import Terminal
from .layout import current_task, data_folder, task_file
from .versioning import copy_data

_RECORD = Path(".pet/originals.json")


class Original(TypedDict):
    """Records the path of a file that was copied in, and the digests that it and its copy had."""

    path: str
    digest: str
    copy_digest: str


def _originals(root: Path) -> dict[str, Original]:
    """Return the original of each copy, by the copy's path within the project at `root`."""
    return dict(read_json(root / _RECORD)) if (root / _RECORD).exists() else {}


def copy_in(source: Path, copy: Path, root: Path = Path(), text: str | None = None) -> None:
    """Copy `source` to `copy` within the project at `root`, with `text` for its content if given.

    Only an unedited copy of the same original is ever replaced.
    """
    file_source(source)  # Refuses what is too large to train on.
    originals = _originals(root)
    target = root / copy
    read = digest(source)
    # A path within the project stays right when the project is moved.
    path, project = source.parent.resolve() / source.name, root.resolve()
    path = path.relative_to(project) if path.is_relative_to(project) else path
    with atomic_write(target) as draft:
        if text is None:
            copy_data(source, draft)
        else:
            draft.write_text(text, encoding="utf-8")
        written = digest(draft)
        replaceable = {read, written}
        if (known := originals.get(copy.as_posix())) and known["path"] == str(path):
            replaceable.add(known["copy_digest"])
        if target.exists() and digest(target) not in replaceable:
            raise PetError(
                f"{target} differs from {source}, and may hold changes of its own. Remove it to "
                f"use {source}, or rename {source} to keep it."
            )
    originals[copy.as_posix()] = Original(path=str(path), digest=read, copy_digest=written)
    write_json(root / _RECORD, originals)
    (root / _RECORD).with_name(".gitignore").write_text("*\n", encoding="utf-8")


def edited_originals(name: str, root: Path = Path()) -> dict[Path, Path]:
    """Return the original of each copy of the task `name` whose edits the copy lacks."""
    edited = {}
    for key, original in _originals(root).items():
        copy, source = Path(key), root / original["path"]
        ours = copy == task_file(name) or copy.is_relative_to(data_folder(name))
        if not ours or not os.access(source, os.R_OK):
            continue
        now = digest(source)
        if now != original["digest"] and not (
            (root / copy).exists() and now == digest(root / copy)
        ):
            edited[copy] = source
    return edited


def note_edited_originals(task: Path | None = None) -> None:
    """Say which files of a task, by default the current one, were edited outside the project."""
    root = Path(os.environ.get("DVC_ROOT", "."))  # An experiment runs in a temporary folder.
    if not (root / _RECORD).exists():
        return
    name = (task or current_task()).stem
    for copy, source in edited_originals(name, root).items():
        Terminal().note(
            f"Warning: {source} has changed since it was copied to {copy}, and runs read the "
            f"copy. To take in the change, run: pet use {shlex.quote(name)}"
        )
