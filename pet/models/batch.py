"""Batches of inputs, packed end to end without padding."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pet.arrays import Ints
from pet.models.device import put
from pet.text.tokens import Tokens


def by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Group indices, shortest first, so that no group of several exceeds `budget` tokens."""
    group: list[int] = []
    total = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and total + lengths[index] > budget:
            yield group
            group, total = [], 0
        group.append(index)
        total += lengths[index]
    if group:
        yield group


class Ragged:
    """The lengths of some sequences, with which their rows are padded and packed.

    The packed form is [total, ...], and the padded form is [sequences, longest, ...].
    """

    def __init__(self, lengths: Ints, device: torch.device) -> None:
        self.shape = (len(lengths), int(lengths.max()))
        self.lengths, self._device = lengths, device
        self._real = np.arange(self.shape[1]) < lengths[:, None]
        self.even = bool(self._real.all())
        """Whether all sequences have one length, so that there is no padding."""

    @cached_property
    def real(self) -> Tensor:
        """Whether each place holds a row and not padding, [sequences, longest]."""
        return put(self._real, self._device)

    @cached_property
    def bounds(self) -> Tensor:
        """Where each sequence starts in the packed form and the last ends, [sequences + 1]."""
        return put(np.append(0, self.lengths.cumsum()).astype(np.int32), self._device)

    @cached_property
    def _slots(self) -> Tensor:
        return put(np.flatnonzero(self._real), self._device)

    def pad(self, packed: Tensor, fill: float = 0) -> Tensor:
        """Turn [total, ...] into [sequences, longest, ...], with `fill` as padding."""
        if not self.even:
            blank = packed.new_full((self.shape[0] * self.shape[1], *packed.shape[1:]), fill)
            packed = blank.index_copy_(0, self._slots, packed)
        return torch.unflatten(packed, 0, self.shape)

    def pack(self, padded: Tensor) -> Tensor:
        """Turn [sequences, longest, ...] into [total, ...]. This is the inverse of `pad`."""
        rows = padded.flatten(0, 1)
        return rows if self.even else rows.index_select(0, self._slots)

    def runs(self, packed: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Yield each run of neighbours of one length: which they are, and [run, length, ...]."""
        starts = np.flatnonzero(np.diff(self.lengths, prepend=-1))
        parts = packed.split(np.add.reduceat(self.lengths, starts).tolist())
        for (start, stop), part in zip(pairwise([*starts, len(self.lengths)]), parts, strict=True):
            yield slice(start, stop), torch.unflatten(part, 0, (stop - start, -1))


def _unilm_mask(inputs: Sequence[Tokens], longest: int) -> NDArray[np.bool_]:
    """Return [inputs, longest, longest]. Every token attends to the text; the text to no tail."""
    mask = np.zeros((len(inputs), longest, longest), bool)
    for own, tokens in zip(mask, inputs, strict=True):
        assert tokens.tail
        text = len(tokens) - len(tokens.tail.depths)
        own[:, :text] = True
        own[text : len(tokens), text : len(tokens)] = tokens.tail.attention_mask
    return mask


class Batch:
    """The inputs of one forward pass, packed end to end on a device.

    `ids`, `types` and `positions` are [tokens]. `read` is [reads], and indexes the tokens whose
    outputs are needed. `tokens` and `reads` pad and pack tensors with those first axes.
    """

    def __init__(self, inputs: Sequence[Tokens], device: torch.device) -> None:
        def join(arrays: list[Ints]) -> Tensor:
            return put(np.concatenate(arrays, dtype=np.int64), device)

        lengths = np.array([len(tokens) for tokens in inputs])
        starts = lengths.cumsum() - lengths
        self.ids = join([tokens.ids for tokens in inputs])
        self.types = join([tokens.types for tokens in inputs])
        self.positions = join([tokens.positions for tokens in inputs])
        self.read = join([tokens.read + at for tokens, at in zip(inputs, starts, strict=True)])
        self.tokens = Ragged(lengths, device)
        self.reads = Ragged(np.array([len(tokens.read) for tokens in inputs]), device)
        self.attention_mask: Tensor | None = None
        """Which tokens attend to which, [inputs, queries or 1, keys]; None if all do to all."""
        self.generates = any(tokens.tail for tokens in inputs)
        if self.generates:
            self.attention_mask = put(_unilm_mask(inputs, self.tokens.shape[1]), device)
        elif not self.tokens.even:
            self.attention_mask = self.tokens.real[:, None]
        cached = [tokens.frozen for tokens in inputs if tokens.frozen is not None]
        self.frozen = put(np.concatenate(cached), device) if len(cached) == len(inputs) else None
        """The frozen layers' output, [tokens, hidden], if it is cached for every input."""

    def padded(self, pad_id: int) -> dict[str, Tensor]:
        """Return the arguments of a stock transformers model, each [inputs, longest]."""
        return {
            "input_ids": self.tokens.pad(self.ids, pad_id),
            "attention_mask": self.tokens.real.long(),
            "token_type_ids": self.tokens.pad(self.types),
        }
