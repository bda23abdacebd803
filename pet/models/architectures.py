"""Adapters that tell the packed forward pass where each family of models keeps its parts.

Most have BERT's shape: self-attention and a feed-forward block, each followed by a residual
connection and a layer norm. A model without an adapter still works, through the slower forward
pass of transformers.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn import functional

from pet.models.batch import Batch
from pet.models.packed.layers import Attention, Layer, PostNormLayer, RotaryLayer


@dataclass(frozen=True)
class Architecture:
    """The adapter of a model family. Its methods describe BERT; a subclass overrides what differs.

    `model` is a transformers model with its head, and `base` is that model's `base_model`.
    """

    name: str
    """The family's name in messages."""
    bert_shaped: ClassVar[bool] = True
    """Whether its layers are BERT's, which generation, a pooling layer and fast prediction need."""

    def layers(self, base: Any) -> Any:
        """Return the list of layers, lowest first. Each has BERT's `intermediate` and `output`."""
        return base.encoder.layer

    def attention(self, layer: Any) -> Attention:
        """Return the modules of a layer's self-attention."""
        own, residual = layer.attention.self, layer.attention.output
        return Attention([own.query, own.key, own.value], residual.dense, own.dropout, residual)

    def packed_layer(self, base: Any, layer: Any) -> Layer:
        """Return one of the stock layers on the packed path."""
        return PostNormLayer(layer, self.attention(layer), base.config.num_attention_heads)

    def final_norm(self, base: Any, hidden: Tensor) -> Tensor:
        """Apply whatever follows the top layer to [reads, hidden]."""
        return hidden

    def classifies_the_mean(self, config: Any) -> bool:
        """Tell whether the classification head reads the mean over all tokens, or the first."""
        return False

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


class ModernBert(Architecture):
    """ModernBERT normalises before each block. Its layers use no dropout, as it was published."""

    bert_shaped = False

    def layers(self, base: Any) -> Any:
        return base.layers

    def packed_layer(self, base: Any, layer: Any) -> Layer:
        return RotaryLayer(layer, base)

    def embed(self, base: Any, batch: Batch) -> Any:
        return base.embeddings(batch.ids)

    def final_norm(self, base: Any, hidden: Tensor) -> Tensor:
        normalised: Tensor = base.final_norm(hidden)
        return normalised

    def classifies_the_mean(self, config: Any) -> bool:
        return bool(config.classifier_pooling == "mean")

    def masked_lm_transform(self, model: Any, hidden: Tensor) -> Any:
        return model.head(hidden)

    def classify(self, model: Any, hidden: Tensor) -> Any:
        return model.classifier(model.drop(model.head(hidden[:, 0])))


ARCHITECTURES = {
    "bert": Architecture("BERT"),
    "roberta": Roberta("RoBERTa"),
    "xlm-roberta": Roberta("XLM-RoBERTa"),
    "camembert": Roberta("CamemBERT"),
    "mpnet": Mpnet("MPNet"),
    "modernbert": ModernBert("ModernBERT"),
}
"""The adapter for each `model_type` of transformers. Add an entry to register another."""


def adapter_of(config: Any) -> Architecture | None:
    """Return the adapter for a model's config, or None if it cannot take the packed path."""
    return None if getattr(config, "is_decoder", False) else ARCHITECTURES.get(config.model_type)


def architecture_of(config: Any) -> Architecture | None:
    """Return the adapter for a model's config, if it has one and its layers are BERT's."""
    adapter = adapter_of(config)
    return adapter if adapter and adapter.bert_shaped else None


def supported_names() -> str:
    """List the families that `architecture_of` knows, as in "BERT, RoBERTa or MPNet"."""
    *others, last = (each.name for each in ARCHITECTURES.values() if each.bert_shaped)
    return f"{', '.join(others)} or {last}"


def first_position(config: Any) -> int:
    """Return the position id of an input's first token, for a model with or without an adapter."""
    if architecture := architecture_of(config):
        return architecture.first_position(config)
    return 2 if config.pad_token_id == 1 else 0  # RoBERTa's other relatives pad with id 1 too.
