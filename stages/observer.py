"""The observer that commands use: the terminal, and MLflow as long as it answers."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from pet.runtime.observer import Result, Training

from .terminal import Terminal
from .tracking.clock import Clock
from .tracking.origin import current_origin
from .tracking.tracker import Tracker

_SECONDS_BETWEEN_UPLOADS = 3


class RunObserver(Terminal):
    """Shows a run in the terminal, and records it in MLflow until MLflow first fails."""

    def __init__(self, task: str) -> None:
        super().__init__()
        self._task = task
        self._tracking = True
        self._clock = Clock()

    @cached_property
    def _tracker(self) -> Tracker:
        return Tracker(self._task)

    def _track(self, action: Callable[[Tracker], object]) -> object:
        """Call the tracker, and give it up if it fails, so that no trained model is lost."""
        if self._tracking:
            try:
                return action(self._tracker)
            except Exception as error:
                self._tracking = False
                cause = str(error).partition("\n")[0][:200]
                self.note(f"MLflow is not recording ({cause}). The run's results are not affected.")
        return None

    @contextmanager
    def training(self, record: Training) -> Iterator[Callable[[], None]]:
        """Stream a training's losses to a run of its own, as the yielded function is called."""
        run = str(self._track(lambda tracker: tracker.start_training(record)))
        sent = 0
        last = time.monotonic()

        def upload() -> None:
            """Send the new steps, unless some were sent a moment ago."""
            nonlocal sent, last
            if time.monotonic() - last >= _SECONDS_BETWEEN_UPLOADS:
                self._track(lambda tracker: tracker.log_history(run, record, sent))
                sent = len(record.history)
                last = time.monotonic()

        status = "FAILED"
        try:
            yield upload
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            self._track(lambda tracker: tracker.end_training(run, record, sent, status))

    def finished(self, result: Result) -> None:
        """Record the result in MLflow, and print it."""
        began = self._clock.stop()
        self._track(lambda tracker: tracker.log_result(result, current_origin(), began))
        super().finished(result)
