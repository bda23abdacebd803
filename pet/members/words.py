"""A member that is a linear head on a bag of words."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from pet.example import Example
from pet.members.base import Context, SavedEnsemble
from pet.members.linear import SAMPLE, LinearMember

# Scripts from Thai onward mostly have no spaces, so there each character counts as a word.
_WORD = r"[^\W\u0e00-\U0010ffff]+|[^\w\s]|\w"


class WordsMember(LinearMember):
    """A head on a bag of the pool's commonest words, which sees what an embedding passes over."""

    kind = "words"

    def __init__(self, name: str, fields: list[str], vocabulary: list[str], labels: int) -> None:
        super().__init__(name, fields)
        self._vocabulary = vocabulary
        self._labels = labels

    @staticmethod
    def _vectorizer(vocabulary: list[str] | None = None) -> Any:
        return CountVectorizer(
            preprocessor=str.casefold, token_pattern=_WORD, binary=True, vocabulary=vocabulary
        )

    @classmethod
    def build(cls, context: Context) -> Iterator[Self]:
        """Yield one member, if the task reads one text and the settings ask for words."""
        (fields, *pair), size = context.splits.segments, context.params.embedding.words
        if size and not pair:
            member = cls("common words", fields, [], len(context.splits.space.labels))
            vectorizer = cls._vectorizer()
            # The vectorizer refuses an empty vocabulary, so a pool without words is given one.
            texts = [*filter(str.strip, member.texts(context.splits.pool[:SAMPLE]))] or ["."]
            counts = vectorizer.fit_transform(texts).sum(axis=0).A1
            commonest = np.argsort(-counts, kind="stable")[:size]
            member._vocabulary = vectorizer.get_feature_names_out()[commonest].tolist()
            member.standardize(context, size)
            yield member

    def encode(self, rows: Sequence[Example]) -> Any:
        """Return which words each text holds, scaled to length 1. Its zero-shot scores are 0."""
        present = self._vectorizer(self._vocabulary).transform(self.texts(rows))
        present.resize(len(rows), len(self._vocabulary) + self._labels)
        scaled = normalize(present.astype(np.float32)) if len(rows) else present
        return np.asarray(scaled.toarray(), np.float32)

    def save(self, folder: Path) -> dict[str, Any]:
        """Describe it by its vocabulary."""
        return {"fields": self.fields, "vocabulary": self._vocabulary}

    @classmethod
    def load(cls, name: str, description: dict[str, Any], saved: SavedEnsemble) -> Self:
        """Open it with its vocabulary."""
        return cls(name, description["fields"], description["vocabulary"], len(saved.space.labels))
