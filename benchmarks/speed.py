"""Every speed ratio from one run: against the original recipe, `pet fit`, and SetFit.

    python -m benchmarks.speed tasks/ag_news.yaml

The task's first pattern is used, and its words must be single tokens. SetFit needs the optional
extra `benchmarks`.
"""

import shutil
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Annotated

import torch
import typer

from pet import Classifier
from pet.config.choices import Precision
from pet.config.params import Params
from pet.config.task import Task
from pet.data.dataset import load_dataset
from pet.errors import PetError
from pet.example import Example
from pet.models.checkpoint import Checkpoint
from pet.models.device import Runtime
from pet.runtime.files import read_json
from pet.runtime.observer import Observer

from . import peers
from .cases import Draw, Row
from .cloze import Workload, compare, seconds
from .commands import forget, options, project, timed

_RUN = {"split.labeled": 10}
_SHALLOW = 1
_PREDICTED = 400


def _precisions() -> list[Precision]:
    """fp32 is also the line of a processor without bf16."""
    found: list[Precision] = ["fp32", Runtime.choose().precision]
    try:
        found.append(Runtime.choose("int8").precision)
    except PetError:
        print("This machine has no int8 path.")
    return list(dict.fromkeys(found))


def _rates(predict: Callable[[list[Row]], object], rows: list[Row]) -> tuple[float, float]:
    """Texts a second, and the median milliseconds of one text alone."""
    predict(rows[:32])
    alone = median(seconds(partial(predict, [row])) for row in rows[:50])
    return len(rows) / seconds(partial(predict, rows)), 1000 * alone


def _predictions(folders: dict[str, Path], examples: list[Example], labels: list[str]) -> None:
    rows: list[Row] = [dict(row.fields) for row in examples]
    print("\n| Predictions | Texts/s | Ratio | One text, ms | Accuracy |\n" + "|---" * 5 + "|")
    peer = None
    if find_spec("setfit"):
        gold = {row.label: row.fields | {"label": row.label} for row in examples}
        peer, alone = _rates(peers.setfit(Draw(labels, [*gold.values()], [], []), 0), rows)
        print(f"| SetFit | {peer:.1f} | | {alone:.1f} | |")
    for name, folder in folders.items():
        for precision in dict.fromkeys(("fp32", Runtime.choose().precision)):
            classifier = Classifier.load(folder, precision)
            rate, alone = _rates(classifier.predict, rows)
            right = [
                a == row.label for a, row in zip(classifier.predict(rows), examples, strict=True)
            ]
            ratio = f"{rate / peer:.1f}x" if peer else "no SetFit"
            print(
                f"| {name}, {precision} | {rate:.1f} | {ratio} | {alone:.1f} "
                f"| {sum(right) / len(right):.1%} |",
                flush=True,
            )


def _pipeline(task_file: Path, examples: list[Example], labels: list[str]) -> None:
    source, paths = task_file.absolute(), Task.load(task_file).data.paths
    files = {path: path.absolute() for path in paths}
    with project():
        for path, original in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, path)
        task = shutil.copy(source, "tasks")
        timed("pet", "use", task, "--preset=quick", *options(_RUN))
        fit = timed("pet", "fit", task, "--out=default", *options(_RUN))
        shallow = _RUN | {"distill.depth": _SHALLOW}
        timed("pet", "fit", task, "--out=shallow", *options(shallow))
        forget()
        staged, again = timed("dvc", "repro"), timed("dvc", "repro")
        accuracy = read_json(Path("metrics.json"))["accuracy"]
        print(f"\n`pet fit`: {fit}. Accuracy {accuracy:.1%}.")
        print(f"`dvc repro`: {staged}, which is {staged.seconds / fit.seconds - 1:.0%} more time.")
        print(f"`dvc repro` with nothing changed: {again.seconds:.1f} s.", flush=True)
        folders = {"Default": "default", f"`distill.depth: {_SHALLOW}`": "shallow"}
        _predictions({k: Path(v, "classifier") for k, v in folders.items()}, examples, labels)


def main(
    task_file: Path,
    texts: Annotated[int, typer.Option(help="How many to score.")] = 1000,
    cloze: Annotated[bool, typer.Option(help="Time scoring and training steps.")] = True,
    pipeline: Annotated[bool, typer.Option(help="Time whole runs and predictions.")] = True,
    classifier: Annotated[
        list[Path] | None, typer.Option(help="Time this one's predictions, in place of whole runs.")
    ] = None,
) -> None:
    data = load_dataset(Task.load(task_file), Observer())
    checkpoint = Checkpoint(Params.from_preset("quick").model, "model")
    print(
        f"{checkpoint.name} on {torch.cpu.get_capabilities().get('cpu_name')}, {Runtime.choose()}"
    )
    if cloze:
        pattern = data.task.resolve(data.labels, "auto")[0]
        load = Workload(checkpoint.masked_lm, checkpoint.tokenizer, pattern, data.labeled[:texts])
        compare(load, _precisions(), checkpoint.config.num_hidden_layers)
    examples = (data.test or data.labeled)[:_PREDICTED]
    if classifier:
        _predictions({str(folder): folder for folder in classifier}, examples, data.labels)
    elif pipeline:
        _pipeline(task_file, examples, data.labels)


if __name__ == "__main__":
    typer.run(main)
