"""Finished work, kept under a fingerprint of all that decides it."""

import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from pet.values.errors import PetError
from pet.values.files import publishing, sweep_scratch
from pet.values.hashing import fingerprint, fingerprint_files
from pet.values.logits import Floats

_LIBRARIES = ("numpy", "tokenizers", "torch", "transformers")
_BULKY = ("weights", "unfinished", "frozen", "embeddings")
_SMALL = ("estimates", "logits", "history")
_ROOM_FOR_SMALL = 1e9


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


def _checksum(path: Path) -> bytes:
    """A CRC, which is several times as fast as a digest, and guards against accidents alone."""
    value = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            value = zlib.crc32(piece, value)
    return value.to_bytes(4)


class Cache:
    """Files named `<kind>/<fingerprint>`. Any may be deleted, and a damaged one is not found."""

    def __init__(self) -> None:
        self.folder = Path(os.environ.get("PET_CACHE_DIR") or project_root() / ".pet-cache")
        limit = os.environ.get("PET_CACHE_GB", "10")
        try:
            self.limit = float(limit) * 1e9
        except ValueError:
            raise PetError(f"PET_CACHE_GB is {limit!r}. Set it to a number of gigabytes.") from None

    def _check(self, kind: str, key: str) -> Path:
        return self.folder / "checksums" / f"{kind}-{key}"

    def find(self, kind: str, key: str) -> Path | None:
        path = self.folder / kind / key
        try:
            os.utime(path)  # Marks it as recently used.
            return path if self._check(kind, key).read_bytes() == _checksum(path) else None
        except FileNotFoundError:
            return None

    @contextmanager
    def adding(self, kind: str, key: str) -> Iterator[Path]:
        if not self.folder.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / ".gitignore").write_text("*\n")
        if kind in _BULKY:
            self._make_room()
        with publishing(self.folder / kind / key) as draft:
            yield draft
            with publishing(self._check(kind, key)) as check:
                check.write_bytes(_checksum(draft))

    def remove(self, kind: str, key: str) -> None:
        for path in (self.folder / kind / key, self._check(kind, key)):
            path.unlink(missing_ok=True)

    def find_array(self, kind: str, key: str) -> Floats | None:
        return np.load(path) if (path := self.find(kind, key)) else None

    def array(self, kind: str, key: str, compute: Callable[[], Floats]) -> Floats:
        if (values := self.find_array(kind, key)) is not None:
            return values
        values = compute()
        with self.adding(kind, key) as draft, draft.open("wb") as file:
            # Given a file, NumPy writes to it in a way that does not say why a write failed.
            np.save(content := io.BytesIO(), values)
            file.write(content.getbuffer())
        return values

    def _entries(self, kind: str) -> list[tuple[float, int, str]]:
        """The last use, size and key of each, oldest first. Files of others do not count."""
        entries = []
        for path in (self.folder / kind).glob("[0-9a-f]" * 32):
            with suppress(FileNotFoundError):  # Another run may be making room too.
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path.name))
        return sorted(entries)

    def sizes(self) -> dict[str, int]:
        return {kind: sum(size for _, size, _ in self._entries(kind)) for kind in _BULKY + _SMALL}

    def clear(self) -> None:
        for kind in _BULKY + _SMALL:
            sweep_scratch(self.folder / kind)
            for _, _, key in self._entries(kind):
                self.remove(kind, key)

    def _make_room(self) -> None:
        """Drop the least recently used of each kind in turn, to fit.

        Histories and logits are all that a rerun needs, so they have some room under any limit.
        """
        entries = {kind: self._entries(kind) for kind in _BULKY + _SMALL}
        held = sum(size for each in entries.values() for _, size, _ in each)
        for kind, each in entries.items():
            sweep_scratch(self.folder / kind)
            for _, size, key in each:
                if held > (self.limit if kind in _BULKY else max(self.limit, _ROOM_FOR_SMALL)):
                    self.remove(kind, key)
                    held -= size
