"""The work behind a session: a process that reads the texts, and a thread that refits.

The models run in a process of their own at a low priority. So they cannot hold up an answer, a
reading can be abandoned when the labels change, and their memory is free once they have finished.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from threading import Event, Thread

from pet.config.params import Params
from pet.data.dataset import Dataset
from pet.errors import PetError
from pet.example import Example
from pet.labelling.advice import Fit, Progress
from pet.labelling.corpus import Labelled
from pet.labelling.features import Reading, View
from pet.labelling.session import Session
from pet.runtime.observer import Observer

QUEUED = 12
"""The texts of each kind that a refit picks. They last a quick labeller until the next one."""
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 3
_MOST_UNMEASURED = 5  # After so many answers, the estimate is renewed even if another has come.


@dataclass(frozen=True)
class Status:
    """What the reading process is doing."""

    title: str
    done: float | None = None
    """The part that is finished, if that is known."""
    slow: bool = False
    """Whether a new label would make this work useless."""


class _Reporter(Observer):
    """Sends the progress through a pipe."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self.slow = False

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        done = 0

        def advance(units: int) -> None:
            nonlocal done
            done += units
            self._pipe.send(Status(title, done / max(total, 1), self.slow))

        yield advance


def _read(pipe: Connection, data: Dataset, others: list[Example], params: Params) -> None:
    """Send each view, and then None, or else the message of what went wrong."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends this process.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Libraries then release what they hold.
    os.nice(10)
    with suppress(BrokenPipeError):  # The parent was killed.
        try:
            reading = Reading(data, others, params, reporter := _Reporter(pipe))
            for view in reading.quick():
                pipe.send(view)
            reporter.slow = True
            for view in reading.slow():
                pipe.send(view)
            pipe.send(None)
        except (PetError, OSError) as error:
            pipe.send(str(error))


class Background:
    """Keeps a session's advice and estimate up to date, for as long as `running` lasts.

    Attributes:
        progress: The latest estimate.
        history: Each estimate of this sitting, by its number of labelled texts.
        status: What is being read, or None.
        problems: What went wrong in `reading` and in `fitting`. Labelling goes on regardless.
    """

    def __init__(self, session: Session, observer: Observer) -> None:
        self.session = session
        self.views: dict[str, View] = {}
        self.progress: Progress | None = None
        self.history: dict[int, Progress] = {}
        self.status: Status | None = None
        self.problems: dict[str, str] = {}
        self._observer = observer
        self._stop = Event()

    @contextmanager
    def running(self, read: bool = True) -> Iterator[None]:
        """Run the threads. Without `read`, the caller supplies the `views`."""
        self.status = Status("Loading the models") if read else None
        jobs = [self._keep_fitted, self._keep_read] if read else [self._keep_fitted]
        threads = [Thread(target=job, daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()

    @contextmanager
    def _reporting(self, job: str) -> Iterator[None]:
        """Show a failure on the page, since a thread that dies would leave it silently stale."""
        try:
            yield
            self.problems.pop(job, None)
        except Exception as error:
            message = str(error) if isinstance(error, PetError | OSError) else repr(error)
            if self.problems.get(job) != message:
                self._observer.note(f"Warning: {job} failed. {message}")
            self.problems[job] = message

    def _ticks(self) -> Iterator[Labelled]:
        """Yield the present state again and again. A damaged file is for the page to report."""
        while not self._stop.wait(_POLL_SECONDS):
            with suppress(PetError, OSError):
                yield self.session.labelled()

    def _keep_fitted(self) -> None:
        fitted: tuple[object, object] = (None, None)
        for now in self._ticks():
            if (views := self.views) and not (now is fitted[0] and views is fitted[1]):
                fitted = now, views
                with self._reporting("fitting"):
                    self._refit(now, list(views.values()))

    def _refit(self, now: Labelled, views: list[View]) -> None:
        fit = Fit(self.session.corpus, now, views)
        self.session.advice = fit.advice(QUEUED)
        unmeasured = len(now.rows) - (self.progress.labelled if self.progress else 0)
        if self.session.labelled() is now or unmeasured >= _MOST_UNMEASURED:
            self.progress = found = fit.progress()
            earlier = {size: x for size, x in self.history.items() if size < len(now.rows)}
            self.history = earlier | ({found.labelled: found} if found else {})

    def _keep_read(self) -> None:
        read, pool = None, set(self.session.corpus.pool)
        for now in self._ticks():
            if (wanted := (now.labels, now.rows.keys() - pool)) != read:
                read = wanted
                self.status = Status("Loading the models")
                with self._reporting("reading"):
                    if not self._read_once(now):
                        read = None
                self.status = None

    def _read_once(self, now: Labelled) -> bool:
        """Take in each view as it comes, and return whether the reading ran to its end."""
        corpus, context = self.session.corpus, multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_read, args=(theirs, *corpus.to_read(now), corpus.params))
        process.start()
        theirs.close()
        fresh: dict[str, View] = {}
        try:
            for present in self._ticks():
                if present.labels != now.labels and self.status and self.status.slow:
                    break
                while ours.poll():
                    message = ours.recv()
                    if isinstance(message, View):
                        fresh[message.name] = message
                        self.views = self.views | fresh
                        self.status = Status("Loading the models")
                    elif isinstance(message, Status):
                        self.status = message
                    elif message is None:
                        self.views = fresh
                        return True
                    else:
                        raise PetError(message)
        except EOFError:
            raise PetError("The process that reads the texts stopped early.") from None
        finally:
            process.terminate()
            process.join(_GRACE_SECONDS)
            process.kill()
            process.join()
            ours.close()
        return False
