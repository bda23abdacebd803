"""The files of a new project."""

import sys
from json import dumps
from pathlib import Path

from pet.config.params import Params
from pet.config.params_file import params_text
from pet.config.task import Task
from pet.data.detection import general_patterns

from .dvc_yaml import pipeline
from .layout import DVC_YAML, LAUNCHER, PARAMS, task_file

_LAUNCHER_TEXT = """\
#!/bin/sh
# Runs a stage for DVC: in the Python that `pet init` ran in, activated or not, or else with the
# `pet` on PATH. To move to another environment, edit or delete .pet-python.
python=$(cat "${DVC_ROOT:-.}/.pet-python" 2>/dev/null)
[ -x "$python" ] && exec "$python" -P -m pet.stages "$@"
exec pet "$@"
"""


def _quoted(value: object) -> str:
    """Write a value as YAML, in which no label or column name can be anything but a string."""
    text = dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _task_text(task: Task, labels: list[str]) -> str:
    data = task.data
    lines = ["# Try a change with `pet check`, then run it with `dvc repro`.", "data:"]
    for role, meaning in (
        ("labeled", "rows with an empty label join the unlabelled pool"),
        ("unlabeled", "more texts for the pool"),
        ("test", "labelled rows that only measure the result"),
    ):
        path = getattr(data, role)
        example = f"{data.paths[0].parent.as_posix()}/{role}.csv"
        entry = f"{role}: {_quoted(path.as_posix())}" if path else f"# {role}: {example}"
        lines.append(f"  {entry}  # {meaning}")
    lines.append(f"  label_column: {_quoted(data.label_column)}")
    lines.append(f"  text_columns: {_quoted(data.text_columns)}")
    for key, meaning in (
        ("multi_label", "whether a text may have several labels, or none"),
        ("missing", "these stand for no label"),
        ("columns", "the files have no header"),
        ("encoding", "of the text files"),
        ("sheet", "of the workbooks"),
    ):
        if (value := getattr(data, key)) not in (None, []):
            lines.append(f"  {key}: {_quoted(value)}  # {meaning}")
    asked = (
        f"question: {_quoted(task.question)}"
        if task.question
        else "# question: What is this text about?"
    )
    lines += [
        "  # sampling: random  # or chosen, if you picked which rows to label",
        "",
        "# One sentence that says what the labels answer makes the classifier more accurate.",
        asked,
        "",
        "labels:",
        *(f"  - {_quoted(label)}" for label in labels),
        "",
        "# The words that stand for each label in the blank. Common single words work best and",
        "# run fastest; a label may have several. For codes, such as 1, words are searched for.",
        "verbalizer:",
        *(
            f"  {_quoted(label)}: {_quoted(words)}"
            for label, words in task.meanings(labels).items()
        ),
        "",
        "# Without patterns, a run chooses among general ones. In your own, {mask} is the blank",
        "# and other names in braces are columns, as in:",
        "# patterns:",
        *(
            f"#   {name}: {_quoted(x)}"
            for name, x in general_patterns(data.text_columns or []).items()
        ),
    ]
    return "\n".join(lines) + "\n"


def project_files(name: str, task: Task, labels: list[str]) -> dict[Path, str]:
    """Return the text of each file of a new project, by its path."""
    return {
        task_file(name): _task_text(task, labels),
        PARAMS: params_text(Params.from_preset("quick", {"task": name})),
        DVC_YAML: pipeline(),
        LAUNCHER: _LAUNCHER_TEXT,
        Path(".pet-python"): sys.executable + "\n",
        Path(".dvcignore"): ".partial-*\n",
        Path(".dvc/config"): "[core]\n    analytics = false\n    check_update = false\n",
        Path(".dvc/.gitignore"): "/config.local\n/tmp\n/cache\n",
    }
