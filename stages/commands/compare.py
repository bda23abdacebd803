from typing import Annotated

import typer

from pet.data.writing import json_line
from pet.reporting.comparing import conclusion, differences, paired

from ..project.runs import find_run
from ..terminal import show

_RUN = "A DVC experiment, git revision, MLflow run id, folder of `pet fit`, or . for this project."


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=_RUN)],
    second: Annotated[str, typer.Argument(metavar="B", help="Likewise.")] = ".",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how two runs differ, and test whether one is really more accurate."""
    ours, theirs = find_run(first), find_run(second)
    changed = differences(ours.params, theirs.params)
    sources = differences(ours.provenance, theirs.provenance)
    scores = {x: [ours.metrics[x], theirs.metrics[x]] for x in ("accuracy", "macro_f1")}
    test = paired(ours, theirs)
    if as_json:
        print(json_line({"params": changed, "provenance": sources, **scores, "paired": test}))
        return
    rows = [[key, *map(str, pair)] for key, pair in changed.items()]
    rows += [[key, *(str(each)[:12] for each in pair)] for key, pair in sources.items()]
    for key, pair in scores.items():
        rows.append([key, *("not measured" if each is None else f"{each:.1%}" for each in pair)])
    show([["", f"A: {first}", f"B: {second}"], *rows])
    print(*["The settings are the same."] * (not changed), *conclusion(test), sep="\n")
