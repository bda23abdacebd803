"""Label words as tokens, and examples as the inputs from which a pattern's members read them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pet.arrays import Floats
from pet.config.patterns import Pattern
from pet.errors import PetError
from pet.example import Example
from pet.text.encoding import Encoder
from pet.text.tokens import Tokens, Views, Words, flat
from pet.text.unilm import Trie

Spelt = list[tuple[int, ...]]
"""The token ids of each word."""


def spell(words: dict[str, list[str]], pattern: str, encoder: Encoder) -> tuple[Spelt, Floats]:
    """Tokenize a verbalizer, which maps each label to its words.

    Return the distinct words' token ids, and each word's weight in its label's mean, [words,
    labels]. A word that the model does not know, or that two labels have, is refused.
    """
    seen: dict[tuple[int, ...], tuple[str, str]] = {}
    for label, own in words.items():
        for word, triples in zip(own, encoder.tokenize_words(own), strict=True):
            tokens = tuple(token for token, _, _ in triples)
            if not tokens or encoder.tokenizer.unk_token_id in tokens:
                raise PetError(
                    f"The model does not know the word {word!r} of the label {label!r}: it "
                    f"becomes {encoder.tokenizer.unk_token}. Choose another word or model."
                )
            other, other_word = seen.setdefault(tokens, (label, word))
            if other != label:
                raise PetError(
                    f"In the pattern {pattern!r}, the word {other_word!r} of the label "
                    f"{other!r} and the word {word!r} of the label {label!r} become the same "
                    "tokens. Give one of them another word under verbalizer."
                )
    belongs = np.array([[owner == label for label in words] for owner, _ in seen.values()])
    return list(seen), (belongs / belongs.sum(axis=0)).astype(np.float32)


def at_one_mask(spelt: Spelt, weights: Floats) -> tuple[Spelt, Floats]:
    """Make each token of a word a word of its own, with an equal part of the word's weight."""
    parts = np.array([len(tokens) for tokens in spelt])
    each = np.repeat(weights / parts[:, None], parts, axis=0).astype(np.float32)
    return [(token,) for tokens in spelt for token in tokens], each


def by_width(spelt: Spelt, weights: Floats) -> list[Words]:
    """Group the words by length, since one pass with that many masks scores them together."""
    widths = np.array([len(tokens) for tokens in spelt])
    return [
        Words.at_masks(np.array([t for t in spelt if len(t) == width]), weights[widths == width])
        for width in np.unique(widths)
    ]


class PatternEncoder:
    """A pattern and its verbalizer (a PVP), prepared for one tokenizer."""

    def __init__(self, pattern: Pattern, encoder: Encoder) -> None:
        self.pattern, self.encoder = pattern, encoder
        fixed = {"": pattern.words} | pattern.languages if pattern.answers == "words" else {}
        spelt = {key: spell(words, pattern.name, encoder) for key, words in fixed.items()}
        if pattern.decoding == "one_mask":
            spelt = {key: at_one_mask(*words) for key, words in spelt.items()}
        self._groups = {key: by_width(*words) for key, words in spelt.items()}
        self._tries = {
            key: Trie(*words, pattern.name, encoder.tokenizer)
            for key, words in spelt.items()
            if pattern.generates
        }
        widths = [[words.width for words in groups] for groups in self._groups.values()]
        self.one_pass = bool(widths) and all(len(each) == 1 for each in widths)
        """Whether an example's words always have one length."""
        self.one_token = bool(widths) and all(each == [1] for each in widths)
        """Whether every word is a single token."""

    def __call__(self, rows: Sequence[Example]) -> list[Views]:
        """Encode each row once for each length of word; or, for generation, once for all words."""
        if self._tries:
            tries = [self._tries.get(row.language, self._tries[""]) for row in rows]
            views = self._encode(rows, [[trie.words.width] for trie in tries])
            return [(trie.after(tokens),) for trie, (tokens,) in zip(tries, views, strict=True)]
        groups = [self._words(row) for row in rows]
        encoded = self._encode(rows, [[words.width for words in each] for each in groups])
        return [
            tuple(replace(tokens, words=words) for tokens, words in zip(views, each, strict=True))
            for views, each in zip(encoded, groups, strict=True)
        ]

    def for_mlm(self, rows: Sequence[Example], starts: bool) -> list[Tokens]:
        """Encode each row with a blank as wide as its shortest word, for the MLM loss.

        With `starts`, the tokens that start a word are marked.
        """
        return flat(self._encode(rows, [[self._words(row)[0].width] for row in rows], starts))

    def with_one_mask(self, rows: Sequence[Example]) -> list[Tokens]:
        """Encode each row with a blank of one mask, whatever the label words are."""
        return flat(self._encode(rows, [[1]] * len(rows)))

    def _encode(
        self, rows: Sequence[Example], widths: list[list[int]], starts: bool = False
    ) -> list[Views]:
        # Pasted text brings no-break spaces, which a byte-level tokenizer would not take as spaces.
        texts = [{name: x.replace("\xa0", " ") for name, x in row.fields.items()} for row in rows]
        return self.encoder.encode_widths(self.pattern.template, texts, widths, starts)

    def _words(self, row: Example) -> list[Words]:
        if self._groups:
            return self._groups.get(row.language, self._groups[""])
        # A candidate may take half of an input, and one that has no token at all is unknown.
        most = self.encoder.max_length // 2
        spelt = [
            tuple(token for token, _, _ in triples[:most]) or (self.encoder.tokenizer.unk_token_id,)
            for triples in self.encoder.tokenize_words(row.candidates)
        ]
        return by_width(spelt, np.eye(len(spelt), dtype=np.float32))


def matches(written: str, candidate: str) -> bool:
    """Tell whether the words of one text are all in the other, as with `dog` and `the dog`."""
    ours, theirs = (set(re.findall(r"\w+", text.casefold())) for text in (written, candidate))
    return bool(ours and theirs) and (ours <= theirs or theirs <= ours)
