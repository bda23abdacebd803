"""A pretrained model, loaded at most once and lent to one member after another."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, Literal, TypeVar

import torch
from torch import Tensor

from pet.neural.checkpoint import Checkpoint
from pet.neural.device import Runtime
from pet.neural.network import MaskedLm, Network, SequenceClassifier, Weights, restore, snapshot
from pet.steps.cache import fingerprint_code
from pet.values.hashing import fingerprint
from pet.values.params import Params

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


def sequence_classifier(
    checkpoint: Checkpoint,
    outputs: list[str],
    layers: int | Literal["all"],
    params: Params,
    seed: int,
) -> Backbone[SequenceClassifier]:
    def build(runtime: Runtime) -> SequenceClassifier:
        torch.manual_seed(seed)  # The new head's weights are drawn as the model loads.
        return SequenceClassifier(checkpoint.classifier(outputs), layers, runtime)

    return Backbone(checkpoint, layers, params, build)
