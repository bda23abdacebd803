"""Bringing a project that an earlier release made up to this release's stages and settings."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pet.config.documents import read_yaml
from pet.config.params import Params, assign, flatten

from .scaffold import pipeline

PIPELINE = Path("dvc.yaml")


def _path(entry: Any) -> Any:
    return entry if isinstance(entry, str) else next(iter(entry))


def _lacking(stages: Any, current: Any) -> list[tuple[Any, str, Any]]:
    """(mapping, key, value) for each stage or list of `current` that is not whole in `stages`."""
    found = [(stages, name, stage) for name, stage in current.items() if name not in stages]
    for name in current.keys() & stages.keys():
        theirs, ours = (each[name].get("do", each[name]) for each in (stages, current))
        for key in ("deps", "params", "outs"):
            # An entry with options is a mapping from its path.
            held = {
                x
                for entry in theirs.get(key, [])
                for x in ([entry] if isinstance(entry, str) else entry)
            }
            missing = [
                entry
                for entry in ours.get(key, [])
                if entry not in (held if isinstance(entry, str) else theirs.get(key, []))
            ]
            if missing:
                # A section of the settings gives way to those of its keys that the stage reads.
                sections = [x.partition(".")[0] for x in missing if key == "params" and "." in x]
                # So does an output to the same path with our options.
                sections += [_path(entry) for entry in missing if key == "outs"]
                kept = [entry for entry in theirs.get(key, []) if _path(entry) not in sections]
                found.append((theirs, key, [*kept, *missing]))
    return found


def _is_scaffolded() -> bool:
    """A clone gets its dvc.yaml from git."""
    return PIPELINE.exists() and Path("stage.sh").exists()


def upgraded_pipeline() -> Any:
    """The project's dvc.yaml with what it lacks added, keeping its own stages; None if whole."""
    if not _is_scaffolded():
        return None
    document = read_yaml(PIPELINE, "rt")
    current = YAML().load(pipeline())
    lacking = _lacking(document["stages"], current["stages"])
    if "plots" not in document:
        lacking.append((document, "plots", current["plots"]))
    for mapping, key, value in lacking:
        mapping[key] = value
    return document if lacking else None


def complete(values: dict[str, Any], params: Params) -> None:
    """Write out the keys that `params` took by default: DVC refuses to watch a missing one."""
    present = flatten(values)
    assign(values, {k: v for k, v in flatten(params.model_dump()).items() if k not in present})
