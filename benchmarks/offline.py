"""The statistical model on stored features: every set and many draws, without any network.

    python -m benchmarks.offline DATA STORE [--case ade] [--design random:40] [--draws 8]

The first run keeps in STORE what each member's model makes of a case's pool, which is rows of the
training file. A draw labels some of those rows, and the teacher is scored on the others. A linear
head on the blank stands in for the cloze member. `benchmarks.designs` explains the designs.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from pet.arrays import Floats, Ints, softmax
from pet.config.params import Params
from pet.estimation.closed_form import Inputs, LinearRecipe
from pet.members.cloze import ClozeMember
from pet.members.generation import linear_members
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer
from pet.steps import prepare, schedule
from pet.steps.workspace import Workspace
from stages.options import parse_overrides

from . import ours
from .cases import CASES, REAL, SIX, Draw, draw
from .designs import trial
from .scoring import Answers, scores

METRICS = ("macro_f1", "accuracy", "moved", "ece")


def _extract(name: str, data: Path, params: Params) -> dict[str, Floats | Ints]:
    """Return the members' inputs for a case's pool, and under `truth` each row's label."""
    case, quiet = CASES[name], Observer()
    rows = draw(case, data, 0, held_out=True)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        prepare.run(ours.dataset(case, rows), workspace, params, quiet)
        schedule.run(workspace, params, quiet)
        context = workspace.untrained_context(workspace.splits("labeled", "pool"), params, quiet)
        context = replace(
            context,
            patterns=schedule.plan(context.splits, workspace.patterns(), params).patterns[:1],
        )
    pool = context.splits.pool
    found = {x.name: np.asarray(x.encode_cached(pool, quiet, "")) for x in linear_members(context)}
    for member in ClozeMember.untrained(context):
        found["cloze"] = member.head_inputs(member.encode_cached(pool, quiet, ""))
    return found | {
        "truth": np.array([rows.labels.index(rows.pool[x.line]["label"]) for x in pool])
    }


def _score(inputs: Inputs, truth: Ints, design: str, seed: int, params: Params) -> list[float]:
    labeled, pool, splits, answers = trial(inputs, truth, design, seed)
    labels = splits.space.labels
    logits = LinearRecipe(pool, len(labels), params).fit(labeled, splits).logits(pool)
    judged = [{"label": labels[x]} for x in answers]
    found = scores(Answers(softmax(logits)), judged, Draw(labels, [], [], []))
    return [100 * found[metric] for metric in METRICS]


def main(
    data: Path,
    store: Path,
    case: Annotated[list[str] | None, typer.Option(help="By default, twelve sets.")] = None,
    design: Annotated[list[str] | None, typer.Option(help="By default, five designs.")] = None,
    draws: int = 8,
    without: Annotated[
        str | None, typer.Option(help="Omit members with this in their name.")
    ] = None,
    overrides: Annotated[list[str] | None, typer.Option("--set", help="As key=value.")] = None,
) -> None:
    params, stored = Params.from_preset("quick", parse_overrides(overrides)), {}
    store.mkdir(parents=True, exist_ok=True)
    setup = fingerprint(params.model_dump(mode="json", exclude={"ipet", "merge"}))[:12]
    for name in case or [*REAL, *SIX]:
        if not (path := store / f"{name}-{setup}.npz").exists():
            np.savez(path, allow_pickle=False, **_extract(name, data, params))
        stored[name] = {k: v for k, v in np.load(path).items() if not (without and without in k)}
    truths = {name: inputs.pop("truth") for name, inputs in stored.items()}
    for each in design or ["random:0", "random:10", "random:40", "random:160", "even:8"]:
        print(f"\n| {each} | {' | '.join(METRICS)} |\n" + "|---" * (len(METRICS) + 1) + "|")
        table = {
            name: np.mean([_score(x, truths[name], each, n, params) for n in range(draws)], axis=0)
            for name, x in stored.items()
        }
        for name, row in (table | {"mean": np.mean([*table.values()], axis=0)}).items():
            print(f"| {name} | {' | '.join(f'{value:.1f}' for value in row)} |")


if __name__ == "__main__":
    typer.run(main)
