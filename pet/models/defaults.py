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
CHINESE_CLOZE = "google-bert/bert-base-chinese"
MULTILINGUAL_CLOZE = "FacebookAI/xlm-roberta-base"
INSTRUCTION_MODELS = {"auto": "google/flan-t5-base", "large": "google/flan-t5-large"}
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ENCODERS = ("intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2")
"""For English, smallest first. The first knows sentiment; the second tells many labels apart."""
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MANY_LABELS = 20
"""Beyond this, a general pattern or a question tells the labels apart worse than an embedding."""

_MAX_UNKNOWN = 0.2  # A model cannot read texts of which a larger share of tokens is unknown to it.
_MULTILINGUAL_UNKNOWN = 3  # The id of that model's unknown token.
_MANY_LANGUAGES = 100_000  # Tokens: multilingual BERT has 119,547, and one language about 30,000.
_ENGLISH_TOKENS_PER_WORD = 1.35
_ENGLISH_FOREIGN_LETTERS = 0.05
# These are about a quarter of English prose, and a few hundredths of its neighbours' at most.
_ENGLISH_WORDS = "the of and to with that for this you have are from by be it is was in a"
_ENGLISH_WORDS_SHARE = 0.16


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
    """Tell by the commonest English words, or by a vocabulary that keeps most words whole.

    Technical prose has the first sign alone, and titles or queries have the second alone.
    """
    words = [word for text in texts for word in re.findall(r"[^\W\d_]+", text)]
    letters = "".join(words)
    if sum(not letter.isascii() for letter in letters) > _ENGLISH_FOREIGN_LETTERS * len(letters):
        return False
    common = set(_ENGLISH_WORDS.split())
    if sum(word.lower() in common for word in words) > _ENGLISH_WORDS_SHARE * len(words):
        return True
    return len(_tokens(english, " ".join(words))) <= _ENGLISH_TOKENS_PER_WORD * len(words)


def cloze_model(splits: Splits, params: Params) -> str:
    """Return `model`, or for `auto` a masked language model for the texts' language."""
    if params.model != "auto":
        return params.model
    texts = _sample_texts(splits.pool)
    if looks_english(ModelSource(ENCODERS[0]), texts):
        return ENGLISH_CLOZE
    letters = "".join(filter(str.isalpha, "".join(texts)))
    han, kana = (
        len(re.findall(f"[{span}]", letters)) for span in ("\u4e00-\u9fff", "\u3040-\u30ff")
    )
    return CHINESE_CLOZE if han > len(letters) / 2 and kana < han / 20 else MULTILINGUAL_CLOZE


def instruction_model(splits: Splits, params: Params) -> str | None:
    """Return the instruction member's model, if there is to be one. It needs fixed labels."""
    name = params.instruction.model
    if (
        name == "none"
        or splits.schema.candidates
        or (name == "auto" and params.embedding.model != "auto")
    ):
        return None
    if name not in INSTRUCTION_MODELS:
        return name
    # Every text is read with the whole list of labels, and Flan-T5 did not help on German.
    suits = len(splits.space.labels) <= MANY_LABELS
    suits = suits and looks_english(ModelSource(ENCODERS[0]), _sample_texts(splits.pool))
    return INSTRUCTION_MODELS[name] if suits else None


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


def embedding_models(splits: Splits, params: Params, model: str, asks: bool) -> list[str]:
    """Return the embedding members' models. They read one text, not pairs or candidates.

    Where the run `asks` an instruction model, the larger encoder no longer earns its time.
    """
    wanted = params.embedding.model
    if wanted == "none" or len(splits.segments) > 1:
        return []
    if wanted in ("auto", "small", "large"):
        english = ENCODERS[:1] if wanted == "small" or (asks and wanted == "auto") else ENCODERS
        return suited(english, "embedding.model", model, splits.pool)
    return [wanted] if isinstance(wanted, str) else list(dict.fromkeys(wanted))


def student_model(splits: Splits, params: Params, model: str, encoders: list[str]) -> str | None:
    """Return the student's model, if any. For `auto` it is the first of the members' `encoders`."""
    name = params.distill.model
    if name == NO_STUDENT:
        return None
    if name != "auto":
        return model if name == "same" else name
    if encoders and params.distill.layers == "auto":
        return encoders[0]
    return suited([ENGLISH], "distill.model", model, splits.pool)[0]
