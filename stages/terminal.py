"""Notes, progress and results: live in a terminal, and plain lines anywhere else."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from pet.reporting.advice import Places, classifier_facts, confusions, next_steps, remarks
from pet.reporting.lines import Lines, printable
from pet.reporting.tables import by_label, by_label_key, comparison, verdict
from pet.reporting.verdict import evidence, verdict_of
from pet.runtime.observer import Result

_MOST_LABELS_SHOWN = 20


def print_lines(*lines: str) -> None:
    """Print lines that may hold a user's text, with its control characters made harmless."""
    print(*map(printable, lines), sep="\n")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose first row is its header."""
    header, *body = ([Text(printable(cell)) for cell in row] for row in rows)
    table = Table(*(Column(cell, overflow="fold") for cell in header))
    for row in body:
        table.add_row(*row)
    Console().print(table)


class Terminal(Lines):
    """Shows notes and progress on standard error, and a result on standard output."""

    def __init__(self) -> None:
        # Without markup, `[red]` in a label stays text.
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=3600,
        )

    def note(self, message: str) -> None:
        """Print a message above the progress bars."""
        self._console.print(printable(message), soft_wrap=True)

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """Show a progress bar, and yield a function that takes the units just finished."""
        if not (total and self._console.is_terminal):
            with super().progress(title, total) as advance:
                yield advance
            return
        task = self._bars.add_task(title, total=total)
        self._bars.advance(task, 0)  # Rich estimates from two samples; this is the first.
        self._bars.start()
        try:
            yield lambda units: self._bars.advance(task, units)
        finally:
            self._bars.remove_task(task)
            if not self._bars.tasks:
                self._bars.stop()

    def finished(self, result: Result) -> None:
        """Print the baselines, each label's share and score, the confusions and the verdict."""
        metrics = result.metrics
        if compared := comparison(metrics):
            print_table(compared)
            print_lines(verdict(metrics))
        if labels := by_label(metrics):
            print_table(labels[: 1 + _MOST_LABELS_SHOWN])
            if labels[1 + _MOST_LABELS_SHOWN :]:
                print(f"These are the {_MOST_LABELS_SHOWN} commonest labels. The report has all.")
            print_prose(by_label_key(metrics))
        speeds = (record.usage.get("predicted_texts_per_s") for record in result.trainings)
        facts = classifier_facts(result, next(filter(None, speeds), None))
        print_prose(*confusions(result), *remarks(metrics), *facts)
        print_verdict(metrics)


def print_prose(*paragraphs: str) -> None:
    """Print sentences, wrapped between words in a terminal and each on one line elsewhere."""
    console = Console(markup=False, highlight=False, emoji=False)
    for paragraph in paragraphs:
        console.print(printable(paragraph), soft_wrap=not console.is_terminal)


def print_verdict(metrics: dict[str, Any]) -> None:
    """Print how good the classifier is, and then the verdict on a line of its own."""
    print_prose("", *evidence(metrics))
    Console().print(Text(verdict_of(metrics)["verdict"], style="bold"), soft_wrap=True)


def print_next_steps(metrics: dict[str, Any], places: Places, report: Path) -> None:
    """Print where the report is, and the commands that the verdict calls for."""
    print_lines("", f"The report is {report}.", "", "Next:")
    scripts = Path(sys.executable).parent
    if shutil.which("pet") != str(scripts / "pet") and (scripts / "activate").exists():
        path = min(os.path.relpath(scripts / "activate"), str(scripts / "activate"), key=len)
        print_lines(f"  source {shlex.quote(path)}")
    for step in next_steps(metrics, places):
        print_lines(f"  # {step.purpose}", f"  {step.command}")
