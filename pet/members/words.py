"""Which common words a text holds: features that see what an embedding passes over."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pet.arrays import Floats

# Scripts from Thai onward mostly have no spaces, so there each character counts as a word.
_WORD = re.compile(r"[^\W\u0e00-\U0010ffff]+|[^\w\s]|\w")


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def commonest(texts: Sequence[set[str]], count: int) -> list[str]:
    found = Counter(word for text in texts for word in text)
    return sorted(found, key=lambda word: (-found[word], word))[:count]


def presence(texts: Sequence[set[str]], vocabulary: list[str]) -> Floats:
    """[texts, vocabulary], each row of length 1 unless it has none of the words."""
    place = {word: index for index, word in enumerate(vocabulary)}
    table = np.zeros((len(texts), max(len(vocabulary), 1)), np.float32)
    for row, text in zip(table, texts, strict=True):
        row[[place[word] for word in text if word in place]] = 1
    return unit_rows(table)


def unit_rows(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled
