"""The two shapes of transformer layer: normalised after each block, as in BERT, or before it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.models.batch import Batch, Ragged
from pet.models.packed.dense import Dense, trained_dense

Fuse = Callable[[Sequence[nn.Linear]], Dense]
"""Makes one product of linear maps that have the same input."""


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


def attend_to_states(
    query: Tensor,
    queries: Ragged,
    states: Tensor,
    key_and_value: Sequence[nn.Linear],
    attend: Callable[[Tensor, Tensor, Tensor], Tensor],
) -> Tensor:
    """Let a few queries, [reads, heads, size], attend to padded states, [inputs, length, hidden].

    With so few, it is cheaper to carry each query through the key weights, and its result through
    the value weights, than to project every state. The key bias adds the same to all of a query's
    scores, so it drops out. The result is [reads, heads * size], without the value bias.
    """
    key, value = (each.weight.unflatten(0, query.shape[1:]) for each in key_and_value)
    wide = queries.pad(torch.einsum("rnd,ndh->rnh", query, key))
    mixed = attend(wide.flatten(1, 2)[:, None], states[:, None], states[:, None])
    return torch.einsum("rnh,ndh->rnd", queries.pack(mixed.reshape(wide.shape)), value).flatten(1)


class Layer(ABC):
    """A stock transformer layer, whose four matrix products may be replaced by faster ones."""

    def __init__(self, products: Sequence[Sequence[nn.Linear]], heads: int) -> None:
        """`products` are the maps into and out of the attention, and then of the other block."""
        self._products, self.heads = products, heads
        self.head_size = products[1][0].in_features // heads
        self.scale = self.head_size**-0.5
        self.use(trained_dense)

    def use(self, fuse: Fuse) -> None:
        """Compute the layer's matrix products with the functions that `fuse` makes of them."""
        self._qkv, self._attention_output, self._widen, self._narrow = map(fuse, self._products)

    @property
    def _dropout(self) -> float:
        return 0.0

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        """Apply attention to [inputs, heads, length, size]."""
        attention = partial(
            functional.scaled_dot_product_attention, dropout_p=self._dropout, scale=self.scale
        )
        if not (query.is_cpu and query.requires_grad):
            return attention(query, key, value, mask)
        with torch.autocast("cpu", enabled=False):  # In bf16 its backward pass is thrice as slow.
            return attention(query.float(), key.float(), value.float(), mask)

    def _context(self, qkv: Tensor, tokens: Ragged, mask: Tensor | None, varlen: bool) -> Tensor:
        """Apply self-attention, from [tokens, 3 * hidden] to [tokens, hidden]."""
        qkv = qkv.unflatten(-1, (3, self.heads, -1))
        if varlen and not self._dropout:
            from torch.nn.attention.varlen import varlen_attn  # Slow to import.

            query, key, value = qkv.unbind(1)
            longest = tokens.shape[1]
            context = varlen_attn(query, key, value, tokens.bounds, tokens.bounds, longest, longest)
            assert isinstance(context, Tensor)
        elif qkv.is_cpu and not tokens.even:  # Here a call costs less than padding does.
            masks = None if mask is None else mask.expand(tokens.shape[0], -1, -1, -1)
            parts = [
                self._attend_within(run, None if masks is None else masks[rows])
                for rows, run in tokens.runs(qkv)
            ]
            context = torch.cat([part.flatten(0, 1) for part in parts])
        else:
            context = tokens.pack(self._attend_within(tokens.pad(qkv), mask))
        return context.flatten(1)

    def _attend_within(self, qkv: Tensor, mask: Tensor | None) -> Tensor:
        """Map [inputs, length, 3, heads, size] to [inputs, length, heads, size]."""
        query, key, value = (each.transpose(1, 2) for each in qkv.unbind(2))
        mask = None if mask is None else mask[..., : qkv.shape[1], : qkv.shape[1]]
        return self.attend(query, key, value, mask).transpose(1, 2)

    @abstractmethod
    def __call__(self, x: Tensor, batch: Batch, mask: Tensor | None, varlen: bool) -> Tensor:
        """Apply the layer at every token, from [tokens, hidden] to [tokens, hidden].

        `varlen` allows the GPU's variable-length attention, which takes neither padding nor mask.
        """

    @abstractmethod
    def at_reads(self, x: Tensor, batch: Batch, mask: Tensor | None) -> Tensor:
        """Apply the layer at the read positions only, from [tokens, hidden] to [reads, hidden]."""


class PostNormLayer(Layer):
    """BERT's layer: each block is followed by a residual connection and a layer norm."""

    def __init__(self, stock: Any, attention: Attention, heads: int) -> None:
        self._stock, self._attention = stock, attention
        others = attention.output, stock.intermediate.dense, stock.output.dense
        super().__init__([attention.projections, *([each] for each in others)], heads)

    @property
    def _dropout(self) -> float:
        return self._attention.dropout.p if self._stock.training else 0.0

    def __call__(self, x: Tensor, batch: Batch, mask: Tensor | None, varlen: bool) -> Tensor:
        return self._after_attention(self._context(self._qkv(x), batch.tokens, mask, varlen), x)

    def at_reads(self, x: Tensor, batch: Batch, mask: Tensor | None) -> Tensor:
        to_query, *key_and_value = self._attention.projections
        read = x.index_select(0, batch.read)
        if mask is not None and mask.shape[2] > 1:
            rows = batch.tokens.pack(mask.transpose(1, 2)).index_select(0, batch.read)
            mask = batch.reads.pad(rows.expand(-1, self.heads, -1), 1).flatten(1, 2)[:, None]
        context = attend_to_states(
            to_query(read).unflatten(-1, (self.heads, -1)),
            batch.reads,
            batch.tokens.pad(x),
            key_and_value,
            lambda query, key, value: self.attend(query, key, value, mask),
        )
        return self._after_attention(context + key_and_value[1].bias, read)

    def _after_attention(self, context: Tensor, x: Tensor) -> Tensor:
        x = _add_and_norm(self._attention.residual, self._attention_output(context), x)
        wide = self._stock.intermediate.intermediate_act_fn(self._widen(x))
        return _add_and_norm(self._stock.output, self._narrow(wide), x)


def _add_and_norm(block: Any, update: Tensor, x: Tensor) -> Tensor:
    normalised: Tensor = block.LayerNorm(x + block.dropout(update))
    return normalised


class PreNormLayer(Layer):
    """The layer of T5 and ModernBERT: each block reads a normalised copy, and the last is gated."""

    def __init__(
        self,
        products: Sequence[Sequence[nn.Linear]],
        heads: int,
        norms: Sequence[Callable[[Tensor], Tensor]],
        activation: Callable[[Tensor], Tensor],
    ) -> None:
        super().__init__(products, heads)
        self._norms, self._activation = norms, activation

    def self_attention(self, x: Tensor, batch: Batch, mask: Tensor | None) -> Tensor:
        """Return what attention adds to each token, [tokens, hidden]."""
        qkv, mask = self._positioned(self._qkv(self._norms[0](x)), batch, mask)
        return self._attention_output(self._context(qkv, batch.tokens, mask, varlen=False))

    def _positioned(
        self, qkv: Tensor, batch: Batch, mask: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """Let a subclass tell this layer's attention where each token stands."""
        return qkv, mask

    def feed_forward(self, x: Tensor) -> Tensor:
        """Apply the gated block with its residual connection."""
        gate, value = self._widen(self._norms[1](x)).chunk(2, dim=-1)
        return x + self._narrow(self._activation(gate.contiguous()) * value)

    def __call__(self, x: Tensor, batch: Batch, mask: Tensor | None, varlen: bool) -> Tensor:
        return self.feed_forward(x + self.self_attention(x, batch, mask))

    def at_reads(self, x: Tensor, batch: Batch, mask: Tensor | None) -> Tensor:
        attended = x + self.self_attention(x, batch, mask)
        return self.feed_forward(attended.index_select(0, batch.read))


class RotaryLayer(PreNormLayer):
    """ModernBERT's layer, which rotates queries and keys, and may attend within a window."""

    def __init__(self, stock: Any, base: Any) -> None:
        linears = stock.attn.Wqkv, stock.attn.Wo, stock.mlp.Wi, stock.mlp.Wo
        heads, norms = base.config.num_attention_heads, (stock.attn_norm, stock.mlp_norm)
        super().__init__([[each] for each in linears], heads, norms, stock.mlp.act)
        self._kind, self._base = stock.attention_type, base

    def _positioned(
        self, qkv: Tensor, batch: Batch, mask: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        cos, sin = (x[:, None] for x in self._base.rotary_emb(qkv, batch.positions, self._kind))
        turned, value = qkv.unflatten(-1, (3 * self.heads, -1)).split(2 * self.heads, dim=1)
        first, second = turned.chunk(2, dim=-1)
        turned = turned * cos + torch.cat([-second, first], dim=-1) * sin
        window, longest = self._base.config.sliding_window, batch.tokens.shape[1]
        if self._kind == "sliding_attention" and longest > window:
            places = torch.arange(longest, device=qkv.device)
            near = (places[:, None] - places).abs() <= window
            mask = near if mask is None else mask & near
        return torch.cat([turned, value], dim=1).flatten(1), mask
