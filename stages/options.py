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
OptionalTask = Annotated[
    Path | None, typer.Argument(help="A task file; by default, the one in params.yaml.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace output that you wrote or edited.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Columns = Annotated[
    str | None, typer.Option(help="The columns of a file with no header, as in label,text.")
]
Encoding = Annotated[
    str | None, typer.Option(help="The encoding of a file that is not UTF-8, as in cp1252.")
]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read in a workbook.")]


def parse_names(listed: str | None) -> list[str] | None:
    """Return the names in a comma-separated option, or None if it was not given."""
    return [name.strip() for name in listed.split(",")] if listed else None


def parse_overrides(assignments: list[str] | None) -> dict[str, object]:
    """Return the values of `--set` by their dotted keys, read as they would be in params.yaml."""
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
    """Return the settings for a task file: the preset's, by default `quick`, with `--set`."""
    name = re.sub(r"\W", "_", task.stem)
    return Params.from_preset(preset or "quick", {"task": name} | parse_overrides(assignments))
