"""A student that reads the mean of its encoder's outputs, and is still a stock model.

A stock sequence classifier reads the first token. One more layer, which attends to all tokens
alike and does nothing else, puts the mean there; and it can then learn what to attend to.
"""

from copy import deepcopy
from typing import Any

import torch

from pet.models.architectures import architecture_of

_MEAN_WEIGHT = 8.0  # Against 1 for the first token's own output.


def keep_lowest_layers(model: Any, depth: int) -> None:
    """Delete all but the lowest `depth` layers of a model that has an adapter."""
    architecture = architecture_of(model.config)
    assert architecture
    del architecture.layers(model.base_model)[depth:]
    model.config.num_hidden_layers = depth


@torch.no_grad()
def add_pooling_layer(model: Any, depth: int | None = None) -> Any:
    """Add a layer that does mean pooling to a model that has an adapter, and return the model.

    With `depth`, only that many of the lowest layers stay under it, which may be none.

    Its queries are zero, so it attends to all tokens alike. Its values are its inputs, and its
    feed-forward block adds nothing.
    """
    architecture = architecture_of(model.config)
    assert architecture
    layers = architecture.layers(model.base_model)
    layer = deepcopy(layers[:depth][-1] if depth != 0 else layers[0])
    keep_lowest_layers(model, len(layers[:depth]))
    layers.append(layer)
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
