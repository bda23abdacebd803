"""Tables with a row for each text, which are computed, cached and held a block at a time."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from pet.arrays import Floats, Ints
from pet.runtime.cache import Cache
from pet.runtime.executor import Executor, Work
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer

Blocks = Iterator[tuple[int, Floats]]
"""Each block's index with its [rows, columns], in any order."""
_BYTES_IN_MEMORY = 8 << 20


def cached_blocks[Item](
    setup: str,
    blocks: Sequence[Item],
    tokenize: Callable[[Item], Sequence[Any]],
    work: Work[Sequence[Any], Floats],
    executor: Executor,
    observer: Observer,
    title: str,
) -> Blocks:
    """Yield a network's output for each block of texts. Only uncached ones are tokenized and read.

    `setup` is a digest of all that decides the output, besides the texts.
    """
    keys, missing = [fingerprint(setup, block) for block in blocks], []
    for index, key in enumerate(keys):
        if (values := Cache().find_array("embeddings", key)) is None:
            missing.append(index)
        else:
            yield index, values
    if not (inputs := [tokenize(blocks[index]) for index in missing]):
        return
    with observer.progress(title, sum(map(len, chain(*inputs)))) as advance:
        for place, values in executor.map_blocks(work, inputs, advance):
            Cache().add_array("embeddings", keys[missing[place]], values)
            yield missing[place], values


class RowFile(Sequence[Any]):
    """A table in a temporary file, so that memory does not grow with the number of its rows."""

    def __init__(self, blocks: Iterable[tuple[int, Floats]], size: int, rows: Sequence[int]):
        """Keep these `rows` of the blocks, of which each but the last has `size` rows."""
        # The system's own folder for such files may be in memory.
        folder = str(Cache().created().absolute())
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._rows, self._width = np.array(rows, int), 0
        for index, values in blocks:
            self._width = values.shape[1]
            self._seek(index * size)
            self._file.write(values.astype(np.float32).tobytes())

    def _seek(self, row: int) -> None:
        self._file.seek(row * self._width * np.float32().nbytes)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int | slice | Ints) -> Any:
        rows = self._rows[index]
        values = np.empty((rows.size, self._width), np.float32)
        for row, own in zip(rows.ravel().tolist(), values, strict=True):
            self._seek(row)
            self._file.readinto(own.data)
        return values.reshape(*rows.shape, self._width)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self[:]
