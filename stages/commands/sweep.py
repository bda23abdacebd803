"""`pet sweep` runs a grid of settings as DVC experiments."""

import json
import math
import secrets
import sys
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer

from pet.config.documents import read_yaml, validated
from pet.config.params import Params, assign
from pet.errors import PetError, listing
from pet.reporting.comparing import Point, learning_curve, score, summary
from pet.reporting.lines import printable
from pet.reporting.pages import sweep_page
from pet.runtime.files import write_json
from pet.runtime.observer import Result

from ..options import parse_overrides
from ..project.layout import PARAMS, WORKSPACE, rewrite
from ..project.runs import find_run
from ..project.versioning import git, run_dvc
from ..terminal import print_table

_MOST_RUNS = 1000


def _points(assignments: list[str], seeds: int | None) -> list[Point]:
    """Return the settings of each run, checked now and not hours into the sweep.

    The seed changes most slowly, so that every setting is tried before any is repeated.
    """
    listed = [f"{key}=[{values}]" for key, _, values in (x.partition("=") for x in assignments)]
    grid: dict[str, Any] = parse_overrides(listed)
    if len(grid) < len(listed) or (seeds and "seed" in grid):
        raise PetError("A setting is given twice. List all its values once, as in seed=0,1,2.")
    if not (grid or seeds) or not all(grid.values()):
        raise PetError("Give values to try, as in --set split.labeled=10,50 or --seeds 3.")
    first = Params.load(PARAMS).seed
    grid = ({"seed": range(first, first + seeds)} if seeds else {}) | grid
    if (count := math.prod(map(len, grid.values()))) > _MOST_RUNS:
        raise PetError(f"That grid has {count} runs, and the limit is {_MOST_RUNS}. Narrow it.")
    every = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    points = list({repr(point): point for point in every}.values())
    values = read_yaml(PARAMS)
    for point in points:
        assign(values, point)
        validated(Params, values, "The sweep")
    return points


def _untracked() -> list[str]:
    """Return the files that git does not track, which DVC must be told to copy to an experiment."""
    if git(Path(), "rev-parse", "--verify", "HEAD") is None:
        raise PetError(
            "DVC's experiments start from a git commit. Run: git add -A && git commit -m start"
        )
    wanted = ("tasks", "data", "pet", "stages", "stage.sh")
    others = git(Path(), "ls-files", "-z", "--others", "--exclude-standard", "--", *wanted) or ""
    return [path for path in others.split("\0") if path]


def _run(name: str, point: Point, copied: list[str]) -> bool:
    options = ["--temp", f"--name={name}", *(f"--copy-paths={path}" for path in copied)]
    options += [f"--set-param=++{k}={json.dumps(v, ensure_ascii=False)}" for k, v in point.items()]
    return not run_dvc(Path(), "exp", "run", *options, stdout=sys.stderr.fileno()).returncode


def sweep(
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=A,B", help="A setting's values; repeatable."),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Repeat each run with this many seeds.")
    ] = None,
) -> None:
    """Run a grid of settings as DVC experiments, and give each one's mean over the seeds."""
    points = _points(assignments or [], seeds)
    copied = _untracked()
    name = f"sweep-{secrets.token_hex(3)}"
    failed = []
    runs: dict[str, tuple[Point, Result]] = {}
    for number, point in enumerate(points, 1):
        experiment = f"{name}-{number}"
        settings = " ".join(f"{key}={value}" for key, value in point.items())
        print(printable(f"Run {number} of {len(points)}: {settings}"), file=sys.stderr, flush=True)
        if _run(experiment, point, copied):
            runs[experiment] = point, find_run(experiment)
        else:
            failed.append(settings)
    if runs:
        table, curve = summary([*runs.values()]), learning_curve([*runs.values()])
        path = WORKSPACE.outputs / "sweeps" / f"{name}.html"
        rows = [
            {"experiment": key, **point, **{x: score(result, x) for x in ("accuracy", "macro_f1")}}
            for key, (point, result) in runs.items()
        ]
        write_json(path.with_suffix(".json"), rows)
        listed = [[*rows[0]], *([*map(str, row.values())] for row in rows)]
        rewrite(path, sweep_page(name, table, curve, listed))
        print_table(table)
        contents = "each run and the learning curve" if curve else "each run"
        print(f"Mean ± sd in percent. {path} has {contents}.")
    if failed:
        raise PetError(f"{len(failed)} run(s) failed, as shown above: {listing(failed)}.")
