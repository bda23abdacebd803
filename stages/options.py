"""Options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pet.config.params import Params, preset_names
from pet.errors import PetError

Preset = Annotated[str | None, typer.Option(help=f"One of {', '.join(preset_names())}.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in split.labeled=10."),
]


def parse_overrides(assignments: list[str] | None) -> dict[str, object]:
    """Values are read as they would be in params.yaml."""
    overrides = {}
    for assignment in assignments or []:
        key, _, value = assignment.partition("=")
        try:
            parsed = YAML(typ="safe", pure=True).load(value)
        except YAMLError:
            parsed = None
        if parsed is None:
            raise PetError(f"Cannot read --set {assignment!r}. Write it as in ipet.generations=3.")
        overrides[key.strip()] = parsed
    return overrides


def params_for(task: Path, assignments: list[str] | None, preset: str | None = None) -> Params:
    """A preset's settings for a task file, by default those of `quick`."""
    name = re.sub(r"\W", "_", task.stem)
    return Params.from_preset(preset or "quick", {"task": name} | parse_overrides(assignments))
