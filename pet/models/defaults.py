"""Which pretrained models can read the data, and which ones `auto` stands for."""

import re
from collections.abc import Sequence

from pet.config.params import Params
from pet.data.example import Example
from pet.errors import PetError
from pet.models.checkpoint import Checkpoint
from pet.steps.lineup import has_embeddings
from pet.steps.workspace import Workspace

ENGLISH_CLOZE = "FacebookAI/roberta-base"
"""The default `model`, which a user may have left in place for texts in another language."""
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ENCODERS = ("intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2")
"""For English, smallest first. The first knows sentiment; the second tells many labels apart."""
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


def _named(name: str, setting: str, texts: list[str]) -> Checkpoint:
    checkpoint = Checkpoint(name, setting)
    checkpoint.require_classifier()
    require_readable(checkpoint, texts)
    return checkpoint


def suited(
    english: Sequence[str], setting: str, params: Params, rows: list[Example]
) -> list[Checkpoint]:
    """The `english` models if the texts look English, else a small multilingual one, or `model`."""
    texts = sample_texts(rows)
    if looks_english(first := Checkpoint(english[0], setting), texts):
        return [first, *(Checkpoint(name, setting) for name in english[1:])]
    # A model made for the language is far better than the small multilingual one.
    if (
        params.model == ENGLISH_CLOZE
        or len(Checkpoint(params.model, "model").tokenizer) > _MANY_LANGUAGES
    ):
        multilingual = Checkpoint(MULTILINGUAL, setting)
        if _unknown_share(multilingual, texts) <= _MAX_UNKNOWN:
            return [multilingual]
    return [_named(params.model, setting, texts)]


def embedding_checkpoints(workspace: Workspace, params: Params) -> list[Checkpoint]:
    if not has_embeddings(workspace, params):
        return []
    wanted, setting, rows = params.embedding.model, "embedding.model", workspace.pool()
    if wanted in ("auto", "small"):
        return suited(ENCODERS[: 1 if wanted == "small" else None], setting, params, rows)
    names = [wanted] if isinstance(wanted, str) else dict.fromkeys(wanted)
    return [_named(name, setting, sample_texts(rows)) for name in names]


def student_checkpoints(workspace: Workspace, params: Params) -> list[Checkpoint]:
    """`distill.model`. For `auto`, the embedding members' models, which have read the pool."""
    name, rows = params.distill.model, workspace.pool()
    if name != "auto":
        return [
            _named(params.model if name == "same" else name, "distill.model", sample_texts(rows))
        ]
    found = embedding_checkpoints(workspace, params) if params.distill.layers == "auto" else []
    return found or suited([ENGLISH], "distill.model", params, rows)
