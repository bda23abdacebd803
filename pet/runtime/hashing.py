"""Fingerprints and seeds, which depend on names and contents but never on order of work."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def fingerprint(*parts: object) -> str:
    """Return a digest of JSON-serialisable values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def sha256(path: Path) -> str:
    """Return the SHA-256 digest of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint_files(paths: Iterable[Path]) -> str:
    """Return a digest of the files' names and contents, wherever they lie."""
    return fingerprint(sorted((path.name, sha256(path)) for path in paths))


def derive_seed(root: int, *names: str | int) -> int:
    """Return the 32-bit seed of the piece of work that `names` identify."""
    return int(fingerprint(root, *names)[:8], 16)
