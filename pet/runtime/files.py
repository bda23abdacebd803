"""Reading JSON, and publishing files only once they are whole."""

import errno
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pet.errors import PetError

_SCRATCH = ".partial-"
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)
_REFUSALS = (*_READ_ONLY, errno.ENOENT, errno.ENOTDIR)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to open or decode one of the user's files into a message."""
    try:
        yield
    except OSError as error:
        raise PetError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    except UnicodeDecodeError:
        raise PetError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def _is_full(error: BaseException | None) -> bool:
    """Return whether the disk is full. Libraries in Rust and C++ only quote the system's error."""
    said = (os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT))
    return error is not None and (any(said) or _is_full(error.__context__))


def _refusal(folder: Path) -> str | None:
    """Return a message for the user if no file can be made in `folder`, which need not exist yet.

    It is tried, because permissions do not tell for root, in a sandbox or on a network drive.
    """
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        if error.errno in _REFUSALS:
            return (
                f"Cannot write in the folder {folder.absolute()} ({str(error.strerror).lower()}). "
                "Work in a folder that you can write in, or send the output to one."
            )
    return None


def can_write_in(folder: Path) -> bool:
    """Return whether files can be made in `folder`, which need not exist yet."""
    return _refusal(folder) is None


def require_writable_folder(folder: Path) -> None:
    """Raise a `PetError` that names `folder` and the remedy, if no file can be made in it."""
    if refusal := _refusal(folder):
        raise PetError(refusal)


def explained(error: OSError) -> str:
    """Return the error's message, or the folder and the remedy if a read-only one caused it."""
    if error.errno in _READ_ONLY and isinstance(error.filename, str | Path):
        return _refusal(Path(error.filename).parent) or str(error)
    return str(error)


def user_folder(variable: str, default: str) -> Path:
    """Return our folder under an XDG base folder, or a private temporary one if that is read-only.

    `variable` names the base folder, and `default` is its usual place in the home folder.
    """
    base = os.environ.get(variable) or os.path.expanduser(f"~/{default}")
    if os.path.isabs(base) and can_write_in(folder := Path(base, "pet-fewshot")):
        return folder
    private = Path(tempfile.gettempdir(), f"pet-fewshot-{os.getuid()}")
    private.mkdir(mode=0o700, exist_ok=True)
    if private.lstat().st_uid != os.getuid():
        raise PermissionError(f"{private} belongs to another user. Set {variable} to a folder.")
    return private / default


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder inside `folder`, locked for as long as it is in use."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(dir=folder, prefix=_SCRATCH)
    except OSError:
        require_writable_folder(folder)
        raise
    with temporary as name, locked(Path(name)):
        yield Path(name)


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[bool]:
    """Lock the folder, and yield whether this process got it. A kill releases the lock too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        except OSError:  # It is taken, or this file system cannot lock a folder.
            held = False
        yield held
    finally:
        os.close(descriptor)


def sweep_scratch(folder: Path) -> None:
    """Delete what killed runs left half written in `folder`."""
    for path in folder.glob(_SCRATCH + "?" * 8):
        with suppress(OSError), locked(path, wait=False) as abandoned:
            if abandoned and any(path.iterdir()):  # An empty one may be about to be locked.
                shutil.rmtree(path)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path; what is written there replaces `path` if the block succeeds."""
    try:
        with scratch(path.parent) as folder:
            draft = folder / "new" / path.name
            draft.parent.mkdir()
            yield draft
            # safetensors lets only the owner read its files, and a server runs as another user.
            for weights in draft.parent.rglob("*.safetensors"):
                with suppress(OSError):  # Not every file system has permissions.
                    weights.chmod(draft.parent.stat().st_mode & 0o666)
            if draft.is_dir() and path.is_dir():
                path.rename(folder / "old")
            draft.replace(path)
    except Exception as error:
        if isinstance(error, PetError) or not _is_full(error):
            raise
        raise PetError(
            f"The disk is full, so {path} was not written. Free some space and run again; "
            "finished work is kept. `pet cache` shows what the cache takes."
        ) from None


def read_json(path: Path) -> Any:
    """Return the value in a JSON file that we wrote."""
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, value: object) -> None:
    """Write `value` as JSON, replacing `path` only once the file is whole."""
    with atomic_write(path) as draft:
        draft.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
