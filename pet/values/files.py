"""Reading JSON, and publishing files only once they are whole."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pet.values.errors import PetError, listing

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


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Yield a scratch path; what is written there replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        draft = Path(scratch, "new", path.name)
        draft.parent.mkdir()
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rename(Path(scratch, "old"))
        draft.replace(path)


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
