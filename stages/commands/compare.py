"""`pet compare` tests whether two runs really differ."""

from typing import Annotated

import typer

from pet.data.writing import json_line
from pet.reporting.comparing import conclusion, differences, paired

from ..options import AsJson
from ..project.runs import find_run
from ..terminal import print_lines, print_table

_RUN = "A DVC experiment, git revision, MLflow run id, folder of `pet fit`, or . for this project."


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=_RUN)],
    second: Annotated[str, typer.Argument(metavar="B", help="Likewise.")] = ".",
    as_json: AsJson = False,
) -> None:
    """Show how two runs differ, and test whether one is really more accurate."""
    run_a, run_b = find_run(first), find_run(second)
    changed = differences(run_a.params, run_b.params)
    sources = differences(run_a.provenance, run_b.provenance)
    scores = {x: [run_a.metrics[x], run_b.metrics[x]] for x in ("accuracy", "macro_f1")}
    test = paired(run_a, run_b)
    if as_json:
        print(json_line({"params": changed, "provenance": sources, **scores, "paired": test}))
        return
    rows = [[key, *map(str, pair)] for key, pair in changed.items()]
    rows += [[key, *(str(each)[:12] for each in pair)] for key, pair in sources.items()]
    for key, pair in scores.items():
        rows.append([key, *("not measured" if each is None else f"{each:.1%}" for each in pair)])
    print_table([["", f"A: {first}", f"B: {second}"], *rows])
    if not changed:
        print("The settings are the same.")
    print_lines(*conclusion(test))
