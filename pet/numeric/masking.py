"""Corrupting inputs for the masked-language-model loss."""

from typing import Any

import numpy as np

from pet.numeric.encoding import Tokens
from pet.values.logits import Ints

CHOSEN, TO_MASK, TO_RANDOM = 0.15, 0.8, 0.1


class Masker:
    def __init__(self, tokenizer: Any) -> None:
        self._mask = tokenizer.mask_token_id
        self._special = np.array(tokenizer.all_special_ids)
        self._ordinary = np.setdiff1d(np.arange(len(tokenizer)), self._special)

    def __call__(self, tokens: Tokens, rng: np.random.Generator) -> tuple[Tokens, Ints]:
        """The corrupted input, to be read at the chosen positions, and the true tokens there.

        Special tokens, the blank among them, are never chosen.
        """
        eligible = np.flatnonzero(~np.isin(tokens.ids, self._special))
        # Rounding at random keeps the rate exact on average, and far steadier than coin flips.
        count = int(CHOSEN * len(eligible) + rng.random())
        chosen = np.sort(rng.choice(eligible, count, replace=False))
        fate = rng.random(count)
        ids = tokens.ids.copy()
        ids[chosen] = np.select(
            [fate < TO_MASK, fate < TO_MASK + TO_RANDOM],
            [self._mask, rng.choice(self._ordinary, count)],
            ids[chosen],
        )
        return Tokens(ids, tokens.types, chosen), tokens.ids[chosen]
