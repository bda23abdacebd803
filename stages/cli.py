"""The `pet` command. Each command imports torch or MLflow only if it needs them."""

import gc
import io
import sys
from importlib import import_module, metadata
from typing import Annotated

import typer

from pet.errors import PetError
from pet.reporting.lines import printable
from pet.runtime.files import explained

from .process import finish

_COMMANDS = {
    None: ("init", "check", "fit", "predict", "label", "suggest", "review", "export", "cache"),
    "Commands for a DVC project": ("use", "summary", "ui", "compare", "sweep", "register"),
}
"""By their panel in the help. Each is the function of its name in the module of its name."""


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pet-fewshot {metadata.version('pet-fewshot')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Few-shot text classification with PET and iPET."""


def application(wanted: str = "") -> typer.Typer:
    """Return the command line. If `wanted` is a user's command, no other one is imported."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    panels = {name: panel for panel, names in _COMMANDS.items() for name in names}
    for name in [wanted] if wanted in panels else panels:
        module = import_module(f".commands.{name}", __package__)
        app.command(rich_help_panel=panels[name])(getattr(module, name))
    if wanted not in panels:
        from .pipeline import STAGES

        for stage in STAGES:
            app.command(rich_help_panel="Stages, which `dvc repro` runs")(stage)
    return app


def main() -> None:
    """Run a command, and turn a user's mistake into one message and exit status 2."""
    # The collector would spend two seconds on the objects that importing torch makes.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8 in any locale.
    try:
        application("".join(sys.argv[1:2]))(prog_name="pet")
    except (PetError, OSError) as error:
        message = explained(error) if isinstance(error, OSError) else str(error)
        print(f"Error: {printable(message)}", file=sys.stderr)
        sys.exit(2)


def script() -> None:
    """Be the program `pet`, which ends its process."""
    finish(main)
