"""Notes and progress as plain lines on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from pet.reporting.verdict import evidence, verdict_of
from pet.runtime.observer import Observer, Result

_SECONDS_BETWEEN_LINES = 10


def printable(text: str) -> str:
    """Spell out the text's control characters, so that data cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def headline(metrics: dict[str, Any]) -> str:
    """Say how good the classifier is, how that is known, and what follows from it."""
    return " ".join([*evidence(metrics), verdict_of(metrics)["verdict"]])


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
            if not units:
                return
            done, now = done + units, monotonic()
            if done >= total and now - start >= _SECONDS_BETWEEN_LINES:
                self.note(f"{title}: done in {now - start:.0f} s")
            elif now - shown >= _SECONDS_BETWEEN_LINES:
                left, shown = (now - start) * (total - done) / done, now
                self.note(f"{title}: {done / total:.0%}, about {left:.0f} s left")

        yield advance

    def finished(self, result: Result) -> None:
        self.note(headline(result.metrics))
