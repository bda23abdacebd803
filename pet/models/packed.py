"""The tuned forward pass of the BERT and RoBERTa family, and of MPNet.

It uses the stock model's own parameters, but runs every matrix product on real tokens only,
and the last layer only at the positions that are read.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.models.architectures import architecture_of
from pet.models.batch import Batch
from pet.models.dense import Dense, frozen_dense, trained_dense
from pet.models.device import HALF, Runtime
from pet.text.tokens import Tokens


def frozen_layers(config: Any, trained: int | Literal["all"], depth: int | None = None) -> int:
    """How many layers' output can be kept. `depth` replaces the config's number of layers."""
    if trained == "all" or not architecture_of(config):
        return 0
    return max(0, int(depth or config.num_hidden_layers) - trained)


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
        self.use(trained_dense)

    def use(self, dense: Callable[[list[nn.Linear]], Dense]) -> None:
        self.qkv, self.mix = dense(self.projections), dense([self.mixing])
        self.expand = dense([self.stock.intermediate.dense])
        self.contract = dense([self.stock.output.dense])

    @property
    def _dropout(self) -> float:
        return float(self.attention.dropout.p) if self.stock.training else 0.0

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        """Attention on [sequences, heads, length, size]: the only place with padding."""
        return functional.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=mask,
            dropout_p=self._dropout,
            scale=self.attention.attention_head_size**-0.5,
        )

    def __call__(self, x: Tensor, batch: Batch, mask: Tensor | None, ragged: bool) -> Tensor:
        """The layer at every token: [tokens, hidden] in and out.

        With `ragged`, the mask hides only padding, and the GPU's attention needs none of that.
        """
        parts, tokens = self.qkv(x).unflatten(-1, (3, self.heads, -1)), batch.tokens
        if ragged and not self._dropout:
            from torch.nn.attention.varlen import varlen_attn  # Slow to import.

            query, key, value = parts.unbind(1)
            longest = tokens.shape[1]
            context = varlen_attn(query, key, value, tokens.bounds, tokens.bounds, longest, longest)
            assert isinstance(context, Tensor)
        else:
            query, key, value = (each.transpose(1, 2) for each in tokens.pad(parts).unbind(2))
            context = tokens.pack(self._attend(query, key, value, mask).transpose(1, 2))
        return self._finish(context.flatten(1), x)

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
        self._layers, self._runtime = layers, runtime
        self._relative = hasattr(self._stack, "relative_attention_bias")
        size = layers[0].attention.attention_head_size
        self._varlen = (
            runtime.device.type == "cuda"
            and runtime.precision in HALF
            and torch.backends.cuda.is_flash_attention_available()
            and torch.cuda.get_device_capability() >= (8, 0)  # What FlashAttention needs.
            and not torch.version.hip  # Only some of AMD's cards have it.
            and size % 8 == 0
            and not self._relative
        )

    @cached_property
    def _lower(self) -> list[Layer]:
        """Prepared when first needed, which is never if all their outputs were kept."""
        layers = self._layers[: self.frozen_layers]
        for layer in layers:
            layer.use(partial(frozen_dense, runtime=self._runtime))
        if self._runtime.precision == "int8":
            self._through(layers, Batch([_sample(self._stack.config)], self._runtime.device))
        return layers

    def _mask(self, batch: Batch) -> Tensor | None:
        """[sequences, heads or 1, queries or 1, keys]. MPNet's holds a bias for each distance."""
        sees = None if batch.attention_mask is None else batch.attention_mask[:, None]
        if not self._relative:
            return sees
        places = batch.tokens.pad(batch.positions)
        buckets = self._stack.relative_position_bucket(places[:, None] - places[:, :, None])
        bias: Tensor = self._stack.relative_attention_bias(buckets).permute(0, 3, 1, 2).contiguous()
        return bias if sees is None else bias.masked_fill(~sees, -torch.inf)

    def lower(self, batch: Batch) -> Tensor:
        """The embeddings and the frozen layers: [tokens, hidden]."""
        return self._through(self._lower, batch)

    def _through(self, layers: list[Layer], batch: Batch) -> Tensor:
        x: Tensor = self._embeddings(
            input_ids=batch.ids[None],
            token_type_ids=batch.types[None],
            position_ids=batch.positions[None] + self._first_position,
        )[0]
        mask = self._mask(batch)
        for layer in layers:
            x = layer(x, batch, mask, self._varlen and not batch.generates)
        return x

    def __call__(self, batch: Batch) -> Tensor:
        """The last layer's output at the read positions: [reads, hidden]."""
        x = self.lower(batch) if batch.frozen is None else batch.frozen.float()
        if not (upper := self._layers[self.frozen_layers :]):
            return x.index_select(0, batch.read)
        (*layers, last), mask = upper, self._mask(batch)
        for layer in layers:
            x = layer(x, batch, mask, self._varlen and not batch.generates)
        return last.at_reads(x, batch, mask)


def _sample(config: Any) -> Tokens:
    """The input on which int8 finds outlying channels: mostly common tokens, which come first."""
    length = min(64, config.max_position_embeddings - 2)
    ids = np.geomspace(4, config.vocab_size - 1, length).astype(int)
    ids[0] = getattr(config, "bos_token_id", None) or 0
    ids[-1] = getattr(config, "eos_token_id", None) or 0
    return Tokens(ids, np.zeros_like(ids), np.arange(1))
