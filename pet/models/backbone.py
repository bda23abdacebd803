"""A pretrained model, loaded at most once and lent to one member after another."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar
from uuid import uuid4

import numpy as np
from torch import Tensor

from pet.arrays import Floats
from pet.config.params import Params
from pet.config.schema import Schema
from pet.errors import PetError
from pet.models import packed
from pet.models.architectures import architecture_of, supported_names
from pet.models.checkpoint import Checkpoint
from pet.models.device import Runtime
from pet.models.network import (
    Advance,
    MaskedLm,
    Network,
    SequenceClassifier,
    Weights,
    restore,
    snapshot,
    unobserved,
)
from pet.models.pooling import add_pooling_layer, keep_lowest_layers
from pet.runtime.code import fingerprint_code
from pet.runtime.executor import LOCAL, Executor, executor_for
from pet.runtime.hashing import fingerprint
from pet.text.tokens import BLOCK, Item, in_blocks

Kind = TypeVar("Kind", bound=Network, covariant=True)


_resident: dict[str, "Backbone[Network]"] = {}


class Backbone(Generic[Kind]):
    def __init__(
        self,
        checkpoint: Checkpoint,
        layers: int | Literal["all"],
        params: Params,
        build: Callable[[Checkpoint, Runtime], Kind],
        executor: Executor = LOCAL,
        depth: int | None = None,
    ) -> None:
        """`depth` is the network's number of layers, if that is not the checkpoint's."""
        self.checkpoint, self.executor, self._build = checkpoint, executor, build
        self.encoder = checkpoint.encoder(params.max_length)
        self.runtime = executor.runtime(params.precision)
        self.frozen_layers = packed.frozen_layers(checkpoint.config, layers, depth)
        self.fingerprint = fingerprint(
            fingerprint_code(__name__),
            checkpoint.revision(),
            str(self.runtime),
            [layers, depth],
        )
        self._pretrained: dict[str, Tensor] = {}
        self.holds: object = None
        """Whose weights are loaded."""

    @cached_property
    def network(self) -> Kind:
        network = self._build(self.checkpoint, self.runtime)
        self._pretrained = snapshot(network.weights)
        return network

    def load(self, weights: Weights, owner: object, stored: dict[str, Tensor] | None) -> None:
        """Set `weights` to a member's stored ones, or without those to the pretrained."""
        if self.holds != owner:
            assert stored is None or stored
            restore(weights, stored or self._pretrained)
            self.holds = owner

    def rows(
        self,
        work: Callable[[Sequence[Item], Advance], Floats],
        items: Sequence[Item],
        width: int,
        advance: Advance = unobserved,
    ) -> Floats:
        """[items, width], from the executor's `work` on each block of them."""
        found = np.empty((len(items), width), np.float32)
        for index, rows in self.executor.map_blocks(work, in_blocks(items), advance):
            found[index * BLOCK : (index + 1) * BLOCK] = rows
        return found

    @cached_property
    def _shipped(self) -> tuple[str, dict[str, Any]]:
        """A name for it in other processes, and what they need to build its network."""
        checkpoint = self.checkpoint.shipped(self.executor.ship)
        state = {"checkpoint": checkpoint, "runtime": self.runtime, "_build": self._build}
        return uuid4().hex, state | {"holds": None}

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, self._shipped


def _arrived(name: str, state: dict[str, Any]) -> Backbone[Network]:
    """A worker keeps the last backbone that it was sent, with its network, for its next tasks."""
    if name not in _resident:
        _resident.clear()
        _resident[name] = Backbone.__new__(Backbone)
        vars(_resident[name]).update(state)
    return _resident[name]


def masked_lm(
    checkpoint: Checkpoint,
    layers: int | Literal["all"],
    params: Params,
    executor: Executor = LOCAL,
) -> Backbone[MaskedLm]:
    def build(source: Checkpoint, runtime: Runtime) -> MaskedLm:
        return MaskedLm(source.masked_lm(), layers, runtime)

    return Backbone(checkpoint, layers, params, build, executor)


def sentence_encoder(checkpoint: Checkpoint, params: Params) -> Backbone[Network]:
    def build(source: Checkpoint, runtime: Runtime) -> Network:
        return Network(source.bare(), 0, runtime)

    return Backbone(checkpoint, 0, params, build, executor_for(params))


def sequence_classifier(
    checkpoint: Checkpoint,
    schema: Schema,
    labels: list[str],
    layers: int | Literal["all"],
    params: Params,
    seed: int,
    pooled: bool = False,
    depth: int | Literal["all"] = "all",
) -> Backbone[SequenceClassifier]:
    """It keeps the lowest `depth` layers of the checkpoint, and if `pooled` gets one more."""
    whole = checkpoint.config.num_hidden_layers
    kept = whole if depth == "all" else min(depth, whole)

    def build(source: Checkpoint, runtime: Runtime) -> SequenceClassifier:
        model = source.classifier(schema.outputs(labels), schema.multi_label, seed)
        if kept < whole:
            keep_lowest_layers(model, kept)
        return SequenceClassifier(add_pooling_layer(model) if pooled else model, layers, runtime)

    if kept < whole and not architecture_of(checkpoint.config):
        raise PetError(
            f"distill.depth cannot shorten {checkpoint.name!r}. Set it to all, or choose a "
            f"{supported_names()} model."
        )
    return Backbone(checkpoint, layers, params, build, depth=kept + pooled)
