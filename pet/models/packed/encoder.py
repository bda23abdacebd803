"""An encoder on the packed path, with its lower layers frozen."""

from functools import partial
from threading import Lock
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from pet.models.architectures import Architecture, adapter_of
from pet.models.batch import Batch
from pet.models.device import HALF, Runtime
from pet.models.packed.dense import frozen_dense
from pet.models.packed.layers import Layer
from pet.text.tokens import Tokens


def frozen_layers(config: Any, trained: int | Literal["all"], depth: int | None = None) -> int:
    """Return the number of layers, under the `trained` ones, whose output can be cached.

    `depth` replaces the config's number of layers.
    """
    if trained == "all" or not adapter_of(config):
        return 0
    return max(0, int(depth or config.num_hidden_layers) - trained)


class PackedEncoder:
    """The embeddings and layers of a stock encoder, whose lowest `frozen_layers` never change."""

    def __init__(
        self, base: Any, architecture: Architecture, frozen_layers: int, runtime: Runtime
    ) -> None:
        self.architecture, self.frozen_layers = architecture, frozen_layers
        self._base, self._runtime = base, runtime
        layers = [architecture.packed_layer(base, x) for x in architecture.layers(base)]
        self._frozen, self._trained = layers[:frozen_layers], layers[frozen_layers:]
        self.trained_size: int = len(self._trained[:-1]) * base.config.hidden_size**2
        """The trained layers that run at every token, times the square of their width."""
        self._prepared, self._preparing = False, Lock()
        self._varlen = (
            runtime.device.type == "cuda"
            and runtime.precision in HALF
            and torch.backends.cuda.is_flash_attention_available()
            and torch.cuda.get_device_capability() >= (8, 0)  # What FlashAttention needs.
            and not torch.version.hip  # Only some of AMD's cards have it.
            and layers[0].head_size % 8 == 0
        )

    def _prepare(self) -> None:
        """Put the frozen layers into the runtime's precision. A cached output never needs that."""
        with self._preparing:
            if not self._prepared:
                for layer in self._frozen:
                    layer.use(partial(frozen_dense, runtime=self._runtime))
                if self._runtime.precision == "int8":
                    sample = Batch([calibration_input(self._base.config)], self._runtime.device)
                    self._run(self._frozen, self.architecture.embed(self._base, sample), sample)
                self._prepared = True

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
        with self._runtime.autocast(frozen=True):
            self._prepare()
            return self._run(self._frozen, self.architecture.embed(self._base, batch), batch)

    def __call__(self, batch: Batch) -> Tensor:
        """Return the last layer's output at the read positions, [reads, hidden]."""
        x = self.lower(batch) if batch.frozen is None else batch.frozen.float()
        x = self._run(self._trained, x, batch) if self._trained else x.index_select(0, batch.read)
        return self.architecture.final_norm(self._base, x)


def calibration_input(config: Any) -> Tokens:
    """Return the input on which int8 finds outlying channels.

    Most of its tokens are common ones, which come first in a vocabulary.
    """
    length = min(64, getattr(config, "max_position_embeddings", 66) - 2)
    ids = np.geomspace(4, config.vocab_size - 1, length).astype(int)
    ids[0] = getattr(config, "bos_token_id", None) or 0
    ids[-1] = getattr(config, "eos_token_id", None) or 0
    return Tokens(ids, np.zeros_like(ids), np.arange(1))
