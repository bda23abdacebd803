"""Batches of inputs, packed end to end without padding."""

from collections.abc import Iterator, Sequence
from functools import cached_property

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
    """Moves rows between the packed form [total, ...] and the padded [sequences, longest, ...]."""

    def __init__(self, lengths: Ints, device: torch.device) -> None:
        self.shape = (len(lengths), int(lengths.max()))
        self.lengths, self._device = lengths, device
        self._real = np.arange(self.shape[1]) < lengths[:, None]
        self.even = bool(self._real.all())

    @cached_property
    def real(self) -> Tensor:
        return put(self._real, self._device)

    @cached_property
    def bounds(self) -> Tensor:
        """[sequences + 1]: where each starts in the packed form, and where the last ends."""
        return put(np.append(0, self.lengths.cumsum()).astype(np.int32), self._device)

    @cached_property
    def _slots(self) -> Tensor:
        return put(np.flatnonzero(self._real), self._device)

    def pad(self, packed: Tensor, fill: float = 0) -> Tensor:
        if not self.even:
            blank = packed.new_full((self.shape[0] * self.shape[1], *packed.shape[1:]), fill)
            packed = blank.index_copy_(0, self._slots, packed)
        return torch.unflatten(packed, 0, self.shape)

    def pack(self, padded: Tensor) -> Tensor:
        rows = padded.flatten(0, 1)
        return rows if self.even else rows.index_select(0, self._slots)


def _unilm_mask(inputs: Sequence[Tokens], longest: int) -> NDArray[np.bool_]:
    sees = np.zeros((len(inputs), longest, longest), bool)
    for mask, tokens in zip(sees, inputs, strict=True):
        assert tokens.tail
        text = len(tokens) - len(tokens.tail.depths)
        mask[:, :text] = True
        mask[text : len(tokens), text : len(tokens)] = tokens.tail.attention_mask
    return sees


class Batch:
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
        """[sequences, queries or 1, keys]: which tokens attend to which; None if all to all."""
        self.generates = any(tokens.tail for tokens in inputs)
        if self.generates:
            self.attention_mask = put(_unilm_mask(inputs, self.tokens.shape[1]), device)
        elif not self.tokens.even:
            self.attention_mask = self.tokens.real[:, None]
        kept = [tokens.frozen for tokens in inputs if tokens.frozen is not None]
        whole = len(kept) == len(inputs)
        self.frozen = put(np.concatenate(kept), device) if whole else None

    def padded(self, pad_id: int) -> dict[str, Tensor]:
        """The arguments of a stock transformers model."""
        return {
            "input_ids": self.tokens.pad(self.ids, pad_id),
            "attention_mask": self.tokens.real.long(),
            "token_type_ids": self.tokens.pad(self.types),
        }
