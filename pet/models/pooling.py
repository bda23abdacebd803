"""A student that reads the mean of its encoder's outputs, and is still a stock model.

A stock sequence classifier reads the first token. One more layer, which attends to all tokens
alike and does nothing else, puts the mean there; and it can then learn what to attend to.
"""

from copy import deepcopy
from typing import Any

import numpy as np
import torch

from pet.arrays import Floats
from pet.members.ridge import Ridge
from pet.models.network import SequenceClassifier
from pet.models.packed import Layer

_MEAN_WEIGHT = 8.0  # Against 1 for the first token's own output.
_LINEAR_RANGE = 0.25  # The deviation of what goes into the head's tanh, which is then near linear.
_PENALTY = 0.3


def keep_lowest_layers(model: Any, depth: int) -> None:
    """Delete all but the lowest `depth` layers of a model that has an adapter."""
    del model.base_model.encoder.layer[depth:]
    model.config.num_hidden_layers = depth


@torch.no_grad()
def add_pooling_layer(model: Any) -> Any:
    stack = model.base_model.encoder.layer
    stack.append(deepcopy(stack[-1]))
    model.config.num_hidden_layers += 1
    layer = Layer(stack[-1])
    query, _, value = layer.projections
    for linear, gain in ((query, 0), (value, 1), (layer.mixing, _MEAN_WEIGHT)):
        linear.weight.copy_(gain * torch.eye(len(linear.weight)))
        linear.bias.zero_()
    for weight in layer.stock.output.dense.parameters():
        weight.zero_()
    for norm in (layer.after.LayerNorm, layer.stock.output.LayerNorm):
        norm.reset_parameters()
    return model


class HeadInitialization:
    """The head that best gives `wanted` logits from the last layer's `states`, in closed form."""

    def __init__(self, states: Floats, wanted: Floats) -> None:
        self._mean = states.mean(axis=0, dtype=np.float64)
        self._gain = _LINEAR_RANGE / max(float((states - self._mean).std()), 1e-6)
        inner = np.tanh(self._gain * (states - self._mean))
        unit, centre = _LINEAR_RANGE * np.sqrt(states.shape[1]), wanted.mean(axis=0)
        ridge = Ridge((inner - inner.mean(axis=0)) / unit, _PENALTY)
        self._weights = ridge.weights(wanted - centre).T / unit
        self._bias = centre - self._weights @ inner.mean(axis=0)
        self.out_of_fold_logits: Floats = ridge.leave_one_out(wanted - centre) + centre
        """Each row's logits from a fit to the other rows."""

    @torch.no_grad()
    def apply(self, network: SequenceClassifier) -> None:
        inner, outer = network.head()
        inner.weight.copy_(self._gain * torch.eye(len(self._mean)))
        inner.bias.copy_(torch.from_numpy(-self._gain * self._mean))
        outer.weight.copy_(torch.from_numpy(self._weights))
        outer.bias.copy_(torch.from_numpy(self._bias))
