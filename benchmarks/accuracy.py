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
SIZES = ("tiny", "base")
ONE_PATTERN = {"choose.patterns": 1}
"""The sizes and the question are compared with a general pattern among the members."""
PLAN = {
    "quick": list(CASES),
    "fast": [TIMED],
    "setfit": [TIMED],
    "one pattern": [*REAL, *SIX, "yelp_thinned"],
    "no question": list(REAL),
    "best": ["ade", "complaints"],
    "classic": ["ag_news_0", "ag_news_10"],
    "release": list(REAL),
    "probe": [*REAL, *SIX, "go_emotions"],
    "supervised": list(SIX),
} | {size: list(REAL) for size in SIZES}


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
    if method == "supervised":
        return scores(ours.supervised(case, rows, _params()), rows.test, rows)
    if method in ("setfit", "probe"):
        predict = getattr(peers, method)(rows, number)
    elif method in SIZES:
        predict = ours.classifier(
            case, rows, _params("quick", ONE_PATTERN | {"distill.size": method})
        )
    elif method in ("one pattern", "no question"):
        asked = replace(case, question=None) if method == "no question" else case
        predict = ours.classifier(asked, rows, _params("quick", ONE_PATTERN))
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
    print(tables([each for each in kept(results) if each["held_out"] == held_out]))


if __name__ == "__main__":
    typer.run(main)
