"""The input of a network, and the label words that are read from it."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pet.arrays import Floats, Ints

BLOCK = 512
"""Rounding depends on which rows share a batch. A row is therefore always computed with the same
block of neighbours, and its result is the same from a cache, a cluster or a fresh run."""


def _digest(*arrays: NDArray[np.generic]) -> bytes:
    parts = [repr(array.shape).encode() + array.astype("<f8").tobytes() for array in arrays]
    return hashlib.sha256(b"".join(parts)).digest()


@dataclass(frozen=True, eq=False)
class Words:
    """Label words that one pass scores together."""

    tokens: Ints
    """The token ids of each word, [words, width]."""
    reads: Ints
    """Which of the input's reads predicts each token, [words, width]; -1 past a word's end."""
    weights: Floats
    """Each word's weight in the mean that is its label's score, [words, labels]."""

    @classmethod
    def at_masks(cls, tokens: Ints, weights: Floats) -> "Words":
        """Make words of one length, [words, width], for a blank of that many masks."""
        return cls(tokens, np.broadcast_to(np.arange(tokens.shape[1]), tokens.shape), weights)

    @property
    def width(self) -> int:
        """The number of tokens in the longest word."""
        return int(self.tokens.shape[1])

    @cached_property
    def digest(self) -> bytes:
        """A hash of the words, for cache keys."""
        return _digest(self.tokens, self.reads, self.weights)


@dataclass(frozen=True, eq=False)
class Tail:
    """Label tokens at an input's end, under the UniLM attention mask.

    They attend to the text, but the text does not attend to them.
    """

    depths: Ints
    """Each token's position, counted from the end of the text, [tail]."""
    attention_mask: NDArray[np.bool_]
    """Whether a row's token attends to a column's, [tail, tail]."""

    @cached_property
    def digest(self) -> bytes:
        """A hash of the layout, for cache keys."""
        return _digest(self.depths, self.attention_mask)


@dataclass(frozen=True, eq=False, slots=True)
class Tokens:
    """One input of a network. `ids`, `types` and `starts` are [tokens]."""

    ids: Ints
    types: Ints
    """The segment of each token."""
    read: Ints
    """The positions whose outputs are needed: the blank's masks, or else the first token."""
    truncated: bool = False
    """Whether a text was cut to fit."""
    frozen: ArrayLike | None = None
    """The frozen layers' output for this input, [tokens, hidden], if it is cached."""
    words: Words | None = None
    """The label words that are scored at the read positions."""
    tail: Tail | None = None
    starts: NDArray[np.bool_] | None = None
    """Whether each token starts a word, if that was asked for."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def positions(self) -> Ints:
        """Each token's position, [tokens]. The alternatives in a tail have the same positions."""
        if not self.tail:
            return np.arange(len(self))
        text = len(self) - len(self.tail.depths)
        return np.concatenate([np.arange(text), text + self.tail.depths])


Views = tuple[Tokens, ...]
"""One example, encoded once for each pass that scores it."""


def flat(examples: Iterable[Views]) -> list[Tokens]:
    """Return the inputs of all examples in one list."""
    return [tokens for views in examples for tokens in views]


def regroup(inputs: Iterable[Tokens], like: Sequence[Views]) -> list[Views]:
    """Group inputs into examples as in `like`. This is the inverse of `flat`."""
    stream = iter(inputs)
    return [tuple(next(stream) for _ in views) for views in like]


def in_blocks[Item](items: Sequence[Item]) -> list[Sequence[Item]]:
    """Split items into consecutive blocks of `BLOCK`."""
    return [items[start : start + BLOCK] for start in range(0, len(items), BLOCK)]


def lengths_of(examples: Iterable[Views]) -> list[int]:
    """Return the number of tokens in each example, over all its inputs."""
    return [sum(len(tokens.ids) for tokens in views) for views in examples]


def token_count(examples: Iterable[Views]) -> int:
    """Return the number of tokens in all examples."""
    return sum(lengths_of(examples))


def shortened(views: Views) -> bool:
    """Tell whether an example's text was cut to fit."""
    return any(tokens.truncated for tokens in views)


def attach(inputs: Sequence[Tokens], frozen: Callable[[slice], ArrayLike]) -> list[Tokens]:
    """Return the inputs, each with its own part of the frozen layers' output.

    `frozen` takes a slice of all the inputs' tokens, end to end, and returns [tokens, hidden].
    """
    ends = accumulate(map(len, inputs))
    return [
        replace(tokens, frozen=frozen(slice(end - len(tokens), end)))
        for tokens, end in zip(inputs, ends, strict=True)
    ]


def fingerprint_tokens(inputs: Iterable[Tokens]) -> str:
    """Hash what goes into the network, regardless of where its outputs are read."""
    digest = hashlib.sha256()
    for tokens in inputs:
        digest.update(np.concatenate([[len(tokens)], tokens.ids, tokens.types]).astype("<i4").data)
        digest.update(tokens.tail.digest if tokens.tail else b"")
    return digest.hexdigest()


def fingerprint_views(examples: Sequence[Views]) -> str:
    """Hash the inputs, the example to which each belongs, and the words that are read."""
    inputs = flat(examples)
    digest = hashlib.sha256(fingerprint_tokens(inputs).encode())
    digest.update(_digest(np.array([len(views) for views in examples])))
    digest.update(b"".join(_digest(tokens.read) for tokens in inputs))
    digest.update(b"".join(tokens.words.digest for tokens in inputs if tokens.words))
    return digest.hexdigest()
