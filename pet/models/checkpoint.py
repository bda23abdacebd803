"""A pretrained model by name or folder: its config and tokenizer first, its weights on demand."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.utils import logging

from pet.errors import PetError, listing
from pet.models.architectures import first_position
from pet.models.device import seeded
from pet.models.source import ModelSource
from pet.runtime.hashing import fingerprint, fingerprint_files
from pet.text.encoding import Encoder

# A classifier's folder from elsewhere may neither unpickle weights nor name a kernel to fetch.
_UNTRUSTED: dict[str, Any] = {"use_safetensors": True, "attn_implementation": "eager"}


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the loading reports and progress bars of transformers inside the block.

    What matters in those reports is checked by `Checkpoint` itself.
    """
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(
        lambda make, args, kwargs: make(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


@lru_cache(8)  # Each step opens its models, and a tokenizer takes half a second to read.
def _open(source: ModelSource, revision: str) -> tuple[Any, Any]:
    options: dict[str, Any] = {"trust_remote_code": False}
    if not source.is_local:
        options |= {"revision": revision, "local_files_only": source.is_downloaded()}
    config = AutoConfig.from_pretrained(source.location, **options)
    tokenizer = AutoTokenizer.from_pretrained(source.location, **options)
    if getattr(config, "pad_token_id", None) is None:
        config.pad_token_id = tokenizer.pad_token_id
    return config, tokenizer


class Checkpoint:
    """A pretrained model at one revision. Its weights are loaded only when they are asked for.

    `setting` is the setting in which the user gave `name`, for messages. `stored` says that `name`
    is a folder inside a saved classifier, whose files are not trusted.
    """

    def __init__(self, name: str, setting: str, stored: bool = False) -> None:
        self.source = source = ModelSource(name, setting)
        self.name, self.setting, self._stored = name, setting, stored
        self.public_name = source.public_name
        self.published = source.revision()
        """The hub's commit, or a digest of a local folder's files."""
        self._folder: PathLike[str] | None = Path(name) if source.is_local else None
        self._continued: PathLike[str] | None = None
        with source.loading(), quiet():
            self.config, self.tokenizer = _open(source, self.published)
        # Without its files, transformers makes up a tokenizer that knows no word.
        files = ["tokenizer.json", *self.tokenizer.vocab_files_names.values()]
        if not (self.tokenizer.is_fast and any(map(source.file, files))):
            raise self._unfit("has no tokenizer file that the tokenizers library can run")

    def _unfit(self, reason: str) -> PetError:
        cure = "Copy its folder again whole, or choose" if self._folder else "Choose"
        return PetError(f"The {self.setting} {self.name!r} {reason}. {cure} another model.")

    def continued(self, weights: Path | None) -> "Checkpoint":
        """Return this model with the weights that continued pretraining changed, if any."""
        other = copy(self)
        other._continued = weights
        return other

    def revision(self, layers: int | None = None) -> str:
        """Return a fingerprint of the weights.

        With `layers`, it changes only if the embeddings or that many of the lowest layers do.
        """
        if self._continued:
            lower = ("embeddings.", *(f".{number}." for number in range(layers or 0)))
            with safe_open(self._continued, "pt") as file:
                names = file.keys()
            if layers is None or any(part in name for name in names for part in lower):
                return fingerprint(self.published, fingerprint_files([Path(self._continued)]))
        return self.published

    def shipped(self, ship: Callable[[Path], PathLike[str]]) -> "Checkpoint":
        """Return a copy for another machine, to which `ship` sends any local files.

        That machine fetches a hub model itself, at the same commit.
        """
        other = copy(self)
        other._folder = self._folder and ship(Path(self._folder))
        other._continued = self._continued and ship(Path(self._continued))
        return other

    def encoder(self, max_length: int) -> Encoder:
        """Return an encoder for `max_length` tokens, or for as many as the model takes."""
        positions = getattr(self.config, "max_position_embeddings", max_length)
        positions -= first_position(self.config)
        return Encoder(self.tokenizer, min(max_length, self.tokenizer.model_max_length, positions))

    def require_masked_lm(self) -> None:
        """Refuse a model that cannot fill a blank, without loading its weights."""
        if type(self.config) not in MODEL_FOR_MASKED_LM_MAPPING or not self.tokenizer.mask_token:
            raise self._unfit("is not a masked language model, such as RoBERTa or BERT")

    def require_classifier(self) -> None:
        """Refuse a model that cannot be a sequence classifier, without loading its weights."""
        supported = type(self.config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
        if not supported or self.tokenizer.pad_token is None or self.config.is_encoder_decoder:
            raise self._unfit("cannot be a sequence classifier, as encoders such as BERT can")

    def masked_lm(self) -> Any:
        """Load the model with its pretrained masked-language-model head."""
        model, missing = self._load(AutoModelForMaskedLM)
        if missing:
            raise self._unfit(
                "has no pretrained masked-language-model head, so it cannot fill a blank "
                f"(it lacks {listing(missing, 2)})"
            )
        return model

    def require_generator(self) -> None:
        """Refuse a model that cannot write an answer."""
        encoder_only = type(self.config) in MODEL_FOR_MASKED_LM_MAPPING
        causal = type(self.config) in MODEL_FOR_CAUSAL_LM_MAPPING and not encoder_only
        sequences = type(self.config) in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        if not (causal or sequences) or self.tokenizer.eos_token is None:
            raise self._unfit("is no sequence-to-sequence or causal model, such as Flan-T5")

    def generator(self) -> Any:
        """Load it as a sequence-to-sequence model if it is one, and otherwise as a causal one."""
        kind = AutoModelForSeq2SeqLM if self.config.is_encoder_decoder else AutoModelForCausalLM
        model, missing = self._load(kind)
        if missing:
            raise self._unfit(f"cannot write an answer, as it lacks {listing(missing, 2)}")
        return model

    def bare(self) -> Any:
        """Load the encoder, with no head."""
        return self._load(AutoModel)[0]

    def classifier(
        self, labels: list[str] | None = None, multi_label: bool = False, seed: int = 0
    ) -> Any:
        """Load the model as a sequence classifier.

        With `labels`, it gets a new head for them, whose weights `seed` decides. Without, it is a
        saved classifier and keeps its head.
        """
        if labels is None:
            model, missing = self._load(AutoModelForSequenceClassification, **_UNTRUSTED)
            if missing:
                raise self._unfit(f"lacks the weights {listing(missing, 2)}")
            return model
        kind = "multi" if multi_label else "single"
        return self._load(
            AutoModelForSequenceClassification,
            seed,
            id2label=dict(enumerate(labels)),
            label2id={label: index for index, label in enumerate(labels)},
            # One output is a candidate's score.
            problem_type=f"{kind}_label_classification" if labels[1:] else None,
            ignore_mismatched_sizes=True,
        )[0]

    def _load(self, kind: Any, seed: int = 0, **options: Any) -> tuple[Any, list[str]]:
        """Return the model, and the names of the head's weights that the checkpoint lacks."""
        if self._stored:
            options |= _UNTRUSTED
        if not self._folder:
            options |= {"revision": self.published, "local_files_only": self.source.is_downloaded()}
        with self.source.loading(), quiet(), seeded(seed):
            model, info = kind.from_pretrained(
                os.fspath(self._folder or self.source.location),
                pad_token_id=self.config.pad_token_id,
                dtype=torch.float32,
                output_loading_info=True,
                trust_remote_code=False,
                use_kernels=False,  # By default, transformers may fetch compiled code from the hub.
                **options,
            )
        missing = sorted({*info["missing_keys"], *(key for key, *_ in info["mismatched_keys"])})
        encoder = "" if model.base_model is model else f"{model.base_model_prefix}."
        if lacking := [key for key in missing if key.startswith(encoder) and "pooler" not in key]:
            raise self._unfit(f"lacks weights that its config calls for ({listing(lacking, 2)})")
        if self._continued:
            # A classifier has no place for the language-model head.
            model.load_state_dict(load_file(os.fspath(self._continued)), strict=False)
        return model, missing
