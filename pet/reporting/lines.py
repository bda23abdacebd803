"""Notes and progress as plain lines on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from pet.runtime.observer import Observer, Result

_SECONDS_BETWEEN_LINES = 10


def printable(text: str) -> str:
    """Spell out the text's control characters, so that data cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def headline(metrics: dict[str, Any]) -> str:
    """Say how well the classifier did on the test rows, or what was measured without any."""
    rows = metrics["rows"]
    if metrics["accuracy"] is not None:
        scores = {"Accuracy": metrics["accuracy"], "macro-F1": metrics["macro_f1"]}
        scores["micro-F1"] = metrics.get("micro_f1")
        scores |= metrics.get("task_metrics", {})
        scores.pop("macro_f1", None)
        told = ", ".join(
            f"{name} {score:.1%}" for name, score in scores.items() if score is not None
        )
        return f"{told} on {rows['test']} test texts, from {rows['labeled']} labelled ones."
    measured = [
        f"it agrees with its teachers on {metrics['teacher_agreement']:.0%} of the pool, which "
        "does not say that either is right"
    ]
    if untrained := metrics.get("untrained_accuracy"):
        ends = (f"{end(untrained.values()):.0%}" for end in (min, max))
        measured.append(
            f"before any training, the patterns got {' to '.join(dict.fromkeys(ends))} of the "
            f"{rows['labeled']} labelled rows right"
        )
    return (
        "The classifier's accuracy was not measured, because no labelled row was kept from "
        f"training. What was measured: {'; '.join(measured)}. For an accuracy, add data.test to "
        "the task, or set split.labeled to fewer rows than you have."
    )


class Lines(Observer):
    """Prints notes and progress, with the time left as the progress so far suggests."""

    def note(self, message: str) -> None:
        print(printable(message), file=sys.stderr, flush=True)

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        start = shown = monotonic()
        done = 0

        def advance(units: int) -> None:
            nonlocal done, shown
            done, now = done + units, monotonic()
            if done >= total and now - start >= _SECONDS_BETWEEN_LINES:
                self.note(f"{title}: done in {now - start:.0f} s")
            elif done and now - shown >= _SECONDS_BETWEEN_LINES:
                left, shown = (now - start) * (total - done) / done, now
                self.note(f"{title}: {done / total:.0%}, about {left:.0f} s left")

        yield advance

    def finished(self, result: Result) -> None:
        self.note(headline(result.metrics))
