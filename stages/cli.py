"""The `pet` command. Each command imports torch or MLflow only if it needs them."""

import atexit
import gc
import io
import sys
from importlib import metadata
from typing import Annotated

import typer

from pet.errors import PetError
from pet.reporting.lines import printable
from pet.runtime.files import explained

from .commands.cache import cache
from .commands.check import check
from .commands.compare import compare
from .commands.export import export
from .commands.fit import fit
from .commands.init import init
from .commands.label import label
from .commands.predict import predict
from .commands.register import register
from .commands.review import review
from .commands.suggest import suggest
from .commands.summary import summary
from .commands.sweep import sweep
from .commands.ui import ui
from .commands.use import use
from .pipeline import STAGES

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (init, check, fit, predict, label, suggest, review, export, cache):
    app.command()(command)
for project_command in (use, summary, ui, compare, sweep, register):
    app.command(rich_help_panel="Commands for a DVC project")(project_command)
for stage in STAGES:
    app.command(rich_help_panel="Stages, which `dvc repro` runs")(stage)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pet-fewshot {metadata.version('pet-fewshot')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Few-shot text classification with PET and iPET."""


def main() -> None:
    """Run a command, and turn a user's mistake into one message and exit status 2."""
    # The collector would spend two seconds on the objects that importing torch makes.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8 in any locale.
    try:
        app(prog_name="pet")
    except (PetError, OSError) as error:
        message = explained(error) if isinstance(error, OSError) else str(error)
        print(f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(2)
