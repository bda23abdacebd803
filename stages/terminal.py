"""Notes, progress and results: live in a terminal, and plain lines anywhere else."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from pet.errors import listing
from pet.reporting.lines import Lines, headline, printable
from pet.reporting.tables import comparison, verdict
from pet.runtime.observer import Result

_MOST_LABELS_SHOWN = 20


def plain_console(stderr: bool = False) -> Console:
    """Prints strings as they are, with no markup, so that `[red]` in a label stays text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def show(rows: Sequence[Sequence[str]]) -> None:
    """A table whose first row is its header."""
    header, *body = ([Text(printable(cell)) for cell in row] for row in rows)
    table = Table(*(Column(cell, overflow="fold") for cell in header))
    for row in body:
        table.add_row(*row)
    plain_console().print(table)


class Terminal(Lines):
    def __init__(self) -> None:
        self._console = plain_console(stderr=True)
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
        self._console.print(printable(message), soft_wrap=True)

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        if not self._console.is_terminal:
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
        metrics, output = result.metrics, plain_console()
        if compared := comparison(metrics):
            show(compared)
            output.print(verdict(metrics), soft_wrap=True)
        if students := metrics.get("students"):
            output.print(
                f"{len(students['accuracy'])} students: accuracy {students['mean']:.1%} "
                f"± {students['sd']:.1%}. The first is the classifier."
            )
        if recalls := sorted(metrics.get("recall", {}).items(), key=lambda item: item[1]):
            show([["Label", "Recall"], *([x, f"{y:.1%}"] for x, y in recalls[:_MOST_LABELS_SHOWN])])
            if len(recalls) > _MOST_LABELS_SHOWN:
                output.print("All are in metrics.json.")
        if "calibration_error" in metrics:
            told = f"Probabilities are off by {metrics['calibration_error']:.1%} on average."
            if sure := metrics.get("abstention", {}).get("0.8"):
                told += (
                    f" With --threshold 0.8, {sure['answered']:.0%} of the texts get a label, and "
                    f"{sure['accuracy']:.1%} of those are right."
                )
            output.print(told, soft_wrap=True)
        if never := metrics.get("never_predicted"):
            output.print(f"Never predicted: {listing(never)}.", soft_wrap=True)
        output.print(printable(headline(metrics)), soft_wrap=True)
