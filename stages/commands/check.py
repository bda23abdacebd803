"""`pet check` shows what a task would train on."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.data.writing import json_line
from pet.reporting.dataset_report import describe_patterns, describe_rows, shortened_share
from pet.reporting.lines import printable
from pet.steps.prepare import prepare

from ..options import AsJson, Overrides, Preset
from ..project.layout import params_of
from ..project.originals import note_edited_originals
from ..terminal import Terminal

_MOST_CONFLICTS_SHOWN = 10


def _lines(found: dict[str, Any]) -> list[str]:
    lines = []
    width = max(map(len, found["labels"]))
    for name, pattern in found.get("patterns", {}).items():
        lines += ["", f"Pattern {name}: {pattern['template']}"]
        lines += [f"  {label:{width}}  {text}" for label, text in pattern["filled"].items()]
        lines.append(f"  It shortens {pattern['truncated']:.1%} of the texts.")
    if "question" in found:
        lines += ["", "Asked after each text:", *(f"  {x}" for x in found["question"].splitlines())]
    heading = "  Words, as tokens" if found.get("patterns") else ""
    lines += ["", f"{'Label':{width + 2}}  Rows{heading}"]
    for label, count in found["labels"].items():
        every = (word for p in found.get("patterns", {}).values() for word in p["tokens"][label])
        words = dict.fromkeys("·".join(pieces) for pieces in every)
        lines.append(f"  {label:{width}} {count:5}  {', '.join(words)}".rstrip())
    lines += [
        "",
        "Rows: " + ", ".join(f"{count} {role}" for role, count in found["rows"].items()),
        f"Duplicates: {found['duplicates']}",
        f"Rows also in the test set: {found['test_overlap']}",
        f"Texts with conflicting labels: {len(found['conflicts'])}",
    ]
    for conflict in found["conflicts"][:_MOST_CONFLICTS_SHOWN]:
        lines.append("  " + ", ".join(f"row {row} is {x!r}" for row, x in conflict.items()))
    if "truncated" in found:
        lines.append(f"The classifier shortens {found['truncated']:.1%} of the texts (max_length).")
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
        typer.Option("--measure", help="Also score with no training, and estimate the run."),
    ] = False,
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Show what a task would train on, and refuse what would fail, before any training."""
    observer, description = Terminal(), Task.load(task)
    params, data = params_of(task, overrides, preset), load_dataset(description, observer)
    note_edited_originals(task)
    found = describe_rows(data)
    # What was found is shown even if the task is then refused: it may list more of the same.
    try:
        prepared = prepare(data, params, observer)
        from pet.models.checkpoint import Checkpoint
        from pet.steps.measure import rough_cost, zero_shot_accuracy
        from pet.steps.preflight import preflight
        from pet.steps.schedule import plan

        splits, patterns = prepared.splits, prepared.patterns
        found["patterns"] = describe_patterns(splits, preflight(splits, patterns, params, observer))
        planned = plan(splits, patterns, params)
        if planned.instruction_model:
            found["question"] = prepared.question.instruction
        if name := planned.student or next(iter(planned.encoders), None):
            encoder = Checkpoint(name, "model").encoder(params.max_length)
            found["truncated"] = shortened_share(splits, encoder)
        if measure:
            found["estimate"] = rough_cost(prepared, params)
            found["zero_shot"] = zero_shot_accuracy(data, prepared, params, observer)
    finally:
        print(json_line(found) if as_json else "\n".join(map(printable, _lines(found))))
