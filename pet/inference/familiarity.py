"""Whether a text is enough like those of the pool to be given a label.

A word counts fully if it is common in the pool, and half if only the model's tokenizer knows it. A
text's familiarity is the mean over its words. The tokenizer vouches for the other real words, so
that only gibberish and foreign languages fall far below the pool's own texts.

The common words are stored with the classifier, so they must give nothing away. A word is kept only
if many texts have it, and if it is one token of the model's public vocabulary.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from pydantic import BaseModel

from pet.arrays import Bools, Floats
from pet.example import Example
from pet.text.encoding import Encoder

# In Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[^\W\d_{_UNSPACED}]+|[{_UNSPACED}]")
_CHARACTERS = 1000
_POOL_ROWS = 5000
_FEWEST_TEXTS, _LEAST_SHARE = 2, 0.01
_LETTERS_PER_TOKEN = 3  # A tokenizer cuts a word that it does not know into smaller pieces.
_LOW_QUANTILE = 0.01


def _words(row: Example) -> set[str]:
    """Return the row's distinct words. A row with no letters has the empty word."""
    text = " ".join([field[:_CHARACTERS] for field in row.fields.values()])
    return set(_WORD.findall(text.casefold())) or {""}


def _hashed(words: Iterable[str]) -> Iterator[int]:
    return map(zlib.crc32, map(str.encode, words))


def _in_vocabulary(words: list[str], encoder: Encoder) -> set[str]:
    """Return the words that the tokenizer spells with one token, or with a few long ones."""
    unknown = encoder.tokenizer.unk_token_id
    return {
        word
        for word, ids in zip(words, encoder.ids([f" {word}" for word in words]), strict=True)
        if word
        and unknown not in ids
        and (len(word) == 1 or len(ids) <= max(1, len(word) / _LETTERS_PER_TOKEN))
    }


def _scores(texts: list[set[str]], in_pool: frozenset[int], encoder: Encoder | None) -> Floats:
    """Return each text's familiarity, given the hashes of the pool's words."""
    new = [
        [word for word, code in zip(words, _hashed(words), strict=True) if code not in in_pool]
        for words in texts
    ]
    known = _in_vocabulary(list(set(chain(*new))), encoder) if encoder else set()
    lost = [len(words) - len(known.intersection(words)) / 2 for words in new]
    scores: Floats = 1 - np.array(lost) / [len(words) for words in texts]
    return scores


class Familiarity(BaseModel):
    """The pool's common words as hashes, and the least familiarity that gets a label."""

    least: float
    words: list[int]

    @classmethod
    def of(cls, pool: Sequence[Example], encoder: Encoder | None) -> Self:
        """Accept a text that is half as familiar as the strangest hundredth of the pool."""
        texts = [_words(row) for row in pool[:_POOL_ROWS]]
        counts = Counter(word for words in texts for word in sorted(words))
        fewest = max(_FEWEST_TEXTS, _LEAST_SHARE * len(texts))
        common = {word: count for word, count in counts.items() if count >= fewest}
        if encoder and common:
            spelt = zip(common, encoder.ids([f" {word}" for word in common]), strict=True)
            unknown = [encoder.tokenizer.unk_token_id]  # A whole name may become this one token.
            whole = (x for x, ids in spelt if (len(ids) == 1 and ids != unknown) or len(x) == 1)
            common = {word: common[word] for word in whole}
        # Each text is scored as if it were new, without its own part in the counts.
        in_others = frozenset(_hashed(x for x, n in common.items() if n - 1 >= fewest))
        scores = _scores(texts, in_others, encoder)
        least = round(float(np.quantile(scores, _LOW_QUANTILE)) / 2, 4) if texts else 0
        return cls(least=least, words=sorted(_hashed(common)))

    @cached_property
    def _hashes(self) -> frozenset[int]:
        return frozenset(self.words)

    def accepts(self, rows: Sequence[Example], encoder: Encoder | None) -> Bools:
        """Return whether each row is familiar enough."""
        in_pool, accepted = self._hashes, np.ones(len(rows), bool)
        for number, words in enumerate(map(_words, rows)):
            # Most texts pass on the pool's words alone, and need not be tokenized again.
            if len(in_pool.intersection(_hashed(words))) < self.least * len(words):
                accepted[number] = _scores([words], in_pool, encoder)[0] >= self.least
        return accepted
