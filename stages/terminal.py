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
        """Print how the classifier compares with its baselines, and how it does on each label."""
        metrics = result.metrics
        if compared := comparison(metrics):
            print_table(compared)
            print_lines(verdict(metrics))
        if students := metrics.get("students"):
            print(
                f"{len(students['accuracy'])} students: accuracy {students['mean']:.1%} "
                f"± {students['sd']:.1%}. The first is the classifier."
            )
        if recalls := sorted(metrics.get("recall", {}).items(), key=lambda item: item[1]):
            rows = [[label, f"{recall:.1%}"] for label, recall in recalls[:_MOST_LABELS_SHOWN]]
            print_table([["Label", "Recall"], *rows])
            if len(recalls) > _MOST_LABELS_SHOWN:
                print("All are in metrics.json.")
        if "calibration_error" in metrics:
            line = f"Probabilities are off by {metrics['calibration_error']:.1%} on average."
            if sure := metrics.get("abstention", {}).get("0.8"):
                line += (
                    f" With --threshold 0.8, {sure['answered']:.0%} of the texts get a label, and "
                    f"{sure['accuracy']:.1%} of those are right."
                )
            print(line)
        if never := metrics.get("never_predicted"):
            print_lines(f"Never predicted: {listing(never)}.")
        print_lines(headline(metrics))
