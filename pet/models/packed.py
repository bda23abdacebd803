"""The packed forward pass, for the model families that have an adapter in architectures.py.

It uses the stock model's own parameters, but runs every matrix product on real tokens only (which
is also called unpadding), and the last layer only at the positions that are read.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.models.architectures import Architecture, Attention, architecture_of
from pet.models.batch import Batch
from pet.models.dense import Dense, frozen_dense, trained_dense
from pet.models.device import HALF, Runtime
from pet.text.tokens import Tokens


def frozen_layers(config: Any, trained: int | Literal["all"], depth: int | None = None) -> int:
    """Return the number of layers, under the `trained` ones, whose output can be cached.

    `depth` replaces the config's number of layers.
    """
    if trained == "all" or not architecture_of(config):
        return 0
    return max(0, int(depth or config.num_hidden_layers) - trained)


class Layer:
    """A stock transformer layer, whose four matrix products may be replaced by faster ones."""

    def __init__(self, stock: Any, attention: Attention, heads: int) -> None:
        self.stock, self.attention, self.heads = stock, attention, heads
        self.head_size = attention.output.in_features // heads
        self.use(trained_dense)

    def use(self, dense: Callable[[list[nn.Linear]], Dense]) -> None:
        """Compute the layer's matrix products with the functions that `dense` makes of them."""
        self._qkv = dense(self.attention.projections)
        self._attention_output = dense([self.attention.output])
        self._intermediate = dense([self.stock.intermediate.dense])
        self._output = dense([self.stock.output.dense])

    @property
    def _dropout(self) -> float:
        return self.attention.dropout.p if self.stock.training else 0.0

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        """Apply attention to [inputs, heads, length, size]. Nothing else works with padding."""
        return functional.scaled_dot_product_attention(
            query, key, value, mask, self._dropout, scale=self.head_size**-0.5
        )

    def __call__(self, x: Tensor, batch: Batch, mask: Tensor | None, varlen: bool) -> Tensor:
        """Apply the layer at every token, from [tokens, hidden] to [tokens, hidden].

        `varlen` selects the GPU's variable-length attention, which takes neither padding nor mask.
        """
        qkv = self._qkv(x).unflatten(-1, (3, self.heads, -1))
        tokens = batch.tokens
        if varlen and not self._dropout:
            from torch.nn.attention.varlen import varlen_attn  # Slow to import.

            query, key, value = qkv.unbind(1)
            longest = tokens.shape[1]
            context = varlen_attn(query, key, value, tokens.bounds, tokens.bounds, longest, longest)
            assert isinstance(context, Tensor)
        else:
            query, key, value = (each.transpose(1, 2) for each in tokens.pad(qkv).unbind(2))
            context = tokens.pack(self._attend(query, key, value, mask).transpose(1, 2))
        return self._after_attention(context.flatten(1), x)

    def at_reads(self, x: Tensor, batch: Batch, mask: Tensor | None) -> Tensor:
        """Apply the layer at the read positions only, from [tokens, hidden] to [reads, hidden].

        With so few queries, it is cheaper to carry each query through the key weights, and its
        result through the value weights, than to project every token. The key bias adds the
        same to all of a query's scores, so it drops out.
        """
        to_query, to_key, to_value = self.attention.projections
        read = x.index_select(0, batch.read)
        key, value = (each.weight.unflatten(0, (self.heads, -1)) for each in (to_key, to_value))
        query = to_query(read).unflatten(-1, (self.heads, -1))
        query = batch.reads.pad(torch.einsum("rnd,ndh->rnh", query, key))
        tokens = batch.tokens.pad(x)[:, None]
        if mask is not None and mask.shape[2] > 1:
            rows = batch.tokens.pack(mask.transpose(1, 2)).index_select(0, batch.read)
            mask = batch.reads.pad(rows.expand(-1, self.heads, -1), 1).flatten(1, 2)[:, None]
        mixed = self._attend(query.flatten(1, 2)[:, None], tokens, tokens, mask)
        mixed = batch.reads.pack(mixed.reshape(query.shape))
        context = torch.einsum("rnh,ndh->rnd", mixed, value).flatten(1) + to_value.bias
        return self._after_attention(context, read)

    def _after_attention(self, context: Tensor, x: Tensor) -> Tensor:
        x = _add_and_norm(self.attention.residual, self._attention_output(context), x)
        wide = self.stock.intermediate.intermediate_act_fn(self._intermediate(x))
        return _add_and_norm(self.stock.output, self._output(wide), x)


def _add_and_norm(block: Any, update: Tensor, x: Tensor) -> Tensor:
    normalised: Tensor = block.LayerNorm(x + block.dropout(update))
    return normalised


class PackedEncoder:
    """The embeddings and layers of a stock encoder, whose lowest `frozen_layers` never change."""

    def __init__(
        self, base: Any, architecture: Architecture, frozen_layers: int, runtime: Runtime
    ) -> None:
        self.architecture, self.frozen_layers = architecture, frozen_layers
        self._base, self._runtime = base, runtime
        heads = base.config.num_attention_heads
        layers = [Layer(x, architecture.attention(x), heads) for x in architecture.layers(base)]
        self._frozen, self._trained = layers[:frozen_layers], layers[frozen_layers:]
        self._varlen = (
            runtime.device.type == "cuda"
            and runtime.precision in HALF
            and torch.backends.cuda.is_flash_attention_available()
            and torch.cuda.get_device_capability() >= (8, 0)  # What FlashAttention needs.
            and not torch.version.hip  # Only some of AMD's cards have it.
            and layers[0].head_size % 8 == 0
        )

    @cached_property
    def _prepared(self) -> list[Layer]:
        """The frozen layers in the runtime's precision, unneeded if their outputs are cached."""
        for layer in self._frozen:
            layer.use(partial(frozen_dense, runtime=self._runtime))
        if self._runtime.precision == "int8":
            sample = Batch([_calibration_input(self._base.config)], self._runtime.device)
            self._run(self._frozen, self.architecture.embed(self._base, sample), sample)
        return self._frozen

    def _run(self, layers: list[Layer], x: Tensor, batch: Batch) -> Tensor:
        """Apply layers in turn. The top one, if it trains, runs at the read positions only."""
        mask = None if batch.attention_mask is None else batch.attention_mask[:, None]
        if (bias := self.architecture.attention_bias(self._base, batch)) is not None:
            mask = bias if mask is None else bias.masked_fill(~mask, -torch.inf)
        varlen = self._varlen and bias is None and not batch.generates
        for layer in layers:
            is_top = layer in self._trained[-1:]
            x = layer.at_reads(x, batch, mask) if is_top else layer(x, batch, mask, varlen)
        return x

    def lower(self, batch: Batch) -> Tensor:
        """Return the output of the embeddings and the frozen layers, [tokens, hidden]."""
        return self._run(self._prepared, self.architecture.embed(self._base, batch), batch)

    def __call__(self, batch: Batch) -> Tensor:
        """Return the last layer's output at the read positions, [reads, hidden]."""
        x = self.lower(batch) if batch.frozen is None else batch.frozen.float()
        if not self._trained:
            return x.index_select(0, batch.read)
        return self._run(self._trained, x, batch)


def _calibration_input(config: Any) -> Tokens:
    """Return the input on which int8 finds outlying channels.

    Most of its tokens are common ones, which come first in a vocabulary.
    """
    length = min(64, config.max_position_embeddings - 2)
    ids = np.geomspace(4, config.vocab_size - 1, length).astype(int)
    ids[0] = getattr(config, "bos_token_id", None) or 0
    ids[-1] = getattr(config, "eos_token_id", None) or 0
    return Tokens(ids, np.zeros_like(ids), np.arange(1))
