"""The statistical model on stored features: every set and many draws, without any network.

    python -m benchmarks.offline DATA STORE [--case ade] [--design random:40] [--draws 8]

The first run keeps in STORE what each member's model makes of a case's pool, which is rows of the
training file. A draw labels some of those rows, and the teacher is scored on the others. A linear
head on the blank stands in for the cloze member. A design is `random:N`, with N examples drawn at
random, or `even:N`, with N chosen examples of each label.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from pet.arrays import Floats, Ints, softmax, standardized
from pet.config.params import Params
from pet.config.schema import Schema
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.ensemble.ipet import generation_sizes
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.pseudo_labels import PseudoLabeler, SelfTraining
from pet.ensemble.teacher import Teacher
from pet.example import Example
from pet.members.cloze import ClozeMember
from pet.members.generation import linear_members
from pet.runtime.observer import Observer
from pet.steps import prepare, schedule
from pet.steps.workspace import Workspace
from pet.training.ridge import LinearHead
from stages.options import parse_overrides

from . import ours
from .cases import CASES, REAL, SIX, Draw, draw
from .scoring import Answers, scores

Inputs = dict[str, Floats]
"""Each member's [rows, features + labels]: its features, followed by its zero-shot scores."""
METRICS = ("macro_f1", "accuracy", "moved", "ece")


def _extract(name: str, data: Path) -> dict[str, Floats | Ints]:
    """Return the members' inputs for a case's pool, and under `truth` each row's label."""
    case, params, quiet = CASES[name], Params.from_preset("quick"), Observer()
    rows = draw(case, data, 0, held_out=True)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        prepare.run(ours.dataset(case, rows), workspace, params, quiet)
        schedule.run(workspace, params, quiet)
        context = workspace.untrained_context(workspace.splits("pool"), params, quiet)
        context = replace(context, patterns=workspace.patterns()[:1])
    pool = context.splits.pool
    found = {x.name: np.asarray(x.encode_cached(pool, quiet, "")) for x in linear_members(context)}
    for member in ClozeMember.untrained(context):
        found["cloze"] = member.blank_features(member.encode_cached(pool, quiet, ""))
    return found | {
        "truth": np.array([rows.labels.index(rows.pool[x.line]["label"]) for x in pool])
    }


def _labeled_rows(truth: Ints, design: str, seed: int) -> Ints:
    kind, size = design.split(":")
    order = np.random.default_rng(seed).permutation(len(truth))
    if kind == "random":
        return order[: int(size)]
    each = [order[truth[order] == label] for label in np.unique(truth)]
    return np.concatenate([own[: min(int(size), len(own) // 2)] for own in each])


def teacher(labeled: Inputs, pool: Inputs, splits: Splits, params: Params) -> Floats:
    """Return the teacher's logits on the pool, after iPET among linear heads."""
    heads = {name: LinearHead(inputs, len(splits.space.labels)) for name, inputs in pool.items()}
    fits = {
        x: head.fit(labeled[x], splits.targets, len(splits.labeled)) for x, head in heads.items()
    }
    first = [
        MemberOutput(x, 0, {"pool": said}, standardized(fit.leave_one_out, said))
        for x, fit in fits.items()
        for said in [fit.logits(pool[x])]
    ]

    def taught(labeler: PseudoLabeler) -> Iterator[MemberOutput]:
        for output in first:
            name, added = output.group, labeler((output.group, 0))
            inputs = np.vstack([labeled[name], pool[name][list(added)]])
            targets = np.vstack([splits.targets, splits.space.indicators([*added.values()])])
            fit = heads[name].fit(inputs, targets, len(splits.labeled))
            yield replace(output, logits={"pool": fit.logits(pool[name])})

    generations, state = [first], SelfTraining()
    for number, size in enumerate(generation_sizes(len(splits.labeled), params.ipet), 1):
        labeler = PseudoLabeler(number, size, generations[-1], state, splits, params)
        if (state := labeler.outlook()).stopped:
            break
        generations.append(list(taught(labeler)))
    combiner = Teacher.fit(generations, splits, params.merge, params.calibrate).calibrated
    return combiner.logits(generations[-1], "pool", splits)


def _score(inputs: Inputs, truth: Ints, design: str, seed: int, params: Params) -> list[float]:
    known = _labeled_rows(truth, design, seed)
    rest = np.setdiff1d(np.arange(len(truth)), known)
    labels = list(map(str, range(truth.max() + 1)))
    examples = [Example("", {}, labels[label]) for label in truth[known]]
    splits = Splits(
        LabelSpace(labels), Schema(fields=[]), [], examples, [Example("", {})] * len(rest)
    )
    labeled, pool = ({name: x[rows] for name, x in inputs.items()} for rows in (known, rest))
    answers = Answers(softmax(teacher(labeled, pool, splits, params)))
    found = scores(answers, [{"label": labels[x]} for x in truth[rest]], Draw(labels, [], [], []))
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
    for name in case or [*REAL, *SIX]:
        if not (path := store / f"{name}.npz").exists():
            np.savez(path, allow_pickle=False, **_extract(name, data))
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
