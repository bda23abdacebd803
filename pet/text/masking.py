"""Corrupting inputs for the masked-language-model loss."""

from typing import Any

import numpy as np

from pet.arrays import Ints
from pet.config.choices import Masking
from pet.text.tokens import Tokens

CHOSEN, TO_MASK, TO_RANDOM = 0.15, 0.8, 0.1
"""BERT's rates: of the chosen tokens, most become masks, some random, and the rest stay."""
SPAN_END, LONGEST_SPAN = 0.2, 10
"""A span's length is geometric and clipped, as in SpanBERT, but counted in tokens."""


class Masker:
    """BERT's masking, of single tokens, of whole words or of spans.

    `needs_starts` says whether the inputs must mark the tokens that start a word.
    """

    def __init__(self, tokenizer: Any, kind: Masking) -> None:
        self._kind = kind
        self.needs_starts = kind == "whole_word"
        self._mask = tokenizer.mask_token_id
        self._special = np.array(tokenizer.all_special_ids)
        self._ordinary = np.setdiff1d(np.arange(len(tokenizer)), self._special)

    def _units(self, tokens: Tokens, eligible: Ints, rng: np.random.Generator) -> Ints:
        """Number the token, word or span to which each eligible token belongs."""
        if self._kind == "whole_word":
            assert tokens.starts is not None
            starts = tokens.starts[eligible]
        elif self._kind == "span":
            lengths = rng.geometric(SPAN_END, len(eligible)).clip(max=LONGEST_SPAN)
            starts = np.isin(np.arange(len(eligible)), lengths.cumsum())
        else:
            starts = np.ones(len(eligible), bool)
        # No unit reaches across a special token.
        units: Ints = np.cumsum(starts | (np.diff(eligible, prepend=-2) > 1)) - 1
        return units

    def __call__(self, tokens: Tokens, rng: np.random.Generator) -> tuple[Tokens, Ints]:
        """Return the corrupted input, read at the chosen positions, and the true ids there.

        Special tokens, the blank among them, are never chosen. The tokens of a word or span are all
        masked, all replaced or all kept.
        """
        eligible = np.flatnonzero(~np.isin(tokens.ids, self._special))
        units = self._units(tokens, eligible, rng)
        sizes = np.bincount(units)
        order = rng.permutation(len(sizes))
        # The unit that would overshoot is taken with the chance that keeps the rate exact.
        left = CHOSEN * len(eligible) - (sizes[order].cumsum() - sizes[order])
        taken = np.isin(units, order[rng.random() * sizes[order] < left])
        chosen = eligible[taken]
        draw = rng.random(len(sizes))[units[taken]]
        ids = tokens.ids.copy()
        ids[chosen] = np.select(
            [draw < TO_MASK, draw < TO_MASK + TO_RANDOM],
            [self._mask, rng.choice(self._ordinary, len(chosen))],
            ids[chosen],
        )
        return Tokens(ids, tokens.types, chosen), tokens.ids[chosen]
