"""Our classifier and its peers on the same draws of public sets.

    python -m benchmarks.accuracy DATA [--case sst2] [--method setfit] [--draws 3]

DATA holds a folder for each set, with train.jsonl and test.jsonl. A result is kept as soon as it
is known, and is never measured again: to repeat one, delete its line. With `--draws 0`, this only
prints the tables.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Annotated, Any
from unittest.mock import patch

import typer

from pet.config.params import Params

from . import ours, peers, release
from .cases import CASES, REAL, SIX, Draw, draw
from .scoring import keep, kept, scores, tables

RESULTS = Path(__file__).with_name("results.jsonl")
TIMED = "ag_news_32"
"""Here training is timed, with nothing cached. Elsewhere, draws share their passes."""
_LINEAR: dict[str, Any] = {"patterns": "none"}
ABLATIONS: dict[str, dict[str, Any]] = {
    "whole": {},
    "linear": _LINEAR,
    "linear, no instruction": _LINEAR | {"instruction.model": "none"},
    "linear, no words": _LINEAR | {"embedding.words": 0},
    "linear, wmean": _LINEAR | {"merge.reduction": "wmean"},
    "linear, no shares": _LINEAR | {"merge.debias": False},
    "linear, no fallback": _LINEAR | {"merge.fallback": False},
    "linear, drawn": _LINEAR | {"ipet.selection": "drawn"},
    "linear, no iPET": _LINEAR | {"ipet.generations": 0},
}
"""Each is scored on the pool, without a student, so that no test row decides what is kept."""
PLAN = {
    "quick": [name for name in CASES if name != TIMED],
    "fast": [TIMED],
    "setfit": [*SIX, TIMED],
    "no question": list(REAL),
    "best": ["ade", "complaints"],
    "classic": ["ag_news_0", "ag_news_10"],
    "release": list(REAL),
    "probe": [*REAL, *SIX, "go_emotions"],
    "supervised": list(SIX),
    "suggested": list(SIX),
    "random": list(SIX),
} | {name: [*SIX, "ag_news_10"] for name in ABLATIONS}


def _params(preset: str = "quick", changes: dict[str, Any] | None = None) -> Params:
    return Params.from_preset(preset, {"split.monitor": 0} | (changes or {}))


@contextmanager
def _empty_cache() -> Iterator[None]:
    with TemporaryDirectory() as folder, patch.dict(os.environ, PET_CACHE_DIR=folder):
        yield


def _measure(name: str, method: str, rows: Draw, number: int, other: Path | None) -> dict[str, Any]:
    case, start = CASES[name], perf_counter()
    if other and method == "release":
        job = {"texts": rows.gold, "unlabeled": ours.texts(rows.pool), "test": rows.test}
        return release.scores(other, job | {"classes": rows.labels})
    if method in ABLATIONS:
        return scores(
            ours.teacher(case, rows, _params("quick", ABLATIONS[method])), rows.pool, rows
        )
    if method == "supervised":
        return scores(ours.supervised(case, rows, _params()), rows.test, rows)
    if method in ("setfit", "probe"):
        predict = getattr(peers, method)(rows, number)
    elif method in ("suggested", "random"):
        params = _params("fast")
        more = ours.with_more_labels(case, rows, params if method == "suggested" else None, number)
        predict = ours.classifier(case, more, params)
    elif method == "no question":
        predict = ours.classifier(replace(case, question=None), rows, _params())
    else:
        predict = ours.classifier(case, rows, _params(method))
    timed = {"seconds": perf_counter() - start} if name == TIMED else {}
    return scores(predict(rows.test), rows.test, rows) | timed


def main(
    data: Path,
    case: Annotated[list[str] | None, typer.Option(help="By default, all.")] = None,
    method: Annotated[list[str] | None, typer.Option(help="By default, all.")] = None,
    draws: int = 3,
    held_out: Annotated[bool, typer.Option(help="Test on training rows, to develop.")] = False,
    results: Path = RESULTS,
    other: Annotated[
        Path | None, typer.Option("--release", help="A Python that has an earlier release.")
    ] = None,
) -> None:
    if unknown := sorted({*(case or [])} - CASES.keys() | {*(method or [])} - PLAN.keys()):
        raise typer.BadParameter(f"{unknown} is none of {[*CASES, *PLAN]}")
    ways = [way for way in method or PLAN if other or way != "release"]
    for name in case or CASES:
        for number in range(draws):
            rows = draw(CASES[name], data, number, held_out)
            for way in ways:
                key = {"case": name, "method": way, "draw": number, "held_out": held_out}
                done = any(key.items() <= result.items() for result in kept(results))
                if not done and (name in PLAN[way] or (case and method)):
                    with _empty_cache() if name == TIMED else nullcontext():
                        keep(results, key | _measure(name, way, rows, number, other))
    print(tables([each for each in kept(results) if each["held_out"] == held_out], ABLATIONS))


if __name__ == "__main__":
    typer.run(main)
