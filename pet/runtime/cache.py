"""Finished work, kept under a fingerprint of all that decides it."""

import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from pet.arrays import Floats
from pet.errors import PetError
from pet.runtime.files import atomic_write, can_write_in, sweep_scratch, user_folder

_BULKY = ("weights", "unfinished", "frozen", "embeddings")
_SMALL = ("logits", "history")
_ROOM_FOR_SMALL = 1e9


def project_root() -> Path:
    """Return the real project, even when DVC runs an experiment in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


def _checksum(path: Path) -> bytes:
    """Return a CRC, which is several times as fast as a digest and suffices for accidents."""
    value = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            value = zlib.crc32(piece, value)
    return value.to_bytes(4)


def _cache_folder() -> Path:
    if chosen := os.environ.get("PET_CACHE_DIR"):
        return Path(chosen)
    local = project_root() / ".pet-cache"
    return local if can_write_in(local) else user_folder("XDG_CACHE_HOME", ".cache")


class Cache:
    """Holds files named `<kind>/<fingerprint>`.

    Any of them may be deleted, and a damaged one is not found.
    """

    def __init__(self) -> None:
        self.folder = _cache_folder()
        limit = os.environ.get("PET_CACHE_GB", "10")
        try:
            self.limit = float(limit) * 1e9
        except ValueError:
            raise PetError(f"PET_CACHE_GB is {limit!r}. Set it to a number of gigabytes.") from None

    def _check(self, kind: str, key: str) -> Path:
        return self.folder / "checksums" / f"{kind}-{key}"

    def find(self, kind: str, key: str) -> Path | None:
        """Return the entry's file, or None if it is missing or damaged."""
        path = self.folder / kind / key
        try:
            os.utime(path)  # Marks it as recently used.
            return path if self._check(kind, key).read_bytes() == _checksum(path) else None
        except FileNotFoundError:
            return None

    def created(self) -> Path:
        """Return the cache's folder, which git is told to ignore when it is first made."""
        if not self.folder.exists():
            with atomic_write(self.folder / ".gitignore") as draft:
                draft.write_text("*\n")
        return self.folder

    @contextmanager
    def adding(self, kind: str, key: str) -> Iterator[Path]:
        """Yield a scratch path, whose content becomes the entry if the block succeeds."""
        if kind in _BULKY:
            self._make_room()
        with atomic_write(self.created() / kind / key) as draft:
            yield draft
            with atomic_write(self._check(kind, key)) as check:
                check.write_bytes(_checksum(draft))

    def remove(self, kind: str, key: str) -> None:
        """Delete the entry, if there is one."""
        for path in (self.folder / kind / key, self._check(kind, key)):
            path.unlink(missing_ok=True)

    def find_array(self, kind: str, key: str) -> Floats | None:
        """Return the entry as an array, or None if it is missing or damaged."""
        return np.load(path) if (path := self.find(kind, key)) else None

    def array(self, kind: str, key: str, compute: Callable[[], Floats]) -> Floats:
        """Return the entry as an array, computing and adding it if it is missing."""
        if (values := self.find_array(kind, key)) is None:
            self.add_array(kind, key, values := compute())
        return values

    def add_array(self, kind: str, key: str, values: Floats) -> None:
        """Make the array the entry."""
        with self.adding(kind, key) as draft, draft.open("wb") as file:
            # Given a file, NumPy writes to it in a way that does not say why a write failed.
            np.save(content := io.BytesIO(), values)
            file.write(content.getbuffer())

    def _entries(self, kind: str) -> list[tuple[float, int, str]]:
        """Return each entry's last use, size and key, oldest first. Other files do not count."""
        entries = []
        for path in (self.folder / kind).glob("[0-9a-f]" * 32):
            with suppress(FileNotFoundError):  # Another run may be making room too.
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path.name))
        return sorted(entries)

    def sizes(self) -> dict[str, int]:
        """Return the bytes that each kind of entry takes."""
        return {kind: sum(size for _, size, _ in self._entries(kind)) for kind in _BULKY + _SMALL}

    def clear(self) -> None:
        """Delete every entry."""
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
