"""`pet compare` tests whether two runs really differ."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from pet.data.writing import json_line
from pet.errors import PetError
from pet.reporting.comparing import conclusion, differences, is_estimated, paired, score, student
from pet.runtime.observer import Result
from pet.steps.report import load_result
from pet.steps.workspace import Workspace

from ..options import AsJson
from ..project.layout import WORKSPACE
from ..project.runs import find_run
from ..terminal import Terminal, print_lines, print_table

_RUN = "A DVC experiment, git revision, MLflow run id, folder of `pet fit`, or . for this project."


def _classifier_of(name: str, scratch: Path) -> Path:
    """Return the folder of a run's classifier. That of a revision is fetched into `scratch`."""
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException
    from dvc.scm import SCMError

    folder = Path("." if name == "workspace" else name)
    if (folder / WORKSPACE.report).is_file():
        if current := load_result(Workspace(folder)).classifier:
            return current
        raise PetError(f"A later run has replaced the classifier of {name}.")
    if folder.is_dir():
        return folder / WORKSPACE.classifier.name
    try:
        DVCFileSystem(rev=name).get(WORKSPACE.classifier.as_posix(), str(scratch), recursive=True)
    except (DvcException, SCMError, OSError):
        raise PetError(f"The classifier of {name} is not in a folder or in DVC's cache.") from None
    return scratch / WORKSPACE.classifier.name


def _paired_anew(names: list[str], runs: list[Result]) -> dict[str, Any] | None:
    """Let one run's classifier answer the other's test rows: B's rows, or failing that A's."""
    for owner, other in ((1, 0), (0, 1)):
        if not (examples := runs[owner].answers.get("examples")):
            continue
        from pet.steps.evaluate import answer_anew  # This is slow to import.

        try:
            with tempfile.TemporaryDirectory() as scratch:
                classifier = _classifier_of(names[other], Path(scratch))
                rows = answer_anew(classifier, examples, runs[other].answers.get("labeled", []))
        except PetError as error:
            Terminal().note(f"{'AB'[other]} cannot answer {'AB'[owner]}'s test texts. {error}")
            continue
        answers = {owner: runs[owner].answers["rows"], other: rows}
        if test := paired(answers[0], answers[1]):
            return test | {"test_rows_of": "AB"[owner]}
    return None


def _shown(run: Result, metric: str) -> str:
    if (value := score(run, metric)) is None:
        return "not measured"
    return f"{value:.1%} (estimated)" if is_estimated(run) else f"{value:.1%}"


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=_RUN)],
    second: Annotated[str, typer.Argument(metavar="B", help="Likewise.")] = ".",
    as_json: AsJson = False,
) -> None:
    """Show how two runs differ, and test whether one is really more accurate."""
    runs = run_a, run_b = [find_run(first), find_run(second)]
    changed = differences(run_a.params, run_b.params)
    sources = differences(run_a.provenance, run_b.provenance)
    students = differences(*({"student": student(run)} for run in runs))
    scores = {x: [run.metrics[x] for run in runs] for x in ("accuracy", "macro_f1")}
    test = paired(*(run.answers.get("rows", []) for run in runs))
    test = test or _paired_anew([first, second], runs)
    if as_json:
        found = {"params": changed, "provenance": sources, **students, **scores, "paired": test}
        print(json_line(found | {"estimate": [run.metrics.get("estimate") for run in runs]}))
        return
    rows = [[key, *map(str, pair)] for key, pair in (changed | students).items()]
    rows += [[key, *(str(each)[:12] for each in pair)] for key, pair in sources.items()]
    rows += [[metric, *(_shown(run, metric) for run in runs)] for metric in scores]
    print_table([["", f"A: {first}", f"B: {second}"], *rows])
    if not changed:
        print("The settings are the same.")
    if test and (owner := test.get("test_rows_of")):
        print(f"The runs share no test text, so both classifiers were scored on those of {owner}.")
    print_lines(*conclusion(test))
