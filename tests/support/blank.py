"""Rows without texts, for tests of the arithmetic on logits."""

from pet.config.schema import Schema
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.example import Example


def blank_splits(labels, truth, languages, kind=LabelSpace):
    """A labelled row for each column in `truth`, and a row of the pool for each language given."""
    labeled = [Example("", {}, str(column)) for column in truth]
    pool = [Example("", {}, language=language) for language in languages]
    return Splits(kind(list(map(str, range(labels)))), Schema(fields=[]), [], labeled, pool)
