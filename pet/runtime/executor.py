"""Where the work on a backbone runs: in this process, unless params.yaml turns Ray on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TypeVar

from pet.config.choices import Precision
from pet.config.params import Params
from pet.errors import PetError
from pet.models.device import Runtime
from pet.models.network import Advance, unobserved

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor:
    """Work gets all that it needs from its arguments, and leaves nothing but its result."""

    remote = False

    def runtime(self, precision: Precision) -> Runtime:
        return Runtime.choose(precision)

    def ship(self, path: Path) -> PathLike[str]:
        """A path at which the work will find this file, or this folder's files."""
        return path

    def map(
        self,
        work: Callable[[Item, Advance], Result],
        items: Iterable[Item],
        advance: Advance = unobserved,
    ) -> Iterator[tuple[int, Result]]:
        """Each item's index and result, in any order. Items are taken only as they are needed."""
        return enumerate(work(item, advance) for item in items)

    def map_blocks(
        self, work: Callable[[Item, Advance], Result], items: Sequence[Item], advance: Advance
    ) -> Iterator[tuple[int, Result]]:
        """The same, for items so small that a task may take several."""
        return self.map(work, items, advance)


LOCAL = Executor()


def executor_for(params: Params) -> Executor:
    if not params.ray.enabled:
        return LOCAL
    if not find_spec("ray"):
        raise PetError(
            "ray.enabled is true, but Ray is not installed. Install the extra, as in "
            "`pip install '.[ray]'`, or set it to false."
        )
    from pet.runtime.cluster import cluster

    return cluster(params.ray.address, params.ray.threads)
