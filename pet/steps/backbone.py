"""A pretrained model, loaded at most once and lent to one member after another."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, Literal, TypeVar

import torch
from torch import Tensor

from pet.neural.checkpoint import Checkpoint
from pet.neural.device import Runtime
from pet.neural.network import MaskedLm, Network, SequenceClassifier, Weights, restore, snapshot
from pet.neural.pooling import add_pooling_layer
from pet.steps.cache import fingerprint_code
from pet.values.hashing import fingerprint
from pet.values.params import Params
from pet.values.schema import Schema

Kind = TypeVar("Kind", bound=Network, covariant=True)


class Backbone(Generic[Kind]):
    def __init__(
        self,
        checkpoint: Checkpoint,
        layers: int | Literal["all"],
        params: Params,
        build: Callable[[Runtime], Kind],
    ) -> None:
        self.checkpoint, self._build = checkpoint, build
        self.encoder = checkpoint.encoder(params.max_length)
        self.runtime = Runtime.choose(params.precision)
        self.fingerprint = fingerprint(
            fingerprint_code("values", "numeric", "neural", "steps"),
            checkpoint.revision(),
            str(self.runtime),
            layers,
        )
        self._pretrained: dict[str, Tensor] = {}
        self.holds: str | None = None
        """The fingerprint of the member whose weights are loaded; None for the pretrained."""

    @cached_property
    def network(self) -> Kind:
        network = self._build(self.runtime)
        self._pretrained = snapshot(network.weights)
        return network

    def load(
        self, weights: Weights, member: str | None, stored: dict[str, Tensor] | None = None
    ) -> None:
        """Set `weights` to a member's stored ones, or without those to the pretrained."""
        restore(weights, stored or self._pretrained)
        self.holds = member


def masked_lm(
    checkpoint: Checkpoint, layers: int | Literal["all"], params: Params
) -> Backbone[MaskedLm]:
    return Backbone(
        checkpoint,
        layers,
        params,
        lambda runtime: MaskedLm(checkpoint.masked_lm(), layers, runtime),
    )


def sentence_encoder(checkpoint: Checkpoint, params: Params) -> Backbone[Network]:
    return Backbone(checkpoint, 0, params, lambda runtime: Network(checkpoint.bare(), 0, runtime))


def sequence_classifier(
    checkpoint: Checkpoint,
    schema: Schema,
    labels: list[str],
    layers: int | Literal["all"],
    params: Params,
    seed: int,
    pooled: bool = False,
) -> Backbone[SequenceClassifier]:
    def build(runtime: Runtime) -> SequenceClassifier:
        torch.manual_seed(seed)  # The new head's weights are drawn as the model loads.
        model = checkpoint.classifier(schema.outputs(labels), schema.multi_label)
        return SequenceClassifier(add_pooling_layer(model) if pooled else model, layers, runtime)

    return Backbone(checkpoint, layers, params, build)
