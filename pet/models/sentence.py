"""How a sentence encoder turns a text into one vector, read from its own configuration.

The files are those that sentence-transformers writes. A model without them is pooled by the mean.
"""

import io
import json
import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.arrays import Floats
from pet.config.patterns import Template
from pet.errors import PetError
from pet.models.network import POOLINGS
from pet.models.source import ModelSource
from pet.text.encoding import Encoder
from pet.text.tokens import Tokens

_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# The E5 models expect this prompt, which their model cards state and their files often do not.
_E5_PROMPT = "query: "
_E5_NAME = re.compile(r"\be5-(small|base|large)(?!-instruct)", re.IGNORECASE)


class _Dense(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        inputs, outputs = config["in_features"], config["out_features"]
        linear = partial(nn.Linear, inputs, outputs, device="meta")
        self.linear = linear(bias=config.get("bias", True))
        # Only torch's own activations are looked up, so that no file can name code to run.
        name = config.get("activation_function", "Tanh").rpartition(".")[2]
        self.activation = getattr(nn, name)()
        self.residual: nn.Module | None = None
        if config.get("use_residual"):
            self.residual = nn.Identity() if inputs == outputs else linear(bias=False)

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.activation(self.linear(x))
        return output + self.residual(x) if self.residual else output


def _layer_norm(config: dict[str, Any]) -> nn.Module:
    return nn.Sequential(OrderedDict(norm=nn.LayerNorm(config["dimension"])))


class _Normalize(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return functional.normalize(x)


_MODULES: dict[str, Callable[[Any], nn.Module]] = {"Dense": _Dense, "LayerNorm": _layer_norm}


@dataclass(frozen=True)
class SentenceModules:
    """The prompt that goes before a text, the pooling, and the layers that follow the pooling."""

    prompt: str
    pools_prompt: bool
    lower_case: bool
    max_length: int | None
    poolings: list[str]
    layers: nn.Sequential
    files: dict[str, bytes]
    """The files that all this was read from, which a saved ensemble needs."""

    @classmethod
    def load(cls, source: ModelSource, unpickle: bool = True) -> "SentenceModules":
        """Read the model's configuration, and refuse a module that cannot be reproduced.

        Older models keep a module's tensors in a pickle. A saved classifier never does.
        """
        files: dict[str, bytes] = {}

        def read(name: str, parse: Callable[[bytes], Any] = json.loads) -> Any:
            if not (path := source.file(name)):
                return {}
            with source.loading():
                files[name] = path.read_bytes()
                return parse(files[name])

        pooling: dict[str, Any] = {}
        layers = nn.Sequential()
        modules = read("modules.json")
        for module in modules:
            kind = module["type"].rpartition(".")[2]
            path = Path(module["path"]).name
            if kind == "Pooling" and (pooling := read(f"{path}/config.json")):
                continue
            if kind == "Normalize":
                layers.append(_Normalize())
            elif kind in _MODULES and (
                weights := read(f"{path}/model.safetensors", safetensors.torch.load)
                or (unpickle and read(f"{path}/pytorch_model.bin", _unpickle_tensors))
            ):
                files.pop(f"{path}/pytorch_model.bin", None)
                files[f"{path}/model.safetensors"] = safetensors.torch.save(weights)
                layers.append(layer := _MODULES[kind](read(f"{path}/config.json")))
                layer.load_state_dict({k: v.float() for k, v in weights.items()}, assign=True)
            elif kind not in ("Transformer", "Dropout"):
                raise PetError(
                    f"The {source.setting} {source.name!r} has the module {path!r} ({kind}), "
                    "which is not supported or lacks its files. Choose another model."
                )
        flagged = [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(flag)]
        modes = pooling.get("pooling_mode") or flagged or "mean"
        text = read("sentence_bert_config.json") if modules else {}
        prompts = read("config_sentence_transformers.json") if modules else {}
        found = cls(
            prompt=_prompt(prompts, source),
            pools_prompt=pooling.get("include_prompt", True),
            lower_case=text.get("do_lower_case", False),
            max_length=text.get("max_seq_length"),
            poolings=[modes] if isinstance(modes, str) else modes,
            layers=layers,
            files=files,
        )
        if not POOLINGS.keys() >= set(found.poolings):
            raise PetError(f"{source.name!r} pools by {modes!r}, which is not supported.")
        return found

    def save(self, folder: Path) -> None:
        """Write the modules' files beside a saved encoder."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)

    def encode(self, texts: Sequence[str], encoder: Encoder) -> list[Tokens]:
        """Tokenize each text after the prompt. An input is read at the tokens that are pooled."""
        case = str.lower if self.lower_case else str
        rows = [{"text": case(self.prompt + text)} for text in texts]
        first = 0
        if self.prompt and not self.pools_prompt:
            prompt = encoder.tokenizer(case(self.prompt)).input_ids
            first = len(prompt[:-1] if prompt[-1] in encoder.tokenizer.all_special_ids else prompt)
        return [
            replace(tokens, read=np.arange(min(first, len(tokens) - 1), len(tokens)))
            for tokens in encoder.encode(Template.parse("{text}"), rows)
        ]

    @torch.no_grad()
    def finish(self, pooled: Floats) -> Floats:
        """Turn pooled outputs, [texts, hidden * poolings], into embeddings of length 1."""
        return functional.normalize(self.layers(torch.tensor(pooled))).numpy()


def _unpickle_tensors(content: bytes) -> Any:
    return torch.load(io.BytesIO(content), "cpu", weights_only=True)


def _prompt(config: dict[str, Any], source: ModelSource) -> str:
    """Return the model's default prompt, or else the one that it has for classification."""
    prompts = {name.casefold(): text for name, text in (config.get("prompts") or {}).items()}
    default = (config.get("default_prompt_name") or "classification").casefold()
    if prompts.get(default):
        return str(prompts[default])
    # In the hub's cache, the model's name is two folders above its files.
    parts = Path(source.name).resolve().parts
    name = parts[-3] if parts[-2:-1] == ("snapshots",) else source.public_name
    return _E5_PROMPT if prompts.get("query") == _E5_PROMPT or _E5_NAME.search(name) else ""
