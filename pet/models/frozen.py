"""Keeping the frozen layers' output, which every repetition and generation shares."""

import os
import resource
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pet.arrays import Floats
from pet.models.backbone import Backbone
from pet.models.network import Advance, Network
from pet.runtime.cache import Cache
from pet.runtime.code import fingerprint_code
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer
from pet.text.tokens import (
    Tokens,
    Views,
    attach,
    fingerprint_tokens,
    flat,
    in_blocks,
    regroup,
)

MOST_KEPT = 102_400
"""Inputs in one set. More would fill a disk, so they go through the frozen layers each time."""
_OPEN_FILES = 10_240


class _Output:
    """A block's file. It stays open, so that the cache may drop it while it is in use."""

    def __init__(self, path: Path, width: int) -> None:
        self.descriptor, self.width = os.open(path, os.O_RDONLY), width
        weakref.finalize(self, os.close, self.descriptor)


@dataclass(frozen=True, slots=True)
class _Rows:
    """One input's rows, read only when a batch needs them, so that memory stays bounded."""

    output: _Output
    rows: slice

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        start, stop, width = self.rows.start, self.rows.stop, self.output.width
        content = os.pread(self.output.descriptor, (stop - start) * width * 2, start * width * 2)
        return np.frombuffer(content, np.float16).reshape(stop - start, width)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.__array__(),)


def _run(backbone: Backbone[Network], block: Sequence[Tokens], advance: Advance) -> Floats:
    return backbone.network.run_frozen(block, advance)


def with_frozen(
    examples: Sequence[Views], backbone: Backbone[Network], observer: Observer, title: str
) -> list[Views]:
    """The examples with the frozen layers' output attached, from the cache's files."""
    inputs, cache, depth = flat(examples), Cache(), backbone.frozen_layers
    if not (depth and 0 < len(inputs) <= MOST_KEPT):
        return list(examples)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < _OPEN_FILES:
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    checkpoint, blocks = backbone.checkpoint, in_blocks(inputs)
    setup = (
        fingerprint_code(Network.__module__),
        checkpoint.revision(depth),
        str(backbone.runtime),
        depth,
    )
    keys = [fingerprint(setup, fingerprint_tokens(block)) for block in blocks]
    width = checkpoint.config.hidden_size
    outputs = {key: _Output(path, width) for key in keys if (path := cache.find("frozen", key))}
    if missing := {key: b for key, b in zip(keys, blocks, strict=True) if key not in outputs}:
        names, wanting = list(missing), list(missing.values())
        with observer.progress(title, sum(map(len, chain(*wanting)))) as advance:
            work = partial(_run, backbone)
            for index, output in backbone.executor.map_blocks(work, wanting, advance):
                with cache.adding("frozen", names[index]) as draft:
                    draft.write_bytes(output.data)
                    outputs[names[index]] = _Output(draft, width)
    readers = [partial(_Rows, outputs[key]) for key in keys]
    return regroup(chain.from_iterable(map(attach, blocks, readers)), examples)
