"""How often the estimate's intervals hold the truth, and how long it takes.

    python -m benchmarks.estimate coverage STORE/*.npz [--design random:40] [--draws 20]
    python -m benchmarks.estimate seconds

The files are those that `benchmarks.offline` stores. The truth is the score, on all the other rows,
of a teacher that learnt every example and the whole pool.
"""

from collections import Counter
from pathlib import Path
from time import perf_counter

import numpy as np
import typer
from sklearn.metrics import f1_score

from pet.arrays import Ints, rows_to_fit
from pet.config.params import Params
from pet.ensemble.ipet import generation_sizes
from pet.estimation.closed_form import Inputs, LinearRecipe, blank_splits, rows_of
from pet.estimation.cross_validation import cross_validate
from pet.estimation.posterior import Interval, estimate
from pet.reporting.verdict import judge

from .designs import trial

app = typer.Typer()
PARAMS = Params.from_preset("quick")


def _judged(interval: Interval | None, truth: float) -> list[float]:
    """Return whether it holds the truth, its width, and by how much its middle is too high."""
    if interval is None:
        return [np.nan] * 3
    value, low, high = interval
    return [low <= truth <= high, high - low, value - truth]


def _draw(inputs: Inputs, truth: Ints, design: str, seed: int) -> tuple[list[float], str]:
    labeled, pool, splits, truth = trial(inputs, truth, design, seed)
    seen = slice(rows_to_fit(labels := len(splits.space.labels)))
    answers = LinearRecipe(pool, labels, PARAMS).fit(labeled, splits).logits(pool).argmax(axis=1)
    validation = cross_validate(labeled, rows_of(pool, seen), splits, PARAMS)
    found = estimate(validation, splits, np.eye(labels, dtype=bool)[answers[seen]])
    accuracy, shares = np.mean(answers == truth), np.bincount(truth, minlength=labels) / len(truth)
    row = _judged(found.accuracy, accuracy)
    row += _judged(found.macro_f1, f1_score(truth, answers, average="macro"))
    row += np.mean([*map(_judged, found.shares, shares)], axis=0)[:2].tolist()
    return [*row, accuracy, shares.max()], judge(found, len(splits.labeled))["grade"]


@app.command()
def coverage(files: list[Path], design: str = "random:40", draws: int = 20) -> None:
    """Print the coverage, mean width and bias in percent, for each set and each verdict."""
    results = {}
    for path in files:
        truth = (inputs := dict(np.load(path))).pop("truth")
        results[path.stem] = [_draw(inputs, truth, design, seed) for seed in range(draws)]
    everything = [each for own in results.values() for each in own]
    results["all"] = everything
    for grade in Counter(grade for _, grade in everything):
        results[f"verdict {grade}"] = [each for each in everything if each[1] == grade]
    columns = ["draws", "accuracy held", "width", "bias", "macro-F1 held", "width", "bias"]
    columns += ["shares held", "width", "true accuracy", "majority"]
    print(f"| {design} | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
    for name, own in results.items():
        means = 100 * np.mean([row for row, _ in own], axis=0)
        print(f"| {name} | {len(own)} | {' | '.join(f'{value:.1f}' for value in means)} |")


@app.command()
def seconds() -> None:
    """Time the estimate on random features of the default members' sizes."""
    rng = np.random.default_rng(0)
    print("| Labelled rows | Labels | Seconds |\n|---|---|---|")
    for count, labels in ((10, 2), (40, 5), (200, 5), (1000, 5), (5000, 5), (1200, 150)):
        pool = rows_to_fit(labels)
        targets = np.eye(labels)[rng.integers(labels, size=count + pool)]
        inputs = {}
        for number, width in enumerate((384, 768, 768, 500, 768)):
            signal = targets @ rng.normal(size=(labels, width + labels))
            inputs[str(number)] = (0.15 * signal + rng.normal(size=signal.shape)).astype(np.float32)
        splits, start = blank_splits(targets[:count], pool), perf_counter()
        parts = rows_of(inputs, slice(count)), rows_of(inputs, slice(count, None))
        sizes = generation_sizes(count, PARAMS.ipet)
        estimate(cross_validate(*parts, splits, PARAMS, sizes, probe="0"), splits)
        print(f"| {count} | {labels} | {perf_counter() - start:.1f} |", flush=True)


if __name__ == "__main__":
    app()
