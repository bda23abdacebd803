"""The git commit of a run. It stays out of the outputs, which equal work must leave equal."""

import os
from pathlib import Path

from .tracked import git

_COMMIT = "mlflow.source.git.commit"


def current_origin() -> dict[str, str]:
    """Of the run that is ending, as MLflow tags."""
    if not (head := os.environ.get("DVC_EXP_BASELINE_REV") or git(Path(), "rev-parse", "HEAD")):
        return {}
    outputs = (":!dvc.lock", ":!metrics.json")
    changed = git(Path(), "diff", "--name-only", head.strip(), "--", ".", *outputs) or ""
    tags = {_COMMIT: head.strip(), "pet.uncommitted": " ".join(changed.split())[:2000]}
    tags["pet.experiment"] = os.environ.get("DVC_EXP_NAME", "")
    return {key: value for key, value in tags.items() if value}


def locked_origin() -> dict[str, str]:
    """Of a run that ended earlier or elsewhere: the commit that holds its dvc.lock, if any does."""
    if git(Path(), "status", "--porcelain", "dvc.lock") != "":
        return {}
    commit = (git(Path(), "log", "-1", "--format=%H", "--", "dvc.lock") or "").strip()
    return {_COMMIT: commit} if commit else {}
