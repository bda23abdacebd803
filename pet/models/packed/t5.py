"""T5 on the packed path. It is frozen, and its decoder reads a tree of prefixes in one pass."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pet.models.batch import Batch
from pet.models.device import Runtime
from pet.models.packed.dense import frozen_dense
from pet.models.packed.layers import Fuse, PreNormLayer, attend_to_states
from pet.text.tokens import Tokens


def has_packed_path(config: Any) -> bool:
    """Tell whether this is a T5 with gated blocks, as Flan-T5 and version 1.1 are."""
    return bool(config.model_type == "t5" and config.is_gated_act)


class _T5Layer(PreNormLayer):
    """A layer of the encoder or the decoder. The latter also has cross-attention."""

    def __init__(self, block: Any, fuse: Fuse, exact: bool) -> None:
        first, *crossing, last = block.layer
        own, wide = first.SelfAttention, last.DenseReluDense
        products = [own.q, own.k, own.v], [own.o], [wide.wi_0, wide.wi_1], [wide.wo]
        # T5 has GELU's tanh form, which is far slower than the plain one, and within 5e-4 of it.
        plain = not exact and own.config.dense_act_fn == "gelu_new"
        norms = first.layer_norm, last.layer_norm
        super().__init__(products, own.n_heads, norms, functional.gelu if plain else wide.act)
        self.scale = 1
        self.use(fuse)
        for each in crossing:
            self._norm, self._cross = each.layer_norm, each.EncDecAttention
            self._query, self._cross_output = fuse([self._cross.q]), fuse([self._cross.o])

    def cross_attention(self, x: Tensor, own: Batch, encoded: Tensor, mask: Tensor) -> Tensor:
        """Return what each of the decoder's tokens takes from the padded encoder states."""
        query = self._query(self._norm(x)).unflatten(-1, (self.heads, -1))
        attend, maps = partial(self.attend, mask=mask), (self._cross.k, self._cross.v)
        return self._cross_output(attend_to_states(query, own.tokens, encoded, maps, attend))


class PackedT5:
    """The encoder and the decoder of a stock T5, in the runtime's precision."""

    def __init__(self, model: Any, runtime: Runtime) -> None:
        self._model, self._device = model, runtime.device
        fuse, exact = partial(frozen_dense, runtime=runtime), runtime.precision == "fp32"
        self._encoder, self._decoder = (
            [_T5Layer(block, fuse, exact) for block in stack.block]
            for stack in (model.encoder, model.decoder)
        )

    @staticmethod
    def _bias(stack: Any, batch: Batch, positions: Tensor) -> Tensor:
        """Return the bias for each distance between two tokens, with the batch's mask in it."""
        longest = len(positions)
        table = stack.block[0].layer[0].SelfAttention.compute_bias(longest, longest)
        bias: Tensor = table[:, :, positions][..., positions].contiguous()
        if batch.attention_mask is None:
            return bias
        return bias.masked_fill(~batch.attention_mask[:, None], -torch.inf)

    def __call__(self, inputs: Sequence[Tokens], tree: Tokens) -> tuple[Tensor, Tensor]:
        """Return the encoder's mean state, [inputs, hidden], and the decoder's at `tree.read`.

        The latter is [inputs, reads, hidden], as the output layer takes it.
        """
        encoder, decoder = self._model.encoder, self._model.decoder
        batch, own = Batch(inputs, self._device), Batch([tree] * len(inputs), self._device)
        places = torch.arange(batch.tokens.shape[1], device=self._device)
        x, mask = encoder.embed_tokens(batch.ids), self._bias(encoder, batch, places)
        for layer in self._encoder:
            x = layer(x, batch, mask, varlen=False)
        encoded, real = batch.tokens.pad(encoder.final_layer_norm(x)), batch.tokens.real

        x, mask = (
            decoder.embed_tokens(own.ids),
            self._bias(decoder, own, own.positions[: len(tree)]),
        )
        for layer in self._decoder:
            x = x + layer.self_attention(x, own, mask)
            x = layer.feed_forward(x + layer.cross_attention(x, own, encoded, real[:, None, None]))
        states = own.reads.pad(decoder.final_layer_norm(x.index_select(0, own.read)))
        if self._model.config.scale_decoder_outputs:
            states = states / np.sqrt(states.shape[-1])
        return encoded.sum(1) / real.sum(1, keepdim=True), states
