"""The tuned forward pass of the BERT and RoBERTa family.

It uses the stock model's own parameters, but runs every matrix product on real tokens only,
and the last layer only at the positions that are read.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pet.neural.batch import Batch
from pet.neural.dense import Dense, frozen_dense
from pet.neural.device import Runtime

_FAMILY = {"bert", "roberta", "xlm-roberta", "camembert"}
_OUTLIER_CHANNELS = 6


def supports(config: Any) -> bool:
    return config.model_type in _FAMILY and not config.is_decoder


class _Layer:
    """A stock layer, whose four matrix products may be replaced by faster ones."""

    def __init__(self, layer: Any) -> None:
        self.stock = layer
        self.attention = attention = layer.attention.self
        self.heads = attention.num_attention_heads
        self.projections = [attention.query, attention.key, attention.value]
        self.qkv: Dense | None = None
        self.mix: Dense = layer.attention.output.dense
        self.expand: Dense = layer.intermediate.dense
        self.contract: Dense = layer.output.dense

    def freeze(self, runtime: Runtime, outliers: tuple[Tensor, Tensor]) -> None:
        stock, precision = self.stock, runtime.precision
        self.qkv = frozen_dense(self.projections, precision, outliers[0])
        self.mix = frozen_dense([stock.attention.output.dense], precision, None)
        self.expand = frozen_dense([stock.intermediate.dense], precision, outliers[1])
        self.contract = frozen_dense([stock.output.dense], precision, None)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, sees: Tensor | None) -> Tensor:
        """Attention on [sequences, heads, length, size]: the only place with padding."""
        return functional.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=None if sees is None else sees[:, None],
            dropout_p=self.attention.dropout.p if self.stock.training else 0.0,
            scale=self.attention.attention_head_size**-0.5,
        )

    def attended(self, x: Tensor, batch: Batch) -> Tensor:
        """The attention block at every token: [tokens, hidden] in and out."""
        if self.qkv:
            parts = list(batch.tokens.pad(self.qkv(x)).chunk(3, dim=-1))
        else:
            parts = [batch.tokens.pad(projection(x)) for projection in self.projections]
        query, key, value = (p.unflatten(-1, (self.heads, -1)).transpose(1, 2) for p in parts)
        context = self._attend(query, key, value, batch.sees).transpose(1, 2).flatten(2)
        return self._add(self.stock.attention.output, self.mix(batch.tokens.pack(context)), x)

    def attended_at_reads(self, x: Tensor, batch: Batch) -> Tensor:
        """The attention block at the read positions only: [tokens, hidden] to [reads, hidden].

        With so few queries, it is cheaper to carry each query through the key weights, and its
        result through the value weights, than to project every token. The key bias adds the
        same to all of a query's scores, so it drops out.
        """
        attention, at = self.attention, x.index_select(0, batch.read)
        key = attention.key.weight.unflatten(0, (self.heads, -1))
        value = attention.value.weight.unflatten(0, (self.heads, -1))
        query = attention.query(at).unflatten(-1, (self.heads, -1))
        query = batch.reads.pad(torch.einsum("rnd,ndh->rnh", query, key))
        tokens = batch.tokens.pad(x)[:, None]
        sees = batch.seen_from_reads(self.heads)
        mixed = self._attend(query.flatten(1, 2)[:, None], tokens, tokens, sees)
        mixed = batch.reads.pack(mixed.reshape(query.shape))
        context = torch.einsum("rnh,ndh->rnd", mixed, value).flatten(1) + attention.value.bias
        return self._add(self.stock.attention.output, self.mix(context), at)

    def fed_forward(self, x: Tensor) -> Tensor:
        wide = self.stock.intermediate.intermediate_act_fn(self.expand(x))
        return self._add(self.stock.output, self.contract(wide), x)

    @staticmethod
    def _add(block: Any, update: Tensor, x: Tensor) -> Tensor:
        normalised: Tensor = block.LayerNorm(x + block.dropout(update))
        return normalised


class PackedEncoder:
    def __init__(self, base: Any, frozen_layers: int, runtime: Runtime) -> None:
        self.frozen_layers = frozen_layers
        self._embeddings = base.embeddings
        self._first_position = (
            0 if base.config.model_type == "bert" else base.config.pad_token_id + 1
        )
        layers = [_Layer(layer) for layer in base.encoder.layer]
        self._lower, self._upper = layers[:frozen_layers], layers[frozen_layers:]
        self._freeze(runtime)

    @torch.no_grad()
    def _freeze(self, runtime: Runtime) -> None:
        before = self._embeddings.LayerNorm
        for layer in self._lower:
            middle = layer.stock.attention.output.LayerNorm
            layer.freeze(runtime, (_outliers(before), _outliers(middle)))
            before = layer.stock.output.LayerNorm

    def lower(self, batch: Batch) -> Tensor:
        """The embeddings and the frozen layers: [tokens, hidden]."""
        x: Tensor = self._embeddings(
            input_ids=batch.ids[None],
            token_type_ids=batch.types[None],
            position_ids=batch.positions[None] + self._first_position,
        )[0]
        for layer in self._lower:
            x = layer.fed_forward(layer.attended(x, batch))
        return x

    def __call__(self, batch: Batch) -> Tensor:
        """The last layer's output at the read positions: [reads, hidden]."""
        x = self.lower(batch) if batch.frozen is None else batch.frozen.float()
        *layers, last = self._upper
        for layer in layers:
            x = layer.fed_forward(layer.attended(x, batch))
        return last.fed_forward(last.attended_at_reads(x, batch))


def _outliers(norm: Any) -> Tensor:
    """The channels that a layer norm makes far larger than the rest (RoBERTa's reach 80x)."""
    return torch.topk(norm.weight.abs() + norm.bias.abs(), _OUTLIER_CHANNELS).indices
