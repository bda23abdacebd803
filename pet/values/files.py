"""Reading JSON, and publishing files only once they are whole."""

import errno
import fcntl
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pet.values.errors import PetError, listing

_SCRATCH = ".partial-"
# The files of a saved classifier, whichever its tokenizer, and the one that macOS adds.
_SAVED = re.compile(
    r"(config|tokenizer(_config)?|special_tokens_map|added_tokens|vocab)\.json|(vocab|merges)\.txt"
    r"|.*\.model|model.*\.safetensors.*|base-\d+|README\.md|\.DS_Store"
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to open or decode one of the user's files into a message."""
    try:
        yield
    except OSError as error:
        raise PetError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise PetError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def _is_full(error: BaseException | None) -> bool:
    """Libraries in Rust and C++ raise errors of their own, which quote the system's."""
    said = (os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT))
    return error is not None and (any(said) or _is_full(error.__context__))


def can_write_in(folder: Path) -> bool:
    """Return whether files can be made in `folder`, which need not exist yet."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))
    return os.access(nearest, os.W_OK | os.X_OK)


def require_writable_folder(folder: Path) -> None:
    """Raise a `PetError` that names `folder` and the remedy, if it is read-only."""
    if not can_write_in(folder):
        raise PetError(
            f"Cannot write in {folder.absolute()}: the folder is read-only. Work in a folder that "
            "you can write in, or send the output to one."
        )


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder inside `folder`, locked for as long as it is in use."""
    require_writable_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=_SCRATCH) as name, locked(Path(name)):
        yield Path(name)


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[bool]:
    """Whether this process got the folder to itself. A kill releases it too."""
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
def publishing(path: Path) -> Iterator[Path]:
    """Yield a scratch path; what is written there replaces `path` if the block succeeds."""
    try:
        with scratch(path.parent) as folder:
            draft = folder / "new" / path.name
            draft.parent.mkdir()
            yield draft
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
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, value: object) -> None:
    with publishing(path) as draft:
        draft.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def require_classifier_slot(folder: Path) -> None:
    """Saving replaces the whole folder, so it may only be new, empty or a classifier of ours."""
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    ours = "config.json" in names and b'"pet"' in (folder / "config.json").read_bytes()
    if others := sorted(name for name in names if not (ours and _SAVED.fullmatch(name))):
        raise PetError(
            f"{folder} holds other files, which saving would replace: {listing(others, 3)}. "
            "Move them, or choose another folder."
        )
