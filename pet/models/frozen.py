"""Keeping the frozen layers' output, which every repetition and generation shares."""

import os
import shutil
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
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
from pet.runtime.files import scratch
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer
from pet.text.tokens import Tokens, Views, attach, fingerprint_tokens, flat, in_blocks, regroup

MOST_KEPT = 102_400
"""Inputs in one set. More would fill a disk, so they go through the frozen layers each time."""


class _Blocks:
    """Links to the cache's files for one set, so that the cache may drop them while in use."""

    def __init__(self, cache: Cache, width: int) -> None:
        stack = ExitStack()
        self.folder = stack.enter_context(scratch(cache.created().absolute() / "frozen"))
        self.width = width
        weakref.finalize(self, stack.close)

    def hold(self, key: str, path: Path) -> None:
        try:
            os.link(path, self.folder / key)
        except OSError:  # Not every file system has hard links.
            shutil.copyfile(path, self.folder / key)


@dataclass(frozen=True, slots=True)
class _Rows:
    """One input's rows, which are read only when a batch needs them, so memory stays bounded."""

    blocks: _Blocks
    key: str
    rows: slice

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        size = 2 * self.blocks.width  # Bytes a token.
        start, stop = size * self.rows.start, size * self.rows.stop
        with open(f"{self.blocks.folder}/{self.key}", "rb", buffering=0) as file:
            content = os.pread(file.fileno(), stop - start, start)
        return np.frombuffer(content, np.float16).reshape(-1, self.blocks.width)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.__array__(),)


def _run(backbone: Backbone[Network], block: Sequence[Tokens], advance: Advance) -> Floats:
    return backbone.network.run_frozen(block, advance)


def with_frozen(
    examples: Sequence[Views], backbone: Backbone[Network], observer: Observer, title: str
) -> list[Views]:
    """Return the examples with the frozen layers' output attached, from the cache's files."""
    inputs, depth = flat(examples), backbone.frozen_layers
    if not (depth and 0 < len(inputs) <= MOST_KEPT):
        return list(examples)
    cache, checkpoint = Cache(), backbone.checkpoint
    setup = fingerprint_code(__name__), checkpoint.revision(depth), str(backbone.runtime), depth
    blocks = in_blocks(inputs)
    keys = [fingerprint(setup, fingerprint_tokens(block)) for block in blocks]
    held = _Blocks(cache, checkpoint.config.hidden_size)
    missing = {}
    for key, block in dict(zip(keys, blocks, strict=True)).items():
        if path := cache.find("frozen", key):
            held.hold(key, path)
        else:
            missing[key] = block
    if missing:
        names, wanting = list(missing), list(missing.values())
        with observer.progress(title, sum(map(len, chain(*wanting)))) as advance:
            work = partial(_run, backbone)
            for index, output in backbone.executor.map_blocks(work, wanting, advance):
                with cache.adding("frozen", names[index]) as draft:
                    draft.write_bytes(output.data)
                    held.hold(names[index], draft)
    readers = [partial(_Rows, held, key) for key in keys]
    return regroup(chain.from_iterable(map(attach, blocks, readers)), examples)
