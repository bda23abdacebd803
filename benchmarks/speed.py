"""Every speed ratio from one run: against the original recipe, an earlier release, and SetFit.

    python -m benchmarks.speed DATA [--release PYTHON] [--part cloze|runs|predictions|memory]...

DATA is as for benchmarks.accuracy, and needs ag_news and yelp_full. SetFit needs the optional extra
`benchmarks`.
"""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import torch
import typer

from pet.config.choices import Precision
from pet.errors import PetError
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import ENGLISH_CLOZE
from pet.models.device import Runtime
from pet.runtime.files import read_json, write_json

from . import ours, peers, predict, wide
from .cases import CASES, Case, Draw, Row, draw
from .cloze import Workload, compare, seconds
from .commands import Cost, forget, options, project, timed

_NEWS = replace(CASES["ag_news_32"], pool=500)
_LONG = Case("yelp_full", total=40, pool=500, test=150, random=True)
_SETFIT_ROWS, _SIZES = 300, ("base", "small", "tiny")
_POOLS = 2000, 20_000, 40_000


def _precisions() -> list[Precision]:
    found: list[Precision] = ["fp32"]
    try:
        found.append(Runtime.choose("int8").precision)
    except PetError:
        print("This machine has no int8 path.")
    found += ["bf16"] * (Runtime.choose().half == torch.bfloat16)
    return found


def _cloze(data: Path) -> None:
    rows = draw(_NEWS, data, 0, held_out=True)
    dataset = ours.dataset(_NEWS, replace(rows, gold=rows.pool, pool=[]))
    checkpoint, pattern = (
        Checkpoint(ENGLISH_CLOZE, "model"),
        dataset.task.resolve(rows.labels, "auto"),
    )
    load = Workload(checkpoint.masked_lm, checkpoint.tokenizer, pattern[0], dataset.labeled)
    compare(load, _precisions(), checkpoint.config.num_hidden_layers)


def _write_rows(path: Path, rows: list[Row]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def _write_task(name: str, rows: Draw) -> str:
    """Write a task with no patterns and no question, which every release can read."""
    sets = {"labeled": rows.gold, "unlabeled": ours.texts(rows.pool), "test": rows.test}
    files = {role: _write_rows(Path(f"data/{name}/{role}.jsonl"), x) for role, x in sets.items()}
    write_json(task := Path(f"tasks/{name}.yaml"), {"data": {k: str(v) for k, v in files.items()}})
    return str(task)


def _fit(program: str, task: str) -> tuple[Cost, float]:
    """Return the cost and the accuracy of a first run, with no cache and no MLflow database."""
    forget()
    Path("mlflow.db").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=".") as out:
        cost = timed(program, "fit", task, f"--out={out}")
        return cost, read_json(Path(out, "metrics.json"))["accuracy"]


def _runs(data: Path, release: Path | None) -> None:
    short = replace(CASES["complaints"], test=_LONG.test)
    programs = ["pet", *([str(release.with_name("pet"))] if release else [])]
    print("\n| Run | Through | Cost | Accuracy | Earlier release | Accuracy | Ratio |")
    print("|---" * 7 + "|")
    for name, case in (("short", short), ("long", _LONG)):
        with project():
            task = _write_task(name, draw(case, data, 0, held_out=True))
            fits = [_fit(program, task) for program in programs]
            cells = " | ".join(f"{cost} | {accuracy:.1%}" for cost, accuracy in fits)
            ratio = f" {fits[0][0].seconds / fits[1][0].seconds:.2f} |" if release else ""
            print(f"| {name} | `pet fit` | {cells} |{ratio}", flush=True)
            if case is short:
                forget()
                timed("pet", "use", task)
                staged, again = timed("dvc", "repro"), timed("dvc", "repro")
                print(f"| {name} | `dvc repro` | {staged}; unchanged, {again.seconds:.1f} s |")


def _memory(data: Path) -> None:
    """Run the tiny model on pools of made-up texts, which need nothing from `data`."""
    before: tuple[int, float] | None = None
    print("\n| Pool | Cost | Growth, kB a text |\n|---|---|---|")
    for size in _POOLS:
        cost = wide.measure(wide.FEATURES["one mask"], size, ["cli"])["cli"]
        growth = (cost.memory_mib - before[1]) * 2**20 / (size - before[0]) if before else None
        print(f"| {size:,} | {cost} | {'' if growth is None else round(growth / 1000, 1)} |")
        before = size, cost.memory_mib


def _predictions(data: Path) -> None:
    rows = draw(_NEWS, data, 0, held_out=True)
    texts = ours.texts(rows.test)
    one_each = replace(rows, gold=list({row["label"]: row for row in rows.gold}.values()))
    setfit = peers.setfit(one_each, 0)
    alone = median(seconds(partial(setfit, [row])) for row in texts[:50])
    peer = _SETFIT_ROWS / seconds(partial(setfit, texts[:_SETFIT_ROWS]))
    print(f"\nSetFit labels {peer:.1f} texts a second, and one in {1000 * alone:.0f} ms.\n")
    with project():
        task = _write_task("news", replace(rows, test=rows.test[:10]))
        for size in _SIZES:
            timed(
                "pet",
                "fit",
                task,
                "--preset=fast",
                *options({"distill.size": size}),
                f"--out={size}",
            )
        folders = [Path(size, "classifier") for size in _SIZES]
        predict.main(_write_rows(Path("texts.jsonl"), texts), folders, peer=peer)


def main(
    data: Path,
    release: Annotated[Path | None, typer.Option(help="A Python with an earlier release.")] = None,
    part: Annotated[list[str] | None, typer.Option(help="By default, all.")] = None,
) -> None:
    data, release = data.absolute(), release and release.absolute()
    parts: dict[str, Callable[[Path], None]]
    parts = {"cloze": _cloze, "runs": partial(_runs, release=release), "predictions": _predictions}
    parts["memory"] = _memory
    print(f"{torch.cpu.get_capabilities().get('cpu_name')}, {Runtime.choose()}")
    for name in part or parts:
        parts[name](data)


if __name__ == "__main__":
    typer.run(main)
