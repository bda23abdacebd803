"""Notes, progress and results: live in a terminal, and plain lines anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from pet.values.errors import listing
from pet.values.observer import Observer, Result

_SECONDS_BETWEEN_LINES = 10
_MOST_LABELS_SHOWN = 20


def printable(text: str) -> str:
    """The text with control characters spelt out, so that data cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def headline(metrics: dict[str, Any]) -> str:
    if metrics["accuracy"] is None:
        return "The classifier is trained, but not measured: the task has no test rows."
    return (
        f"Accuracy {metrics['accuracy']:.1%}, macro-F1 {metrics['macro_f1']:.1%} on "
        f"{metrics['rows']['test']} test texts, from {metrics['rows']['labeled']} labelled ones."
    )


class Terminal(Observer):
    def __init__(self) -> None:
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
        self._console.print(printable(message), soft_wrap=True)

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        if not self._console.is_terminal:
            yield self._lines(title, total)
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

    def _lines(self, title: str, total: int) -> Callable[[int], None]:
        start = shown = monotonic()
        done = 0

        def advance(units: int) -> None:
            nonlocal done, shown
            done, now = done + units, monotonic()
            if done >= total and now - start >= 1:
                self.note(f"{title}: done in {now - start:.0f} s")
            elif done and now - shown >= _SECONDS_BETWEEN_LINES:
                left, shown = (now - start) * (total - done) / done, now
                self.note(f"{title}: {done / total:.0%}, about {left:.0f} s left")

        return advance

    def finished(self, result: Result) -> None:
        metrics, output = result.metrics, Console(markup=False, highlight=False, emoji=False)
        if "monitor_accuracy" in metrics:
            table = Table("Model", "Examples", f"Accuracy on {metrics['rows']['monitor']} texts")
            for number, entry in metrics["generations"].items():
                table.add_row(
                    f"Generation {number}", str(entry["examples"]), f"{entry['accuracy']:.1%}"
                )
            examples = result.trainings[-1].settings["examples"]
            table.add_row("Classifier", str(examples), f"{metrics['monitor_accuracy']:.1%}")
            output.print(table)
        if recalls := sorted(metrics.get("recall", {}).items(), key=lambda item: item[1]):
            many = len(recalls) > _MOST_LABELS_SHOWN
            table = Table("Label", "Recall", caption="All are in metrics.json" if many else None)
            for label, recall in recalls[:_MOST_LABELS_SHOWN]:
                table.add_row(Text(printable(label)), f"{recall:.1%}")
            output.print(table)
        if never := metrics.get("never_predicted"):
            output.print(f"Never predicted: {listing(never)}.", soft_wrap=True)
        output.print(headline(metrics), soft_wrap=True)
