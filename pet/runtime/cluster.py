"""Work as Ray tasks. Code, local models and inputs travel through Ray, and results come back."""

import logging
import math
import os
import secrets
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from pet.errors import PetError
from pet.runtime.code import library_versions
from pet.runtime.executor import LOCAL, Executor, Work

_OWN = "local"
_RETRIES = 2
_MOST_BLOCKS = 16
_unpacked: dict[str, tempfile.TemporaryDirectory[str]] = {}


class _Parcel(PathLike[str]):
    """Files in Ray's object store, which a process writes out when it first needs their path."""

    def __init__(self, files: Any, name: str) -> None:
        self._files, self._name = files, name

    def __fspath__(self) -> str:
        if (key := self._files.hex()) not in _unpacked:
            # A worker holds one model, which has a folder and perhaps continued weights.
            for earlier in list(_unpacked)[:-1]:
                _unpacked.pop(earlier).cleanup()
            _unpacked[key] = folder = tempfile.TemporaryDirectory()
            for name, content in import_module("ray").get(self._files).items():
                Path(folder.name, name).write_bytes(content)
        return os.path.join(_unpacked[key].name, self._name)


def _task[Item, Result](work: Work[Item, Result], items: list[Item]) -> tuple[list[Result], int]:
    done: list[int] = []
    return [work(item, done.append) for item in items], sum(done)


def _failure(error: Any) -> BaseException:
    """Return what to raise for a task that failed: the work's own message, if it gave one."""
    if isinstance(error, import_module("ray").exceptions.RayTaskError):
        raised: BaseException = (
            error.cause if isinstance(error.cause, PetError | OSError) else error
        )
        return raised
    return PetError(
        f"A Ray task was lost, though it was tried again ({type(error).__name__}). "
        "Its worker may lack memory. Run again; finished members are kept."
    )


def _versions(unused: None) -> dict[str, str]:
    return library_versions()


def _connect(address: str, threads: int) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == _OWN:  # Ray reads these as it is imported.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Listen on 127.0.0.1 alone.
        if os.environ.setdefault("RAY_AUTH_MODE", "token") == "token":
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    from unittest.mock import patch  # Every command imports this module, and few need that.

    ray = import_module("ray")
    if ray.is_initialized():
        return ray
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    options["runtime_env"] = {
        "py_modules": [str(Path(__file__).parents[1])],
        "excludes": ["__pycache__"],
        "env_vars": dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)),
    }
    if address == _OWN:
        options |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    try:
        # Even with the dashboard and statistics off, that process asks clouds' metadata services.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(address, **options)
    except (ConnectionError, ValueError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise PetError(
            f"Cannot use Ray at {address!r}: {cause}. Check `ray status`, or set ray.address "
            f"(or --ray) to {_OWN}."
        ) from None
    return ray


class _Cluster(Executor):
    remote = True

    def __init__(self, address: str, threads: int, use_gpus: bool) -> None:
        self._ray = ray = _connect(address, threads)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(max(node.get("GPU", 0) for node in nodes)) if use_gpus else 0
        self._slots = int(
            sum(min(x.get("CPU", 0) // threads, x.get("GPU", 0) if gpus else 1e9) for x in nodes)
        )
        if not self._slots:
            raise PetError(f"No Ray node has the {threads} core(s) of ray.threads. Lower it.")
        # A process stays with the first GPU that it used, so where a node has several, each
        # task needs a new process, and should be long enough to be worth one.
        self._fresh = gpus > 1
        self._remote = ray.remote(
            num_cpus=threads,
            num_gpus=min(gpus, 1),
            max_calls=int(self._fresh),
            max_retries=_RETRIES,
        )(_task)
        self._answers: dict[object, Any] = {}
        if (theirs := self.call(_versions, None)) != (ours := library_versions()):
            raise PetError(f"Ray's workers have {theirs}, but this has {ours}. Install those.")

    def call[Item, Result](self, function: Callable[[Item], Result], item: Item) -> Result:
        if (key := (function, item)) not in self._answers:
            [(_, self._answers[key])] = self.map(lambda x, _: function(x), [item], lambda _: None)
        answer: Result = self._answers[key]
        return answer

    def ship(self, path: Path) -> PathLike[str]:
        paths, name = (path.iterdir(), "") if path.is_dir() else ([path], path.name)
        return _Parcel(self._ray.put({x.name: x.read_bytes() for x in paths if x.is_file()}), name)

    def map[Item, Result](
        self,
        work: Work[Item, Result],
        items: Iterable[Item],
        advance: Callable[[int], None],
    ) -> Iterator[tuple[int, Result]]:
        return self._map(work, iter(items), advance, 1)

    def map_blocks[Item, Result](
        self, work: Work[Item, Result], items: Sequence[Item], advance: Callable[[int], None]
    ) -> Iterator[tuple[int, Result]]:
        size = min(math.ceil(len(items) / self._slots), _MOST_BLOCKS) if self._fresh else 1
        return self._map(work, iter(items), advance, size)

    def stream[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        ray, waiting = self._ray, iter(items)
        shared = ray.put(lambda item, _: work(item))
        running: deque[Any] = deque()
        while True:
            for item in islice(waiting, 2 * self._slots - len(running)):
                running.append(self._remote.remote(shared, [item]))
            if not running:
                return
            try:
                results, _ = ray.get(running.popleft())
            except ray.exceptions.RayError as error:
                raise _failure(error) from None
            yield from results

    def _map[Item, Result](
        self,
        work: Work[Item, Result],
        items: Iterator[Item],
        advance: Callable[[int], None],
        size: int,
    ) -> Iterator[tuple[int, Result]]:
        """A task that fails for good stops no other, so that their results can be kept."""
        ray, shared, taken = self._ray, self._ray.put(work), 0
        running: dict[Any, int] = {}
        failure: BaseException | None = None
        while True:
            # Enough to keep every worker busy, and few enough to bound the memory.
            while len(running) < 2 * self._slots and (share := list(islice(items, size))):
                running[self._remote.remote(shared, share)] = taken
                taken += len(share)
            if not running:
                break
            [task], _ = ray.wait(list(running))
            first = running.pop(task)
            try:
                results, units = ray.get(task)
            except ray.exceptions.RayError as error:
                failure = _failure(error)
            else:
                advance(units)
                yield from enumerate(results, first)
        if failure:
            raise failure


@lru_cache(1)
def executor_for(enabled: bool, address: str, threads: int, use_gpus: bool = True) -> Executor:
    """Return the executor that the settings under `ray` ask for."""
    if not enabled:
        return LOCAL
    if not find_spec("ray"):
        raise PetError(
            "Ray is not installed. Install the extra, as in `pip install '.[ray]'`, or do without "
            "ray.enabled and --ray."
        )
    return _Cluster(address, threads, use_gpus)
