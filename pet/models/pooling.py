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
from pet.models.architectures import architecture_of
from pet.models.network import SequenceClassifier

_MEAN_WEIGHT = 8.0  # Against 1 for the first token's own output.
_LINEAR_RANGE = 0.25  # The standard deviation of tanh's input, at which it is nearly linear.
_PENALTY = 0.3


def keep_lowest_layers(model: Any, depth: int) -> None:
    """Delete all but the lowest `depth` layers of a model that has an adapter."""
    architecture = architecture_of(model.config)
    assert architecture
    del architecture.layers(model.base_model)[depth:]
    model.config.num_hidden_layers = depth


@torch.no_grad()
def add_pooling_layer(model: Any) -> Any:
    """Add a layer that does mean pooling to a model that has an adapter, and return the model.

    Its queries are zero, so it attends to all tokens alike. Its values are its inputs, and its
    feed-forward block adds nothing.
    """
    architecture = architecture_of(model.config)
    assert architecture
    layers = architecture.layers(model.base_model)
    layers.append(layer := deepcopy(layers[-1]))
    model.config.num_hidden_layers += 1
    attention = architecture.attention(layer)
    query, _, value = attention.projections
    for linear, gain in ((query, 0), (value, 1), (attention.output, _MEAN_WEIGHT)):
        linear.weight.copy_(gain * torch.eye(len(linear.weight)))
        linear.bias.zero_()
    for weight in layer.output.dense.parameters():
        weight.zero_()
    for norm in (attention.residual.LayerNorm, layer.output.LayerNorm):
        norm.reset_parameters()
    return model


class HeadInitialization:
    """A classification head fitted by ridge regression, so that training starts from a good one.

    `states` is the last layer's output, [rows, hidden]. `wanted` holds the logits to give for
    them, [rows, labels].
    """

    out_of_fold_logits: Floats
    """After `apply`, each row's logits from a fit to all the other rows: [rows, labels]."""

    def __init__(self, states: Floats, wanted: Floats) -> None:
        self._states, self._wanted = states, wanted

    @torch.no_grad()
    def apply(self, network: SequenceClassifier) -> None:
        """Set the network's head. Its first map standardises the states; its second is fitted."""
        inner, activation, outer = network.architecture.classification_head(network.model)
        mean = self._states.mean(axis=0, dtype=np.float64)
        gain = _LINEAR_RANGE / max(float((self._states - mean).std()), 1e-6)
        inner.weight.copy_(gain * torch.eye(len(mean)))
        inner.bias.copy_(torch.from_numpy(-gain * mean))
        features = activation(torch.from_numpy(gain * (self._states - mean))).numpy()
        unit = _LINEAR_RANGE * np.sqrt(len(mean))
        intercept = self._wanted.mean(axis=0)
        ridge = Ridge((features - features.mean(axis=0)) / unit, _PENALTY)
        coefficients = ridge.weights(self._wanted - intercept).T / unit
        outer.weight.copy_(torch.from_numpy(coefficients))
        outer.bias.copy_(torch.from_numpy(intercept - coefficients @ features.mean(axis=0)))
        self.out_of_fold_logits = ridge.leave_one_out(self._wanted - intercept) + intercept
