"""The blueprint of a sequence classifier, which is read off its model through its adapter."""

from typing import Any

import numpy as np
import torch

from pet.inference.blueprint import Blueprint, LayerNames
from pet.models.architectures import Architecture, architecture_of
from pet.models.batch import Batch
from pet.text.encoding import Encoder
from pet.text.tokens import Tokens


@torch.no_grad()
def _distance_bias(model: Any, architecture: Architecture, length: int) -> Any:
    zeros = np.zeros(length, int)
    batch = Batch([Tokens(zeros, zeros, zeros[:1])], model.device)
    if (bias := architecture.attention_bias(model.base_model, batch)) is None:
        return None
    return torch.cat([bias[0, :, 1:, 0].flip(1), bias[0, :, 0]], dim=1).tolist()


def blueprint_of(model: Any, encoder: Encoder) -> Blueprint | None:
    """Return where the model keeps its weights, or None if it has no adapter.

    An adapter may compute what no blueprint can say, so check the graph against the model.
    """
    if not (architecture := architecture_of(model.config)):
        return None
    names = {module: name for name, module in model.named_modules()}
    layers = []
    for layer in architecture.layers(model.base_model):
        attention = architecture.attention(layer)
        query, key, value = (names[each] for each in attention.projections)
        layers.append(
            LayerNames(
                projections=(query, key, value),
                attention_output=names[attention.output],
                attention_norm=names[attention.residual.LayerNorm],
                intermediate=names[layer.intermediate.dense],
                output=names[layer.output.dense],
                output_norm=names[layer.output.LayerNorm],
            )
        )
    embeddings = model.base_model.embeddings
    inner, _, outer = architecture.classification_head(model)
    return Blueprint(
        words=names[embeddings.word_embeddings],
        positions=names[embeddings.position_embeddings],
        types=names.get(getattr(embeddings, "token_type_embeddings", None)),
        typed=encoder.typed,
        embedding_norm=names[embeddings.LayerNorm],
        layers=layers,
        head=(names[inner], names[outer]),
        first_position=architecture.first_position(model.config),
        heads=model.config.num_attention_heads,
        epsilon=embeddings.LayerNorm.eps,
        distance_bias=_distance_bias(model, architecture, encoder.max_length),
    )
