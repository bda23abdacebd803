"""Copying a user's files into a project, and noticing when their originals are edited.

Where each copy came from is true only on this machine, so git ignores the record of it.
"""

import os
import shlex
from pathlib import Path
from typing import TypedDict

from pet.config.documents import read_yaml, with_values
from pet.config.task import Task
from pet.data.dataset import ROLES
from pet.data.sources import digest, file_source
from pet.errors import PetError
from pet.runtime.files import atomic_write, read_json, write_json

from ..terminal import Terminal, print_lines
from .layout import current_task, data_folder, require_outside, rewrite, task_file, watched
from .versioning import copy_data, track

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


def adopt_task(source: Path, name: str) -> None:
    """Make `source` the project's task `name`, with its data in the folder that DVC watches."""
    folder, target = data_folder(name), task_file(name)
    edited = edited_originals(name)
    if source.resolve() == target.resolve():
        source = edited.get(target, target)
    files = Task.load(source).data
    if not files.paths:
        raise PetError(f"{source} names no texts. Give data.labeled or data.unlabeled.")
    for path in files.paths:
        if not edited.get(path, path).exists():
            raise PetError(
                f"{source} needs {path}, which is missing. Put the task's data into {folder}/."
            )
    moves = {path: folder / path.absolute().name for path in files.paths if not watched(path, name)}
    if len(set(moves.values())) < len(moves):
        raise PetError(f"{source} names two files of one name, for {folder}/. Rename one of them.")
    copies = {copy: original for copy, original in edited.items() if copy != target}
    copies |= {copy: original for original, copy in moves.items()}
    for copy, original in copies.items():
        require_outside(Path(), original)
        copy_in(original, copy)
        print_lines(f"Copied {original} to {copy}, where DVC watches it.")
    changes: dict[str, object] = {
        role: moves[path].as_posix() for role in ROLES if (path := getattr(files, role)) in moves
    }
    # Answers that were found by their name are found again beside the copied texts.
    if files.answers in moves and "answers" in read_yaml(source, "base")["data"]:
        changes["answers"] = moves[files.answers].as_posix()
    if moves.keys() & files.reviewed:
        changes["reviewed"] = [moves.get(path, path).as_posix() for path in files.reviewed]
    text = with_values(source, "data", changes) if changes else None
    if source != target:
        copy_in(source, target, text=text)
    elif text:
        rewrite(target, text)
    track(Path(), folder)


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
