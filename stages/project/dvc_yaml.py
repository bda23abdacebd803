"""A project's dvc.yaml: making it from this repository's own, and upgrading an earlier one.

The stage `version` records a digest of the pipeline that we wrote. That digest tells a file from
another release, which must be upgraded, from a current file that its user has edited.
"""

import shutil
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pet.config.documents import read_yaml
from pet.config.params import flatten, packaged
from pet.errors import PetError
from pet.runtime.hashing import fingerprint

from .layout import DVC_YAML, LAUNCHER, rewrite, yaml_text

_VERSION_STAGE = """\
stages:
  # The code is installed, not in this folder. When it changes, so does this stage's output.
  version:
    cmd: sh stage.sh version
    always_changed: true
    meta: {pipeline: DIGEST}  # Leave this as it is; it tells pet which release wrote these stages.
    outs:
      - outputs/version.json

"""
_DIGEST_KEY = "stages.version.meta.pipeline"
_DIGEST_OF_0_4_0 = "pet-e121726fa1ae"  # That release recorded none.
_SOURCES = ("pet", "stages", "requirements.txt")
_RETIRED_STAGES = ("pretrain", "tune", "ensemble")


def _digest(document: Any) -> str:
    """Return a digest of a parsed dvc.yaml, apart from the digest that it records."""
    values = {key: value for key, value in flatten(document).items() if key != _DIGEST_KEY}
    return "pet-" + fingerprint(repr(values))[:12]


def _recorded_digest(document: Any) -> object:
    if not (isinstance(document, dict) and isinstance(document.get("stages"), dict)):
        raise PetError(f"{DVC_YAML} lists no stages. Delete it, and `pet use` writes a new one.")
    return flatten(document).get(_DIGEST_KEY, _DIGEST_OF_0_4_0)


def pipeline() -> str:
    """Return this repository's dvc.yaml, with the installed code in place of the source files."""
    template = packaged("dvc.template").read_text(encoding="utf-8")
    document = YAML().load(template.replace("\nstages:\n", f"\n{_VERSION_STAGE}", 1))
    for name, entry in document["stages"].items():
        if name != "version":
            stage = entry.get("do", entry)
            stage["cmd"] = stage["cmd"].replace("stages/run.sh", str(LAUNCHER))
            kept = [path for path in stage["deps"] if Path(path).parts[0] not in _SOURCES]
            stage["deps"] = ["outputs/version.json", *kept]
    text = yaml_text(document)
    return text.replace("DIGEST", _digest(YAML(typ="safe").load(text)))


def is_outdated() -> bool:
    """Return whether this folder is a project of `pet init` that lacks this release's stages."""
    if not LAUNCHER.exists():  # A clone of this repository gets its dvc.yaml from git.
        return False
    current = _digest(YAML(typ="safe").load(pipeline()))
    return not DVC_YAML.exists() or _recorded_digest(read_yaml(DVC_YAML)) != current


def _plot_names(plot: Any) -> set[str]:
    """Return what an entry of `plots` defines. It is a path, or a mapping from names to options."""
    return set(plot) if isinstance(plot, dict) else {plot}


def upgrade() -> Path | None:
    """Replace our stages and plots in dvc.yaml with the current ones, and keep everything else.

    If the user had edited the file, it is first copied, and the copy's path is returned.
    """
    new, backup = YAML().load(pipeline()), None
    if DVC_YAML.exists():
        values, old = read_yaml(DVC_YAML), read_yaml(DVC_YAML, "rt")
        if _recorded_digest(values) != _digest(values):
            names = (Path(f"{DVC_YAML}.old-{number}") for number in count(1))
            backup = next(name for name in names if not name.exists())
            shutil.copyfile(DVC_YAML, backup)
        for name, stage in old.pop("stages").items():
            if not (name in _RETIRED_STAGES and f"{LAUNCHER} {name}" in str(stage)):
                new["stages"].setdefault(name, stage)
        ours = {name for plot in new["plots"] for name in _plot_names(plot)}
        new["plots"] += [plot for plot in old.pop("plots", None) or [] if _plot_names(plot) - ours]
        new.update(old)
    rewrite(DVC_YAML, yaml_text(new))
    return backup
