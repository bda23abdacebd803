"""A pretrained model by name or folder: its config and tokenizer first, its weights on demand."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoConfig,
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.utils import logging

from pet.numeric.encoding import Encoder
from pet.values.errors import PetError, listing
from pet.values.hashing import fingerprint, fingerprint_files

# A classifier's folder from elsewhere may neither unpickle weights nor name a kernel to fetch.
_UNTRUSTED = {"use_safetensors": True, "attn_implementation": "eager"}


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the loading reports and bars of transformers: we check what they say ourselves."""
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


def _is_downloaded(name: str) -> bool:
    """Such a model is used as it is: with no request to the hub, and at one revision throughout."""
    if Path(name).is_dir():
        return False
    needed = ("model.safetensors", "config.json", "tokenizer_config.json", "tokenizer.json")
    # The cache also knows which files a model does not have.
    weights, *others = (try_to_load_from_cache(name, file) for file in needed)
    return isinstance(weights, str) and None not in others


def _state(name: str) -> tuple[object, ...]:
    """What changes when a local model's files do."""
    paths = sorted(Path(name).absolute().iterdir()) if Path(name).is_dir() else []
    return tuple(
        (path, (now := path.stat()).st_ino, now.st_size, now.st_ctime_ns) for path in paths
    )


@lru_cache(8)  # Each step opens its models, and a tokenizer takes half a second to read.
def _open(name: str, state: object) -> tuple[Any, Any]:
    options = {"trust_remote_code": False, "local_files_only": _is_downloaded(name)}
    return AutoConfig.from_pretrained(name, **options), AutoTokenizer.from_pretrained(
        name, **options
    )


@lru_cache(8)
def _digest(name: str, state: object) -> str:
    return fingerprint_files(path for path in Path(name).iterdir() if path.is_file())


class Checkpoint:
    def __init__(self, name: str, setting: str) -> None:
        """`setting` is where the user gave this name, for messages."""
        self.name, self.setting = name, setting
        self._continued: PathLike[str] | None = None
        self._source: str | PathLike[str] = name
        self._commit: str | None = None
        self._at_home = True
        with self._loading():
            self.config, self.tokenizer = _open(name, _state(name))
        if not self.tokenizer.is_fast or len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise self._unfit("has no tokenizer that the tokenizers library can run")

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            with quiet():
                yield
        except (OSError, ValueError, SafetensorError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise PetError(
                f"Cannot load {self.setting} {self.name!r}: {cause}. "
                "Give a folder or a model's name on huggingface.co, and check the connection."
            ) from None

    def _unfit(self, reason: str) -> PetError:
        return PetError(f"The {self.setting} {self.name!r} {reason}. Choose another.")

    @property
    def public_name(self) -> str:
        """The name, without the path of a local folder."""
        return Path(self.name).resolve().name if Path(self.name).is_dir() else self.name

    def continued(self, weights: Path | None) -> "Checkpoint":
        """This model, with the weights that continued pretraining changed, if there are any."""
        other = copy(self)
        other._continued = weights
        return other

    @cached_property
    def published(self) -> str:
        """The hub's commit, or a digest of a local folder's files."""
        if Path(self.name).is_dir():
            return _digest(self.name, _state(self.name))
        return Path(hf_hub_download(self.name, "config.json", local_files_only=True)).parent.name

    def revision(self, layers: int | None = None) -> str:
        """What decides the weights; or only those of the embeddings and the lowest `layers`."""
        if self._continued:
            lower = ("embeddings.", *(f".layer.{number}." for number in range(layers or 0)))
            with safe_open(self._continued, "pt") as file:
                names = file.keys()
            if layers is None or any(part in name for name in names for part in lower):
                return fingerprint(self.published, fingerprint_files([Path(self._continued)]))
        return self.published

    def shipped(self, ship: Callable[[Path], PathLike[str]]) -> "Checkpoint":
        """For another machine, which gets our files, or fetches the same commit from the hub."""
        other = copy(self)
        other._at_home = False
        if Path(self.name).is_dir():
            other._source = ship(Path(self.name))
        else:
            other._commit = self.published
        other._continued = self._continued and ship(Path(self._continued))
        return other

    def encoder(self, max_length: int) -> Encoder:
        """An encoder for `max_length` tokens, or as many as the model takes."""
        positions = getattr(self.config, "max_position_embeddings", max_length)
        if self.config.model_type != "bert" and self.config.pad_token_id == 1:
            positions -= 2  # RoBERTa and its relatives number positions from 2.
        return Encoder(self.tokenizer, min(max_length, self.tokenizer.model_max_length, positions))

    def require_masked_lm(self) -> None:
        if type(self.config) not in MODEL_FOR_MASKED_LM_MAPPING or not self.tokenizer.mask_token:
            raise self._unfit("is not a masked language model, such as RoBERTa or BERT")

    def require_classifier(self) -> None:
        supported = type(self.config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
        if not supported or self.tokenizer.pad_token is None:
            raise self._unfit("cannot be a sequence classifier, as encoders such as BERT can")

    def masked_lm(self, stored: bool = False) -> Any:
        model, missing = self._load(AutoModelForMaskedLM, **(_UNTRUSTED if stored else {}))
        if missing:
            raise self._unfit(
                "has no pretrained masked-language-model head, so it cannot fill a blank "
                f"(it lacks {listing(missing, 2)})"
            )
        return model

    def bare(self) -> Any:
        """The encoder, with no head."""
        return self._load(AutoModel)[0]

    def classifier(self, labels: list[str] | None = None, multi_label: bool = False) -> Any:
        """With `labels`, a classifier to be trained for them; without, the one that was saved."""
        if labels is None:
            model, missing = self._load(AutoModelForSequenceClassification, **_UNTRUSTED)
            if missing:
                raise self._unfit(f"lacks the weights {listing(missing, 2)}")
            return model
        kind = "multi" if multi_label else "single"
        return self._load(
            AutoModelForSequenceClassification,
            id2label=dict(enumerate(labels)),
            label2id={label: index for index, label in enumerate(labels)},
            # One output is a candidate's score.
            problem_type=f"{kind}_label_classification" if labels[1:] else None,
            ignore_mismatched_sizes=True,
        )[0]

    def _load(self, kind: Any, **options: Any) -> tuple[Any, list[str]]:
        with self._loading():
            model, info = kind.from_pretrained(
                os.fspath(self._source),
                revision=self._commit,
                local_files_only=self._at_home and _is_downloaded(self.name),
                dtype=torch.float32,
                output_loading_info=True,
                trust_remote_code=False,
                use_kernels=False,  # By default, transformers may fetch compiled code from the hub.
                **options,
            )
        if self._continued:
            # A classifier has no place for the language-model head.
            model.load_state_dict(load_file(os.fspath(self._continued)), strict=False)
        return model, sorted(info["missing_keys"])
