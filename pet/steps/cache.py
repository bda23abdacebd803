"""Finished work, kept under a fingerprint of all that decides it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from pet.values.errors import PetError
from pet.values.files import publishing
from pet.values.hashing import fingerprint, fingerprint_files
from pet.values.logits import Floats

_LIBRARIES = ("numpy", "tokenizers", "torch", "transformers")
_BULKY = ("weights", "frozen", "embeddings")


def project_root() -> Path:
    """The real project, even when DVC runs an experiment in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


@cache
def library_versions() -> dict[str, str]:
    """Without a build's suffix, such as `+cpu`."""
    return {library: version(library).partition("+")[0] for library in _LIBRARIES}


def fingerprint_code(*layers: str) -> str:
    """A digest of these sub-packages of `pet` and of the libraries' versions."""
    package = Path(__file__).parents[1]
    sources = [fingerprint_files((package / layer).glob("*.py")) for layer in layers]
    return fingerprint(sources, library_versions())


class Cache:
    """Files named `<kind>/<fingerprint>`. One that exists is whole, and any may be deleted."""

    def __init__(self) -> None:
        self.folder = Path(os.environ.get("PET_CACHE_DIR") or project_root() / ".pet-cache")
        limit = os.environ.get("PET_CACHE_GB", "10")
        try:
            self._limit = float(limit) * 1e9
        except ValueError:
            raise PetError(f"PET_CACHE_GB is {limit!r}. Set it to a number of gigabytes.") from None

    def find(self, kind: str, key: str) -> Path | None:
        path = self.folder / kind / key
        try:
            os.utime(path)  # Marks it as recently used.
        except FileNotFoundError:
            return None
        return path

    @contextmanager
    def adding(self, kind: str, key: str) -> Iterator[Path]:
        if not self.folder.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / ".gitignore").write_text("*\n")
        if kind in _BULKY:
            self._make_room()
        with publishing(self.folder / kind / key) as draft:
            yield draft

    def find_array(self, kind: str, key: str) -> Floats | None:
        return np.load(path) if (path := self.find(kind, key)) else None

    def array(self, kind: str, key: str, compute: Callable[[], Floats]) -> Floats:
        if (values := self.find_array(kind, key)) is not None:
            return values
        values = compute()
        with self.adding(kind, key) as draft, draft.open("wb") as file:
            np.save(file, values)
        return values

    def _make_room(self) -> None:
        """Drop the least recently used weights, then frozen outputs and embeddings, to fit.

        Histories and logits are small, and are all that a rerun needs, so they stay.
        """
        entries = []
        for rank, kind in enumerate(_BULKY):
            for path in (self.folder / kind).glob("[0-9a-f]" * 32):
                with suppress(FileNotFoundError):  # Another run may be making room too.
                    status = path.stat()
                    entries.append((rank, status.st_mtime, status.st_size, path))
        excess = sum(size for _, _, size, _ in entries) - self._limit
        for _, _, size, path in sorted(entries):
            if excess > 0:
                path.unlink(missing_ok=True)
                excess -= size
