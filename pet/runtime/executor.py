"""Where work runs. This executor runs it in the calling process; cluster.py has Ray's."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

type Work[Item, Result] = Callable[[Item, Callable[[int], None]], Result]
"""Takes an item, and a function to which it reports the units of progress that it made."""
_resident: dict[str, "Resident[Any]"] = {}


class Resident[Item]:
    """A value that is slow to unpickle, and that a worker therefore keeps for its next tasks."""

    def __init__(self, value: Item) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        # Ray lets its tasks read an array without copying it.
        return _arrived, (uuid4().hex, np.frombuffer(pickle.dumps(self.value), np.uint8))


def _arrived(name: str, pickled: NDArray[np.uint8]) -> Resident[Any]:
    if name not in _resident:
        _resident.clear()
        _resident[name] = Resident(pickle.loads(pickled.data))
    return _resident[name]


class Executor:
    """Maps work over items. Work gets all that it needs from its arguments."""

    remote = False

    def call[Item, Result](self, function: Callable[[Item], Result], item: Item) -> Result:
        """Return a worker's answer to a question about itself, such as which device it has."""
        return function(item)

    def ship(self, path: Path) -> PathLike[str]:
        """Return a path at which the work will find this file, or this folder's files."""
        return path

    def map[Item, Result](
        self, work: Work[Item, Result], items: Iterable[Item], advance: Callable[[int], None]
    ) -> Iterator[tuple[int, Result]]:
        """Yield each item's index and result, in any order. Items are taken as they are needed."""
        return enumerate(work(item, advance) for item in items)

    def map_blocks[Item, Result](
        self, work: Work[Item, Result], items: Sequence[Item], advance: Callable[[int], None]
    ) -> Iterator[tuple[int, Result]]:
        """Do as `map` does, for items so small that one task may take several."""
        return self.map(work, items, advance)

    def stream[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield the results in order. Only a few items are taken ahead of the last one yielded."""
        return map(work, items)


LOCAL = Executor()
