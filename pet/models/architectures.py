"""Adapters that tell the packed forward pass where each family of models keeps its parts.

The packed forward pass runs any encoder whose layers have BERT's shape: self-attention and a
feed-forward block, each followed by a residual connection and a layer norm. A model without an
adapter still works, through the slower forward pass of transformers.
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from pet.models.batch import Batch


@dataclass(frozen=True)
class Attention:
    """The modules of one layer's self-attention."""

    projections: list[nn.Linear]
    """The query, key and value projections, in that order."""
    output: nn.Linear
    dropout: nn.Dropout
    """The dropout of the attention probabilities."""
    residual: Any
    """The module whose `dropout` and `LayerNorm` are applied after `output`."""


@dataclass(frozen=True)
class Architecture:
    """The adapter of a model family. Its methods describe BERT; a subclass overrides what differs.

    `model` is a transformers model with its head, and `base` is that model's `base_model`.
    """

    name: str
    """The family's name in messages."""

    def layers(self, base: Any) -> Any:
        """Return the list of layers, lowest first. Each has BERT's `intermediate` and `output`."""
        return base.encoder.layer

    def attention(self, layer: Any) -> Attention:
        """Return the modules of a layer's self-attention."""
        own, residual = layer.attention.self, layer.attention.output
        return Attention([own.query, own.key, own.value], residual.dense, own.dropout, residual)

    def first_position(self, config: Any) -> int:
        """Return the position id of an input's first token."""
        return 0

    def embed(self, base: Any, batch: Batch) -> Any:
        """Return the input of the lowest layer, [tokens, hidden]."""
        positions = batch.positions[None] + self.first_position(base.config)
        return base.embeddings(
            input_ids=batch.ids[None], token_type_ids=batch.types[None], position_ids=positions
        )[0]

    def attention_bias(self, base: Any, batch: Batch) -> Tensor | None:
        """Return what every layer adds to its attention scores, [inputs, heads, length, length]."""
        return None

    def shared_modules(self, base: Any) -> list[nn.Module]:
        """Return the modules, besides the embeddings, that must be frozen with the lower layers."""
        return []

    def masked_lm_transform(self, model: Any, hidden: Tensor) -> Any:
        """Apply the masked-language-model head to [reads, hidden], up to its output embeddings."""
        return model.cls.predictions.transform(hidden)

    def classify(self, model: Any, hidden: Tensor) -> Any:
        """Apply the classification head, from [inputs, 1, hidden] to [inputs, labels]."""
        return model.classifier(model.dropout(model.base_model.pooler(hidden)))

    def classification_head(self, model: Any) -> tuple[nn.Linear, Any, nn.Linear]:
        """Return the classification head's first linear map, its activation and its second map."""
        return model.base_model.pooler.dense, functional.tanh, model.classifier


class Roberta(Architecture):
    """RoBERTa numbers its positions from after the padding id, and has heads of its own."""

    def first_position(self, config: Any) -> int:
        return int(config.pad_token_id) + 1

    def masked_lm_transform(self, model: Any, hidden: Tensor) -> Any:
        return model.lm_head.layer_norm(functional.gelu(model.lm_head.dense(hidden)))

    def classify(self, model: Any, hidden: Tensor) -> Any:
        return model.classifier(hidden)

    def classification_head(self, model: Any) -> tuple[nn.Linear, Any, nn.Linear]:
        return model.classifier.dense, functional.tanh, model.classifier.out_proj


class Mpnet(Roberta):
    """MPNet adds a learnt bias for the distance between two tokens, which all its layers share."""

    def attention(self, layer: Any) -> Attention:
        own = layer.attention.attn
        return Attention([own.q, own.k, own.v], own.o, own.dropout, layer.attention)

    def attention_bias(self, base: Any, batch: Batch) -> Any:
        positions = batch.tokens.pad(batch.positions)
        buckets = base.encoder.relative_position_bucket(positions[:, None] - positions[:, :, None])
        return base.encoder.relative_attention_bias(buckets).permute(0, 3, 1, 2).contiguous()

    def shared_modules(self, base: Any) -> list[nn.Module]:
        return [base.encoder.relative_attention_bias]


ARCHITECTURES = {
    "bert": Architecture("BERT"),
    "roberta": Roberta("RoBERTa"),
    "xlm-roberta": Roberta("XLM-RoBERTa"),
    "camembert": Roberta("CamemBERT"),
    "mpnet": Mpnet("MPNet"),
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
