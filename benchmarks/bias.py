"""Macro-F1 of a task's untrained patterns on balanced and skewed pools, by how bias is removed.

    python -m benchmarks.bias tasks/ag_news.yaml

The pool is rows of the task's labelled file. A skewed pool keeps all rows of one label and a
sample of the rest; each figure is the mean over which label is the common one.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import typer

from pet.data.dataset import load_dataset
from pet.numeric.bias import balanced_means, estimate_bias
from pet.numeric.metrics import classification_report
from pet.steps.members import makers
from pet.steps.merge import Ensemble
from pet.values.logits import Floats, Ints, Logits
from pet.values.observer import Observer
from pet.values.params import Merge, Params
from pet.values.task import Task


def main(task_file: Path, rows: int = 2000) -> None:
    data, params = load_dataset(Task.load(task_file), Observer()), Params.from_preset("quick")
    pool, labels = data.labeled[:rows], data.labels
    held = [[row for row in data.labeled[rows:] if row.label == x][:3] for x in labels]
    truth = np.array([row.label for row in pool])
    gold = [row for group in held for row in group]
    sets = {"gold": [], "pool": pool, "monitor": gold}
    patterns = data.task.resolve(labels, params.patterns)
    members = [maker.member(0, None) for maker in makers(patterns, sets, params, Observer())]
    merged = Ensemble(members, Merge(reduction="mean", debias=False))
    logits = merged.pool.values
    [anchor] = balanced_means(merged.monitor, gold).values

    def skewed(label: str, share: float) -> Ints:
        common, rest = np.flatnonzero(truth == label), np.flatnonzero(truth != label)
        count = min(len(rest), round(len(common) * (1 - share) / share))
        return np.concatenate([common, np.random.default_rng(0).permutation(rest)[:count]])

    def f1(kept: Ints, bias: Floats | float) -> float:
        table = Logits([pool[index].id for index in kept], labels, logits[kept] - bias)
        return float(classification_report(table, truth[kept].tolist())["macro_f1"])

    pools: dict[str, list[Ints]] = {"as it is": [np.arange(len(pool))]}
    pools |= {f"{s:.0%} one label": [skewed(label, s) for label in labels] for s in (0.7, 0.9)}
    ways: dict[str, Callable[[Floats], Floats | float]] = {
        "Bias left in": lambda values: 0.0,
        "Pool mean subtracted": lambda values: values.mean(axis=0),
        "Ours, no labels": estimate_bias,
        "Ours, 3 examples a label": lambda values: estimate_bias(values, anchor),
    }
    print("| Pool |", " | ".join(ways), "|\n" + "|---" * (len(ways) + 1) + "|")
    for name, draws in pools.items():
        scores = [[f1(kept, way(logits[kept])) for way in ways.values()] for kept in draws]
        print(f"| {name} |", *(f"{100 * score:.1f} |" for score in np.mean(scores, axis=0)))


if __name__ == "__main__":
    typer.run(main)
