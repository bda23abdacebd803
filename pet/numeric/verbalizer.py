"""Label words as tokens."""

from dataclasses import dataclass

import numpy as np

from pet.numeric.encoding import Encoder, Tokens
from pet.values.errors import PetError
from pet.values.example import Example
from pet.values.logits import Floats, Ints
from pet.values.pattern import Pattern


@dataclass(frozen=True, eq=False)
class WordGroup:
    """The words of one length, which one pass with that many masks scores together."""

    tokens: Ints
    """[words, width]"""
    shares: Floats
    """[words, labels]: each word's part in its label's mean."""

    @property
    def width(self) -> int:
        return int(self.tokens.shape[1])


def verbalize(pattern: Pattern, encoder: Encoder) -> list[WordGroup]:
    """Tokenize a pattern's words, each after a space, and group them by length."""
    seen: dict[tuple[int, ...], tuple[str, str]] = {}
    for label, words in pattern.words.items():
        for word, triples in zip(words, encoder.tokenize_words(words), strict=True):
            tokens = tuple(token for token, _, _ in triples)
            if not tokens or encoder.tokenizer.unk_token_id in tokens:
                raise PetError(
                    f"The model does not know the word {word!r} of the label {label!r}: it "
                    f"becomes {encoder.tokenizer.unk_token}. Choose another word or model."
                )
            other, other_word = seen.setdefault(tokens, (label, word))
            if other != label:
                raise PetError(
                    f"In the pattern {pattern.name!r}, the word {other_word!r} of the label "
                    f"{other!r} and the word {word!r} of the label {label!r} become the same "
                    "tokens. Give one of them another word under verbalizer."
                )
    shares = np.array([[owner == label for label in pattern.words] for owner, _ in seen.values()])
    shares = (shares / shares.sum(axis=0)).astype(np.float32)
    widths = np.array([len(tokens) for tokens in seen])
    return [
        WordGroup(np.array([t for t in seen if len(t) == width]), shares[widths == width])
        for width in np.unique(widths)
    ]


def encode_cloze(
    pattern: Pattern, groups: list[WordGroup], rows: list[Example], encoder: Encoder
) -> list[tuple[Tokens, ...]]:
    """Each row through the pattern, once for each length of word."""
    # Pasted text brings no-break spaces, which a byte-level tokenizer would not take as spaces.
    texts = [{k: text.replace("\xa0", " ") for k, text in row.fields.items()} for row in rows]
    views = [encoder.encode(pattern.template, texts, group.width) for group in groups]
    return list(zip(*views, strict=True))
