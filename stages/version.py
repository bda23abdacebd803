from pathlib import Path

import pet
from pet.runtime.code import library_versions
from pet.runtime.files import write_json
from pet.runtime.hashing import fingerprint_files

from .originals import note_edited_originals
from .project import WORKSPACE


def version() -> None:
    """Fingerprint the installed code, for a project that holds no source files of its own."""
    sources = [*Path(__file__).parent.rglob("*.py"), *Path(pet.__file__).parent.rglob("*.py")]
    write_json(WORKSPACE.outputs / "version.json", [fingerprint_files(sources), library_versions()])
    note_edited_originals()
