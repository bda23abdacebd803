"""Each command that the docs show runs with only its required arguments, in one tiny project.

test_docs.py runs the tutorial's and the README's commands as they are written.
"""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import typer
from dvc.cli import main as dvc
from pet.stages.cli import application
from pet.stages.commands import ui
from support.toy import ROOT, toy_rows, toy_settings, write_rows

from pet.config.documents import read_yaml

app = application()
COMMANDS = typer.main.get_command(app).commands
STAGES = {name for name, command in COMMANDS.items() if "Stages" in str(command.rich_help_panel)}
CODE = [
    line
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    for block, span in re.findall(r"```bash\n(.*?)```|```.*?```|`([^`]+)`", page.read_text(), re.S)
    for line in [*block.splitlines(), " ".join(span.split())]
]
SHOWN = [found for line in CODE for found in re.findall(r"(?:^|[|&] )pet (\w[\w-]*)([^#&]*)", line)]
TASK = "tasks/rows.yaml"
REQUIRED = {
    "check": [TASK],
    "compare": ["."],
    "export": ["outputs/classifier"],
    "fit": [TASK, "--out=fitted"],
    "init": ["another", "--data=data/rows/labeled.jsonl"],
    "predict": ["outputs/classifier"],
    "register": ["rows"],
    "review": ["sheet.csv"],
    "use": ["rows"],
}
OUTCOMES = {
    "cache": "PET_CACHE_GB",
    "check": "fruit",
    "compare": "The settings are the same.",
    "export": "the same label for 100.0%",
    "fit": "fitted/classifier",
    "init": "cd another",
    "label": "Label at http://127.0.0.1:",
    "predict": '"probabilities"',
    "register": "MLFLOW_DISABLE_TELEMETRY=true mlflow models serve -m models:/rows/1 ",
    "review": "Added 1 label",
    "suggest": "pet review suggestions.xlsx",
    "summary": "Next:",
    "sweep": "Give values to try",
    "ui": "MLflow is at http://127.0.0.1:5050/",
    "use": "rows",
}


def run(*arguments):
    assert not app(list(arguments), prog_name="pet", standalone_mode=False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_model, empty_store):
    """A project made by `pet init`, in which each stage of dvc.yaml has run, in this process."""
    root = tmp_path_factory.mktemp("documented")
    rows = toy_rows(90)
    write_rows(root / "rows.jsonl", rows[:15] + [{"text": row["text"]} for row in rows[15:60]])
    write_rows(root / "test.jsonl", rows[60:])
    settings = toy_settings(tiny_model) | {"task": "rows", "train.steps": 1, "distill.steps": 1}
    with pytest.MonkeyPatch.context() as patch:
        for name in [*os.environ]:
            if name.startswith(("PET_", "DVC_", "MLFLOW_TRACKING", "MLFLOW_EXPERIMENT")):
                patch.delenv(name)
        patch.chdir(root)
        run("init", "project", "--data=rows.jsonl", "--test=test.jsonl")
        patch.chdir("project")
        shutil.copy(empty_store, ".")
        run("use", "rows", *(f"--set={key}={value}" for key, value in settings.items()))
        ran = set()
        for stage in read_yaml(Path("dvc.yaml"))["stages"].values():
            for key in stage.get("foreach", [""]):
                arguments = stage.get("do", stage)["cmd"].replace("${key}", str(key)).split()[2:]
                run(*arguments)
                ran.add(arguments[0])
    assert ran == STAGES
    return root / "project"


def test_the_docs_and_the_command_line_agree():
    assert {name for name, _ in SHOWN} - STAGES == COMMANDS.keys() - STAGES
    for name, rest in SHOWN:
        options = {x for each in COMMANDS[name].params for x in each.opts + each.secondary_opts}
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", rest)) <= options | {"--help"}, name


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - STAGES))
def test_a_command_runs_with_only_its_required_arguments(name, finished, pet, toy, monkeypatch):
    arguments = REQUIRED.get(name, [])
    assert len(arguments) == sum(each.required for each in COMMANDS[name].params)
    monkeypatch.chdir(shutil.copytree(finished, toy / "project"))
    if name == "fit":  # It starts from the preset, which is made the project's tiny one.
        tiny = read_yaml(Path("params.yaml"))
        monkeypatch.setattr("pet.config.params.preset_values", lambda _: tiny)
    if name == "review":
        pet("suggest", "-o", "sheet.csv")
        with open("sheet.csv", encoding="utf-8-sig") as sheet:
            row = next(x for x in csv.DictReader(sheet) if not x["current_label"])
        with open("sheet.csv", "w", newline="") as sheet:
            csv.writer(sheet).writerows([row, (row | {"label": "fruit"}).values()])
    if name == "label":  # test_label_page.py starts the real server.
        monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    if name == "ui":  # The default port may be taken. test_stages.py starts the real server.
        for part in ("socket", "application", "serve"):
            monkeypatch.setattr(ui, part, MagicMock())
    # A sweep needs one of two options, and says so. test_dvc.py runs one.
    status = 2 if name == "sweep" else 0
    with open("data/rows/test.jsonl") as texts:
        monkeypatch.setattr(sys, "stdin", texts)
        printed = pet(name, *arguments, status=status)
    assert OUTCOMES[name] in printed.out + printed.err


@pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")
def test_the_dvc_commands_work_on_a_project(finished, tmp_path, monkeypatch):
    def git(*arguments):
        subprocess.run(["git", *arguments], check=True, capture_output=True)

    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "project"))
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    git("config", "user.name", "Ann")
    git("config", "user.email", "ann@example.com")
    git("init", "--bare", "../origin")
    git("remote", "add", "origin", str(tmp_path / "origin"))
    ran = {"repro", "exp run"}  # These train, in test_docs.py and test_dvc.py.

    def call(command, *arguments):
        assert dvc([*command.split(), *arguments]) == 0, command
        ran.add(command)

    call("remote add", "-d", "store", str(tmp_path / "store"))
    call("commit", "--force")
    git("add", "-A")
    git("commit", "-m", "A run")
    call("exp save", "--name=hot")
    for command in ("status", "push", "pull", "plots show", "plots diff", "metrics diff"):
        call(command)
    call("exp push", "origin")
    call("exp pull", "origin")
    call("exp apply", "hot")
    pattern = r"(?:^|& )dvc ((?:exp |plots |metrics |remote )?\w+)"
    assert {found for line in CODE for found in re.findall(pattern, line)} <= ran
