"""How the library tells a terminal or a tracker what it is doing, without knowing either."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Metrics = dict[str, float]


@dataclass
class Training:
    """The record of one member's or the student's training."""

    name: str
    fingerprint: str
    settings: dict[str, Any]
    history: list[Metrics] = field(default_factory=list)
    """A row a step: the total loss, each term's loss and the learning rate."""
    usage: Metrics = field(default_factory=dict)
    """Time and memory. These differ from run to run, so they stay out of stage outputs."""


@dataclass(frozen=True)
class Result:
    """A finished run."""

    params: dict[str, Any]
    metrics: dict[str, Any]
    trainings: list[Training]
    classifier: Path | None = None
    """The folder of this run's classifier, if it is still there."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """The data's hashes, the models' revisions and the libraries' versions."""
    answers: dict[str, Any] = field(default_factory=dict)
    """The classifier's, on the test rows."""
    added: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)
    """What each generation learnt from the pool, by label."""
    artifacts: dict[str, Path] = field(default_factory=dict)
    """The report's files and plots, by the names under which a tracker should keep them."""

    @classmethod
    def of(cls, report: dict[str, Any]) -> "Result":
        """Return the run that a report's JSON describes."""
        trainings = [Training(**each) for each in report["trainings"]]
        parts = {name: report[name] for name in ("provenance", "answers", "added")}
        return cls(report["params"], report["metrics"], trainings, None, **parts)


class Observer:
    """Ignores everything. Subclasses show or log it."""

    def note(self, message: str) -> None:
        """Something that the user should know."""

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """A stretch of work; the yielded function takes the units just finished."""
        yield lambda units: None

    @contextmanager
    def training(self, record: Training) -> Iterator[Callable[[], None]]:
        """A training; the yielded function is called each time `record.history` grows."""
        yield lambda: None

    def finished(self, result: Result) -> None:
        """The run is complete, and its outputs are saved."""
