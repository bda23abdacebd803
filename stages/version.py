from pathlib import Path

from pet.steps.cache import fingerprint_code
from pet.values.files import write_json
from pet.values.hashing import fingerprint_files

from .originals import note_edited_originals
from .project import WORKSPACE


def version() -> None:
    """Fingerprint the installed code, for a project that holds no source files of its own."""
    commands = fingerprint_files(Path(__file__).parent.glob("*.py"))
    library = fingerprint_code("values", "data", "numeric", "neural", "views", "steps")
    write_json(WORKSPACE.outputs / "version.json", [library, commands])
    note_edited_originals()
