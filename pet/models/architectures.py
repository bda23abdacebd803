"""Adapters that tell the packed forward pass where each family of models keeps its parts.

The packed forward pass runs any encoder whose layers have BERT's shape: self-attention and a
feed-forward block, each followed by a residual connection and a layer norm. A model without an
adapter still works, through the slower forward pass of transformers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from pet.models.batch import Batch


@dataclass(frozen=True)
class Attention:
    """The modules of one layer's self-attention."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    output: nn.Linear
    dropout: nn.Dropout
    """The dropout of the attention probabilities."""
    residual: Any
    """The module whose `dropout` and `LayerNorm` are applied after `output`."""


class Architecture:
    """The adapter of a model family. Its methods describe BERT; a subclass overrides what differs.

    `model` is a transformers model with its head, and `base` is that model's `base_model`.
    """

    name = "BERT"
    """The family's name in messages."""
    has_attention_bias = False
    """Whether `attention_bias` is added to the attention scores of every layer."""

    def layers(self, base: Any) -> nn.ModuleList:
        """Return the stack of layers, lowest first. Each has BERT's `intermediate` and `output`."""
        layers: nn.ModuleList = base.encoder.layer
        return layers

    def attention(self, layer: Any) -> Attention:
        """Return the modules of a layer's self-attention."""
        own, residual = layer.attention.self, layer.attention.output
        return Attention(own.query, own.key, own.value, residual.dense, own.dropout, residual)

    def first_position(self, config: Any) -> int:
        """Return the position id of an input's first token."""
        return 0

    def embed(self, base: Any, batch: Batch) -> Tensor:
        """Return the input of the lowest layer, [tokens, hidden]."""
        embedded: Tensor = base.embeddings(
            input_ids=batch.ids[None],
            token_type_ids=batch.types[None],
            position_ids=batch.positions[None] + self.first_position(base.config),
        )
        return embedded[0]

    def attention_bias(self, base: Any, positions: Tensor) -> Tensor:
        """Map positions, [sequences, length], to a bias, [sequences, heads, length, length]."""
        raise NotImplementedError

    def shared_modules(self, base: Any) -> list[nn.Module]:
        """Return the modules, besides the embeddings, on which frozen layers' output depends."""
        return []

    def masked_lm_transform(self, model: Any, hidden: Tensor) -> Tensor:
        """Apply the masked-language-model head up to its output embeddings, to [reads, hidden]."""
        transformed: Tensor = model.cls.predictions.transform(hidden)
        return transformed

    def classify(self, model: Any, hidden: Tensor) -> Tensor:
        """Apply the classification head: [sequences, 1, hidden] to [sequences, labels]."""
        logits: Tensor = model.classifier(model.dropout(model.base_model.pooler(hidden)))
        return logits

    def classification_head(self, model: Any) -> tuple[Any, Callable[[Tensor], Tensor], Any]:
        """Return the classification head's first linear map, its activation and its second map."""
        return model.base_model.pooler.dense, functional.tanh, model.classifier


class Roberta(Architecture):
    """RoBERTa numbers its positions from after the padding id, and has heads of its own."""

    name = "RoBERTa"

    def first_position(self, config: Any) -> int:
        return int(config.pad_token_id) + 1

    def masked_lm_transform(self, model: Any, hidden: Tensor) -> Tensor:
        transformed: Tensor = model.lm_head.layer_norm(functional.gelu(model.lm_head.dense(hidden)))
        return transformed

    def classify(self, model: Any, hidden: Tensor) -> Tensor:
        logits: Tensor = model.classifier(hidden)
        return logits

    def classification_head(self, model: Any) -> tuple[Any, Callable[[Tensor], Tensor], Any]:
        return model.classifier.dense, functional.tanh, model.classifier.out_proj


class XlmRoberta(Roberta):
    """XLM-RoBERTa is built as RoBERTa is."""

    name = "XLM-RoBERTa"


class Camembert(Roberta):
    """CamemBERT is built as RoBERTa is."""

    name = "CamemBERT"


class Mpnet(Roberta):
    """MPNet adds a learnt bias for the distance between two tokens, which all its layers share."""

    name = "MPNet"
    has_attention_bias = True

    def attention(self, layer: Any) -> Attention:
        own = layer.attention.attn
        return Attention(own.q, own.k, own.v, own.o, own.dropout, layer.attention)

    def attention_bias(self, base: Any, positions: Tensor) -> Tensor:
        buckets = base.encoder.relative_position_bucket(positions[:, None] - positions[:, :, None])
        bias: Tensor = base.encoder.relative_attention_bias(buckets)
        return bias.permute(0, 3, 1, 2).contiguous()

    def shared_modules(self, base: Any) -> list[nn.Module]:
        return [base.encoder.relative_attention_bias]


ARCHITECTURES: dict[str, Architecture] = {
    "bert": Architecture(),
    "roberta": Roberta(),
    "xlm-roberta": XlmRoberta(),
    "camembert": Camembert(),
    "mpnet": Mpnet(),
}
"""The adapter for each `model_type` of transformers. Add an entry to register another."""


def architecture_of(config: Any) -> Architecture | None:
    """Return the adapter for a model's config, or None if it cannot take the packed path."""
    return None if getattr(config, "is_decoder", False) else ARCHITECTURES.get(config.model_type)


def supported_names() -> str:
    """List the families that have an adapter, as in "BERT, RoBERTa or MPNet"."""
    *others, last = (architecture.name for architecture in ARCHITECTURES.values())
    return f"{', '.join(others)} or {last}"


def first_position(config: Any) -> int:
    """Return the position id of an input's first token, for a model with or without an adapter."""
    if architecture := architecture_of(config):
        return architecture.first_position(config)
    return 2 if config.pad_token_id == 1 else 0  # RoBERTa's other relatives pad with id 1 too.
