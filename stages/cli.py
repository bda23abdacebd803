"""The `pet` command. Each command imports torch or MLflow only if it needs them."""

import os
import sys

import typer

from pet.values.errors import PetError

from .distill import distill
from .evaluate import evaluate
from .fit import fit
from .ipet import ipet
from .merge import merge
from .predict import predict
from .prepare import prepare
from .report import report
from .schedule import schedule
from .summary import summary
from .terminal import printable
from .train import train
from .ui import ui
from .use import use

app = typer.Typer(
    help="Few-shot text classification with PET and iPET.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (fit, predict, use, summary, ui):
    app.command()(command)
for stage in (prepare, schedule, train, ipet, merge, distill, evaluate, report):
    app.command(rich_help_panel="Stages, which `dvc repro` runs")(stage)


def main() -> None:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    try:
        app(prog_name="pet")
    except (PetError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
