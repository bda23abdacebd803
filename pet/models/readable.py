"""Refusing a model that cannot read the user's texts."""

from collections.abc import Sequence

from pet.data.example import Example
from pet.errors import PetError
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import MAX_UNKNOWN, sample_texts


def require_readable(checkpoint: Checkpoint, rows: Sequence[Example]) -> None:
    """Refuse a model that turns much of the rows' text into its unknown token."""
    spelt = checkpoint.encoder(8).tokenize(sample_texts(rows))
    tokens = [token for triples in spelt for token, _, _ in triples]
    if (
        share := tokens.count(checkpoint.tokenizer.unk_token_id) / max(len(tokens), 1)
    ) > MAX_UNKNOWN:
        raise PetError(
            f"The {checkpoint.setting} {checkpoint.name!r} turns {share:.0%} of the text into "
            f"{checkpoint.tokenizer.unk_token}. Choose a model for the text's language."
        )


def open_encoder(name: str, setting: str, rows: Sequence[Example]) -> Checkpoint:
    """Open a model that can be a sequence classifier for these rows, or refuse it."""
    checkpoint = Checkpoint(name, setting)
    checkpoint.require_classifier()
    require_readable(checkpoint, rows)
    return checkpoint
