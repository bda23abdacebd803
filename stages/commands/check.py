"""`pet check` shows what a task would train on."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.writing import json_line
from pet.reporting.dataset_report import survey_patterns, survey_rows, survey_zero_shot
from pet.reporting.lines import printable
from pet.steps.prepare import prepare
from pet.steps.workspace import Workspace

from ..options import AsJson, Overrides, Preset
from ..project.layout import PARAMS, import_torch, params_of
from ..project.originals import note_edited_originals
from ..terminal import Terminal
from ..warm import FORKS

_MOST_CONFLICTS_SHOWN = 10


def _lines(found: dict[str, Any]) -> list[str]:
    lines = []
    width = max(map(len, found["labels"]))
    for name, pattern in found.get("patterns", {}).items():
        lines += ["", f"Pattern {name}: {pattern['template']}"]
        lines += [f"  {label:{width}}  {text}" for label, text in pattern["filled"].items()]
        lines.append(f"  It shortens {pattern['truncated']:.1%} of the texts.")
    lines += ["", f"{'Label':{width + 2}}  Rows  Words, as tokens"]
    for label, count in found["labels"].items():
        every = (word for p in found.get("patterns", {}).values() for word in p["tokens"][label])
        words = dict.fromkeys("·".join(pieces) for pieces in every)
        lines.append(f"  {label:{width}} {count:5}  {', '.join(words)}")
    lines += [
        "",
        "Rows: " + ", ".join(f"{count} {role}" for role, count in found["rows"].items()),
        f"Duplicates: {found['duplicates']}",
        f"Rows also in the test set: {found['test_overlap']}",
        f"Texts with conflicting labels: {len(found['conflicts'])}",
    ]
    for conflict in found["conflicts"][:_MOST_CONFLICTS_SHOWN]:
        lines.append("  " + ", ".join(f"row {row} is {x!r}" for row, x in conflict.items()))
    if zero_shot := found.get("zero_shot"):
        lines += ["", f"Accuracy with no training, on {zero_shot['rows']} labelled rows:"]
        scores = [*zero_shot["patterns"].items(), ("all together", zero_shot["merged"])]
        lines += [f"  {score:6.1%}  {name}" for name, score in scores]
    if "estimate" in found:
        lines += ["", found["estimate"]["message"]]
    return lines


def check(
    task: Annotated[Path, typer.Argument(help="A task file.")],
    as_json: AsJson = False,
    measure: Annotated[
        bool,
        typer.Option("--measure", help="Also score the untrained patterns, and estimate the run."),
    ] = False,
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Show what a task would train on, and refuse what would fail, before any training."""
    observer, description = Terminal(), Task.load(task)
    params, data = params_of(task, overrides, preset), load_dataset(description, observer)
    note_edited_originals(task)
    found = survey_rows(data)
    # What was found is shown even if the task is then refused: it may list more of the same.
    try:
        with tempfile.TemporaryDirectory() as scratch:
            workspace = Workspace(Path(scratch))
            prepare(data, workspace, params, observer)
            startup = import_torch()
            from pet.steps.preflight import preflight

            found["patterns"] = survey_patterns(workspace, preflight(workspace, params, observer))
            if measure:
                from pet.steps.estimate import estimate

                cost = estimate(workspace, params, startup * (PARAMS.exists() and not FORKS))
                found["estimate"] = vars(cost) | {"message": str(cost)}
                found["zero_shot"] = survey_zero_shot(data, params, observer)
    finally:
        print(json_line(found) if as_json else "\n".join(map(printable, _lines(found))))
