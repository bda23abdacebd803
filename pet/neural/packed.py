"""The tuned forward pass of the BERT and RoBERTa family, and of MPNet.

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

_FAMILY = {"bert", "roberta", "xlm-roberta", "camembert", "mpnet"}
_OUTLIER_CHANNELS = 6


def supports(config: Any) -> bool:
    return config.model_type in _FAMILY and not getattr(config, "is_decoder", False)


class Layer:
    """A stock layer, whose four matrix products may be replaced by faster ones."""

    def __init__(self, layer: Any) -> None:
        self.stock = layer
        if hasattr(layer.attention, "attn"):  # MPNet has the same parts under other names.
            self.attention = own = layer.attention.attn
            self.after = layer.attention
            self.projections, self.mixing = [own.q, own.k, own.v], own.o
        else:
            self.attention = own = layer.attention.self
            self.after = layer.attention.output
            self.projections, self.mixing = [own.query, own.key, own.value], self.after.dense
        self.heads = own.num_attention_heads
        self.qkv: Dense | None = None
        self.mix: Dense = self.mixing
        self.expand: Dense = layer.intermediate.dense
        self.contract: Dense = layer.output.dense

    def freeze(self, runtime: Runtime, outliers: tuple[Tensor, Tensor]) -> None:
        stock, precision = self.stock, runtime.precision
        self.qkv = frozen_dense(self.projections, precision, outliers[0])
        self.mix = frozen_dense([self.mixing], precision, None)
        self.expand = frozen_dense([stock.intermediate.dense], precision, outliers[1])
        self.contract = frozen_dense([stock.output.dense], precision, None)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        """Attention on [sequences, heads, length, size]: the only place with padding."""
        return functional.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=mask,
            dropout_p=self.attention.dropout.p if self.stock.training else 0.0,
            scale=self.attention.attention_head_size**-0.5,
        )

    def __call__(self, x: Tensor, batch: Batch, mask: Tensor | None) -> Tensor:
        """The layer at every token: [tokens, hidden] in and out."""
        if self.qkv:
            parts = list(batch.tokens.pad(self.qkv(x)).chunk(3, dim=-1))
        else:
            parts = [batch.tokens.pad(projection(x)) for projection in self.projections]
        query, key, value = (p.unflatten(-1, (self.heads, -1)).transpose(1, 2) for p in parts)
        context = self._attend(query, key, value, mask).transpose(1, 2).flatten(2)
        return self._finish(batch.tokens.pack(context), x)

    def at_reads(self, x: Tensor, batch: Batch, mask: Tensor | None) -> Tensor:
        """The layer at the read positions only: [tokens, hidden] to [reads, hidden].

        With so few queries, it is cheaper to carry each query through the key weights, and its
        result through the value weights, than to project every token. The key bias adds the
        same to all of a query's scores, so it drops out.
        """
        (to_query, to_key, to_value), at = self.projections, x.index_select(0, batch.read)
        key = to_key.weight.unflatten(0, (self.heads, -1))
        value = to_value.weight.unflatten(0, (self.heads, -1))
        query = to_query(at).unflatten(-1, (self.heads, -1))
        query = batch.reads.pad(torch.einsum("rnd,ndh->rnh", query, key))
        tokens = batch.tokens.pad(x)[:, None]
        if mask is not None and mask.shape[2] > 1:
            rows = batch.tokens.pack(mask.transpose(1, 2)).index_select(0, batch.read)
            mask = batch.reads.pad(rows.expand(-1, self.heads, -1), 1).flatten(1, 2)[:, None]
        mixed = self._attend(query.flatten(1, 2)[:, None], tokens, tokens, mask)
        mixed = batch.reads.pack(mixed.reshape(query.shape))
        context = torch.einsum("rnh,ndh->rnd", mixed, value).flatten(1) + to_value.bias
        return self._finish(context, at)

    def _finish(self, context: Tensor, x: Tensor) -> Tensor:
        x = self._add(self.after, self.mix(context), x)
        wide = self.stock.intermediate.intermediate_act_fn(self.expand(x))
        return self._add(self.stock.output, self.contract(wide), x)

    @staticmethod
    def _add(block: Any, update: Tensor, x: Tensor) -> Tensor:
        normalised: Tensor = block.LayerNorm(x + block.dropout(update))
        return normalised


class PackedEncoder:
    def __init__(self, base: Any, frozen_layers: int, runtime: Runtime) -> None:
        self.frozen_layers = frozen_layers
        self._embeddings, self._stack = base.embeddings, base.encoder
        self._first_position = (
            0 if base.config.model_type == "bert" else base.config.pad_token_id + 1
        )
        layers = [Layer(layer) for layer in base.encoder.layer]
        self._lower, self._upper = layers[:frozen_layers], layers[frozen_layers:]
        self._freeze(runtime)

    @torch.no_grad()
    def _freeze(self, runtime: Runtime) -> None:
        before = self._embeddings.LayerNorm
        for layer in self._lower:
            layer.freeze(runtime, (_outliers(before), _outliers(layer.after.LayerNorm)))
            before = layer.stock.output.LayerNorm

    def _mask(self, batch: Batch) -> Tensor | None:
        """[sequences, heads or 1, queries or 1, keys]. MPNet's holds a bias for each distance."""
        sees = None if batch.sees is None else batch.sees[:, None]
        if not hasattr(self._stack, "relative_attention_bias"):
            return sees
        places = batch.tokens.pad(batch.positions)
        buckets = self._stack.relative_position_bucket(places[:, None] - places[:, :, None])
        bias: Tensor = self._stack.relative_attention_bias(buckets).permute(0, 3, 1, 2).contiguous()
        return bias if sees is None else bias.masked_fill(~sees, -torch.inf)

    def lower(self, batch: Batch) -> Tensor:
        """The embeddings and the frozen layers: [tokens, hidden]."""
        x: Tensor = self._embeddings(
            input_ids=batch.ids[None],
            token_type_ids=batch.types[None],
            position_ids=batch.positions[None] + self._first_position,
        )[0]
        mask = self._mask(batch)
        for layer in self._lower:
            x = layer(x, batch, mask)
        return x

    def __call__(self, batch: Batch) -> Tensor:
        """The last layer's output at the read positions: [reads, hidden]."""
        x = self.lower(batch) if batch.frozen is None else batch.frozen.float()
        if not self._upper:
            return x.index_select(0, batch.read)
        (*layers, last), mask = self._upper, self._mask(batch)
        for layer in layers:
            x = layer(x, batch, mask)
        return last.at_reads(x, batch, mask)


def _outliers(norm: Any) -> Tensor:
    """The channels that a layer norm makes far larger than the rest (RoBERTa's reach 80x)."""
    return torch.topk(norm.weight.abs() + norm.bias.abs(), _OUTLIER_CHANNELS).indices
