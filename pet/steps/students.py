"""Which pretrained models can read the data, and which one the final classifier starts from."""

import re

from pet.neural.checkpoint import Checkpoint
from pet.values.errors import PetError
from pet.values.example import Example
from pet.values.params import Params, preset_values

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MAX_UNKNOWN = 0.2
_MANY_LANGUAGES = 100_000  # Tokens: multilingual BERT has 119,547, and one language about 30,000.
_ENGLISH_PIECES_PER_WORD = 1.35
_ENGLISH_FOREIGN_LETTERS = 0.05


def sample_texts(rows: list[Example]) -> list[str]:
    return [" ".join([*row.fields.values(), *row.candidates])[:2000] for row in rows[:500]]


def _pieces(checkpoint: Checkpoint, texts: list[str]) -> list[int]:
    return [token for triples in checkpoint.encoder(8).tokenize(texts) for token, _, _ in triples]


def _unknown_share(checkpoint: Checkpoint, texts: list[str]) -> float:
    pieces = _pieces(checkpoint, texts)
    return pieces.count(checkpoint.tokenizer.unk_token_id) / max(len(pieces), 1)


def require_readable(checkpoint: Checkpoint, texts: list[str]) -> None:
    if (share := _unknown_share(checkpoint, texts)) > _MAX_UNKNOWN:
        raise PetError(
            f"The {checkpoint.setting} {checkpoint.name!r} turns {share:.0%} of the text into "
            f"{checkpoint.tokenizer.unk_token}. Choose a model for the text's language."
        )


def looks_english(english: Checkpoint, texts: list[str]) -> bool:
    """An English vocabulary keeps most English words whole, and cuts up other languages'."""
    words = [word for text in texts for word in re.findall(r"[^\W\d_]+", text)]
    letters = "".join(words)
    if sum(not letter.isascii() for letter in letters) > _ENGLISH_FOREIGN_LETTERS * len(letters):
        return False
    return len(_pieces(english, [" ".join(words)])) <= _ENGLISH_PIECES_PER_WORD * len(words)


def student_checkpoint(params: Params, rows: list[Example]) -> Checkpoint:
    """`distill.model`; for `auto`, a small model that suits the language, else `model`."""
    texts, name = sample_texts(rows), params.distill.model
    if name == "auto":
        if looks_english(english := Checkpoint(ENGLISH, "distill.model"), texts):
            return english
        # A model made for the language is a far better student than the small multilingual one.
        chosen = params.model != preset_values("quick")["model"]
        if not chosen or len(Checkpoint(params.model, "model").tokenizer) > _MANY_LANGUAGES:
            multilingual = Checkpoint(MULTILINGUAL, "distill.model")
            if _unknown_share(multilingual, texts) <= _MAX_UNKNOWN:
                return multilingual
    checkpoint = Checkpoint(params.model if name in ("auto", "same") else name, "distill.model")
    checkpoint.require_classifier()
    require_readable(checkpoint, texts)
    return checkpoint
