"""The one rule for what a command may replace: only our own output, which nobody has edited.

We know our output by its digest, which is noted in the user's state folder when it is written.
The notes hold digests alone, so they reveal neither paths nor texts.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pet.errors import PetError, listing
from pet.runtime.files import atomic_write, require_writable_folder, user_folder
from pet.runtime.hashing import fingerprint, fingerprint_files, sha256

Kind = Literal["file", "classifier", "onnx"]

_FINDER_FILE = ".DS_Store"
_BESIDE_WEIGHTS = (
    r"(config|tokenizer(_config)?|special_tokens_map|added_tokens|vocab)\.json|(vocab|merges)\.txt"
    r"|inference\.json|.*\.model|README\.md|\.DS_Store"
)
_WEIGHTS = {
    "classifier": r"model.*\.safetensors.*|base-\d+",
    "onnx": r"model(\.int8)?\.onnx|weights\.safetensors",
}
_PATHS_REMEMBERED = 2000
_VERSIONS_REMEMBERED = 20


def _note(path: Path) -> Path:
    """Return the file that lists the digests of what we wrote at `path`."""
    notes = user_folder("XDG_STATE_HOME", ".local/state") / "written"
    return notes / fingerprint(str(path.resolve()))


def _digest(path: Path) -> str:
    if not path.is_dir():
        return sha256(path)
    files = (each for each in path.rglob("*") if each.is_file() and each.name != _FINDER_FILE)
    return fingerprint_files(files)


def written_digests(path: Path) -> list[str]:
    """Return the digests of what we last wrote at `path`, oldest first."""
    try:
        return _note(path).read_text(errors="replace").split()
    except OSError:
        return []


def remember(path: Path, content: Path) -> None:
    """Note that the file or folder `content` is our output for `path`.

    Earlier versions stay noted, since git or DVC may bring one back. A note that cannot be
    written only means that replacing `path` will need `--force`.
    """
    digests = [*written_digests(path), _digest(content)][-_VERSIONS_REMEMBERED:]
    with suppress(OSError):
        note = _note(path)
        note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        note.write_text("\n".join(digests))
        for old in sorted(note.parent.iterdir(), key=os.path.getmtime)[:-_PATHS_REMEMBERED]:
            old.unlink()


def is_unedited(path: Path) -> bool:
    """Return whether `path` holds exactly what we once wrote there."""
    digests = written_digests(path)
    return bool(digests) and _digest(path) in digests


def is_read_only(path: Path) -> bool:
    """Return whether `path` is protected from writing. Its mode counts even for root."""
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def _foreign_files(folder: Path, kind: Kind) -> list[str]:
    """Return the names in `folder` that are no part of a model of this kind that we saved."""
    config = folder / "config.json"
    saved_by_us = config.is_file() and b'"pet"' in config.read_bytes()
    ours = f"{_BESIDE_WEIGHTS}|{_WEIGHTS[kind]}" if saved_by_us else re.escape(_FINDER_FILE)
    return sorted(path.name for path in folder.iterdir() if not re.fullmatch(ours, path.name))


def _covers(output: Path, read: Path) -> bool:
    """Return whether replacing `output` would take `read` with it, under whatever name."""
    if output.exists() and read.exists() and output.samefile(read):
        return True
    return read.resolve().is_relative_to(output.resolve())


def require_replaceable(
    path: Path, force: bool = False, kind: Kind = "file", inputs: Iterable[Path] = ()
) -> None:
    """Raise a `PetError` unless an output of this kind can be written at `path` with no loss.

    `force` overrides an edit, another author and a read-only mode. It never lets one of the
    command's `inputs` be replaced, nor a folder with other files in it.
    """
    for read in inputs:
        if _covers(path, read):
            raise PetError(
                f"{read} is an input of this run, and its results would replace it. Give another "
                "--out."
            )
    require_writable_folder(path.resolve().parent)
    if not path.exists():
        return
    if not (path.is_file() if kind == "file" else path.is_dir()):
        wanted = "file" if kind == "file" else "folder"
        raise PetError(f"{path} exists, and is not a {wanted}. Choose another name.")
    if kind != "file" and (others := _foreign_files(path, kind)):
        raise PetError(
            f"{path} holds other files, which saving would replace: {listing(others, 3)}. "
            "Move them, or choose another folder."
        )
    if force:
        return
    remedy = "Choose another name, or replace it with --force (in Python, force=True)."
    if is_read_only(path):
        raise PetError(f"{path} is read-only. {remedy}")
    empty = not (path.stat().st_size if kind == "file" else any(path.iterdir()))
    if empty or is_unedited(path):
        return
    if written_digests(path):
        raise PetError(f"{path} has changed since pet wrote it, so it was kept. {remedy}")
    # A model's folder is known by its config, even if it was written on another machine.
    if kind == "file":
        raise PetError(f"{path} exists, and pet has no record of writing it. {remedy}")


@contextmanager
def replacing(path: Path, force: bool = False, kind: Kind = "file") -> Iterator[Path]:
    """Yield a scratch path, whose content replaces `path` if `require_replaceable` allows it.

    The permissions of `path` stay, and a symbolic link keeps pointing at the new content.
    """
    require_replaceable(path, force, kind)
    target = path.resolve() if path.is_symlink() else path
    with atomic_write(target) as final:
        draft = final.with_name(path.name)  # Writers tell the format from the name.
        yield draft
        require_replaceable(path, force, kind)  # It may have been edited in the meantime.
        draft.rename(final)
        remember(path, final)
        if target.exists():
            with suppress(OSError):  # Only a member of the group may keep it.
                os.chown(final, -1, target.stat().st_gid)
            shutil.copymode(target, final)
