"""Fingerprints and seeds, which depend on names and contents but never on order of work."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def fingerprint(*parts: object) -> str:
    """A digest of JSON-serialisable values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def fingerprint_files(paths: Iterable[Path]) -> str:
    """A digest of the files' names and contents, wherever they lie."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return fingerprint(sorted(digests))


def derive_seed(root: int, *names: str | int) -> int:
    """The 32-bit seed of the piece of work that `names` identify."""
    return int(fingerprint(root, *names)[:8], 16)
