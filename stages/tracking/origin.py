"""Which project and commit a run came from. Only MLflow records this, and no output does."""

import os
import socket
from pathlib import Path

from pet.runtime.hashing import fingerprint

from ..project.versioning import git

_COMMIT = "mlflow.source.git.commit"
PROJECT_ID = Path(".pet-project")


def project_id(root: Path) -> str:
    """Return an id that a project's clones share, and that other projects do not.

    `pet init` stores it in a file. Without that file, a project is known by its first commit and
    its place in the repository, and outside git by its folder.
    """
    if (root / PROJECT_ID).is_file():
        return (root / PROJECT_ID).read_text(encoding="utf-8").strip()
    first = root.is_dir() and git(root, "rev-list", "--first-parent", "--max-parents=0", "HEAD")
    if first:
        return fingerprint(first, git(root, "rev-parse", "--show-prefix"))[:8]
    return fingerprint(socket.gethostname(), str(root.resolve()))[:8]


def without_folders(value: object) -> str:
    """Return a setting or a file's name as text, with each absolute path cut to its last part."""
    if isinstance(value, list):
        return str([without_folders(x) if isinstance(x, str) else x for x in value])
    return Path(str(value)).name if os.path.isabs(str(value)) else str(value)


def current_origin() -> dict[str, str]:
    """Return MLflow's tags for the run that is ending now."""
    if not (head := os.environ.get("DVC_EXP_BASELINE_REV") or git(Path(), "rev-parse", "HEAD")):
        return {}
    outputs = (":!dvc.lock", ":!metrics.json")
    changed = git(Path(), "diff", "--name-only", head.strip(), "--", ".", *outputs) or ""
    tags = {_COMMIT: head.strip(), "pet.uncommitted": " ".join(changed.split())[:2000]}
    tags["pet.experiment"] = os.environ.get("DVC_EXP_NAME", "")
    return {key: value for key, value in tags.items() if value}


def locked_origin() -> dict[str, str]:
    """Return the tags for a run that ended earlier: the commit that holds its dvc.lock, if any."""
    if git(Path(), "status", "--porcelain", "dvc.lock") != "":
        return {}
    commit = (git(Path(), "log", "-1", "--format=%H", "--", "dvc.lock") or "").strip()
    return {_COMMIT: commit} if commit else {}
