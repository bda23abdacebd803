"""Which pretrained models can read the user's texts, and which of them `auto` stands for.

Choosing reads only tokenizers, so importing this module does not import torch.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenizers import Tokenizer

from pet.config.params import NO_STUDENT, Params
from pet.data.splits import Splits
from pet.errors import PetError
from pet.example import Example
from pet.models.source import ModelSource
from pet.runtime.files import read_json

if TYPE_CHECKING:
    from pet.models.checkpoint import Checkpoint

ENGLISH_CLOZE = "FacebookAI/roberta-base"
"""The default `model`, which a user may have left in place for texts in another language."""
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ENCODERS = ("intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2")
"""For English, smallest first. The first knows sentiment; the second tells many labels apart."""
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MAX_UNKNOWN = 0.2  # A model cannot read texts of which a larger share of tokens is unknown to it.
_MULTILINGUAL_UNKNOWN = 3  # The id of that model's unknown token.
_MANY_LANGUAGES = 100_000  # Tokens: multilingual BERT has 119,547, and one language about 30,000.
_ENGLISH_TOKENS_PER_WORD = 1.35
_ENGLISH_FOREIGN_LETTERS = 0.05


def _sample_texts(rows: Sequence[Example]) -> list[str]:
    """Return enough of the rows' text to tell whether a model can read it."""
    return [" ".join([*row.fields.values(), *row.candidates])[:2000] for row in rows[:500]]


def require_readable(checkpoint: "Checkpoint", rows: Sequence[Example]) -> None:
    """Refuse a model that turns much of the rows' text into its unknown token."""
    spelt = checkpoint.encoder(8).tokenize(_sample_texts(rows))
    tokens = [token for triples in spelt for token, _, _ in triples]
    share = tokens.count(checkpoint.tokenizer.unk_token_id) / max(len(tokens), 1)
    if share > _MAX_UNKNOWN:
        raise PetError(
            f"The {checkpoint.setting} {checkpoint.name!r} turns {share:.0%} of the text into "
            f"{checkpoint.tokenizer.unk_token}. Choose a model for the text's language."
        )


def open_encoder(name: str, setting: str, rows: Sequence[Example]) -> "Checkpoint":
    """Open a model that can be a sequence classifier for these rows, or refuse it."""
    from pet.models.checkpoint import Checkpoint

    checkpoint = Checkpoint(name, setting)
    checkpoint.require_classifier()
    require_readable(checkpoint, rows)
    return checkpoint


def _tokens(source: ModelSource, text: str) -> list[int]:
    tokenizer = Tokenizer.from_file(str(source.file("tokenizer.json")))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return list(tokenizer.encode(text, add_special_tokens=False).ids)


def looks_english(english: ModelSource, texts: list[str]) -> bool:
    """Tell by an English vocabulary, which keeps most English words whole and cuts up others."""
    words = [word for text in texts for word in re.findall(r"[^\W\d_]+", text)]
    letters = "".join(words)
    if sum(not letter.isascii() for letter in letters) > _ENGLISH_FOREIGN_LETTERS * len(letters):
        return False
    return len(_tokens(english, " ".join(words))) <= _ENGLISH_TOKENS_PER_WORD * len(words)


def suited(english: Sequence[str], setting: str, model: str, rows: Sequence[Example]) -> list[str]:
    """Return the `english` encoders for English rows, else a multilingual one, or else `model`."""
    texts = _sample_texts(rows)
    if looks_english(ModelSource(english[0], setting), texts):
        return list(english)
    # A model made for the language is far better than the small multilingual one.
    config = ModelSource(model).file("config.json") if model != ENGLISH_CLOZE else None
    if config and read_json(config).get("vocab_size", 0) <= _MANY_LANGUAGES:
        return [model]
    tokens = _tokens(ModelSource(MULTILINGUAL, setting), " ".join(texts))
    readable = tokens.count(_MULTILINGUAL_UNKNOWN) <= _MAX_UNKNOWN * len(tokens)
    return [MULTILINGUAL if readable else model]


def embedding_models(splits: Splits, params: Params) -> list[str]:
    """Return the embedding members' models. They read one text, not pairs or candidates."""
    wanted = params.embedding.model
    if wanted == "none" or len(splits.segments) > 1:
        return []
    if wanted in ("auto", "small"):
        english = ENCODERS[:1] if wanted == "small" else ENCODERS
        return suited(english, "embedding.model", params.model, splits.pool)
    return [wanted] if isinstance(wanted, str) else list(dict.fromkeys(wanted))


def student_models(splits: Splits, params: Params, encoders: list[str]) -> list[str]:
    """Return the student's candidates. For `auto` they are the embedding members' `encoders`."""
    name = params.distill.model
    if name == NO_STUDENT:
        return []
    if name != "auto":
        return [params.model if name == "same" else name]
    if encoders and params.distill.layers == "auto":
        return encoders
    return suited([ENGLISH], "distill.model", params.model, splits.pool)
