"""`pet use` switches a project to a task, and brings in the task's files."""

from pathlib import Path
from typing import Annotated

import typer

from pet.config.documents import read_yaml, validated
from pet.config.params import Params, assign, flatten, preset_values

from ..options import (
    Overrides,
    Preset,
    parse_overrides,
)
from ..project.dvc_yaml import is_outdated, upgrade
from ..project.layout import DVC_YAML, LAUNCHER, PARAMS, rewrite, task_file, yaml_text
from ..project.originals import adopt_task
from ..project.versioning import ignore_outputs


def use(
    task: Annotated[str, typer.Argument(help="The name of a task in tasks/, or a task file.")],
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Switch params.yaml to a task, take in its new or edited files, and upgrade dvc.yaml."""
    source = Path(task) if task.endswith((".yaml", ".yml")) else task_file(task)
    values = read_yaml(PARAMS, "rt")  # Keeps the comments.
    assign(values, flatten(preset_values(preset)) if preset else {})
    assign(values, parse_overrides(overrides) | {"task": source.stem})
    # DVC refuses to watch a missing key, so those that took their default are written out.
    settings, written = validated(Params, values, str(PARAMS)).model_dump(), flatten(values)
    assign(values, {key: value for key, value in flatten(settings).items() if key not in written})
    values["merge"].pop("scale", None)  # Release 0.4.0 had this key.
    adopt_task(source, source.stem)
    if LAUNCHER.exists():  # A clone of this repository gets its .gitignore from git.
        ignore_outputs(Path())
    rewrite(PARAMS, yaml_text(values))
    if is_outdated():
        backup = upgrade()
        print(f"{DVC_YAML} now has this release's stages and plots, and any that you added.")
        if backup:
            print(f"You had edited it, so it is kept as {backup}. Redo any change to pet's stages.")
    print(f"params.yaml now runs {source.stem}. Next: dvc repro")
