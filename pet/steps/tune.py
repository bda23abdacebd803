"""Choose `train.alpha` from a list, by training on half the labelled examples."""

from collections import Counter
from typing import Any

import numpy as np

from pet.arrays import Logits
from pet.config.params import Params
from pet.data.example import Example
from pet.ensemble.combiner import merge
from pet.errors import PetError
from pet.reporting.metrics import accuracy, truth_for
from pet.runtime.files import atomic_write, read_json, write_json
from pet.runtime.observer import Observer, Training
from pet.steps.workspace import Workspace


def alphas(params: Params) -> list[float]:
    alpha = params.train.alpha
    return list(dict.fromkeys(alpha)) if isinstance(alpha, list) else [alpha]


def chosen_alpha(workspace: Workspace, params: Params) -> float:
    first, *others = alphas(params)
    found = read_json(workspace.tuning / "alpha.json") if others else None
    return float(found["chosen"]) if found else first


def halves(gold: list[Example]) -> tuple[list[Example], list[Example]]:
    """Each label's examples go in turn to the half that trains and to the half that judges."""
    parts: tuple[list[Example], list[Example]] = [], []
    seen: Counter[str | None] = Counter()
    for row in filter(lambda row: row.own_labels, gold):
        parts[seen[row.label] % 2].append(row)
        seen[row.label] += 1
    if not parts[1]:
        raise PetError(
            "train.alpha is a list, but no label has two examples, so none can be held out to "
            "choose with. Give one number, or label more texts."
        )
    return parts


def _judged(table: Logits, rows: list[Example]) -> dict[str, float]:
    truth = truth_for(table, rows)
    right = table.probabilities[np.arange(len(rows)), [table.labels.index(str(x)) for x in truth]]
    return {"accuracy": accuracy(table, truth), "loss": float(-np.log(right.clip(1e-12)).mean())}


def _trials(
    workspace: Workspace, params: Params, observer: Observer
) -> tuple[dict[float, dict[str, float]], list[Training]]:
    # Imported here so that one alpha does not wait for torch.
    from pet.members.cloze import makers
    from pet.runtime.executor import executor_for

    training, held_out = halves(workspace.examples("gold"))
    sets = {"gold": training, "pool": workspace.pool(), "held-out": held_out}
    tables: dict[float, list[Logits]] = {alpha: [] for alpha in alphas(params)}
    weights, records = [], []
    patterns, executor = workspace.chosen(), executor_for(params)
    for maker in makers(patterns, sets, params, observer, workspace.continued, executor=executor):
        weights.append(maker.weight)
        for alpha, found in tables.items():  # With one seed, so that only alpha differs.
            plan = maker.plan(0, 0, {}, alpha, ["held-out"], f"trial of alpha {alpha}")
            learnt = plan.learn() if plan else None
            found.append(maker.learner.scores("held-out", learnt))
            records += [learnt.record] if learnt else []
    merged = {alpha: merge(each, weights, params.merge.reduction) for alpha, each in tables.items()}
    return {alpha: _judged(table, held_out) for alpha, table in merged.items()}, records


def tune(workspace: Workspace, params: Params, observer: Observer) -> None:
    """The most accurate ensemble wins, and of those the one with the least loss."""
    found: dict[str, Any] | None = None
    records: list[Training] = []
    if len(alphas(params)) > 1 and workspace.chosen():
        trials, records = _trials(workspace, params, observer)
        best = max(trials, key=lambda alpha: (trials[alpha]["accuracy"], -trials[alpha]["loss"]))
        found = {"chosen": best, "trials": {str(alpha): each for alpha, each in trials.items()}}
        scores = ", ".join(f"{alpha}: {each['accuracy']:.1%}" for alpha, each in trials.items())
        observer.note(f"Chose alpha {best} on held-out labelled examples ({scores}).")
    with atomic_write(workspace.tuning) as folder:
        write_json(folder / "alpha.json", found)
        workspace.write_trainings(folder, records)
