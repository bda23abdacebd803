"""A pretrained model that is loaded at most once, and lent to one member after another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal
from uuid import uuid4

import numpy as np
import torch
from numpy.typing import NDArray

from pet.arrays import Floats
from pet.config.choices import Precision
from pet.config.params import Distill
from pet.data.splits import Splits
from pet.errors import PetError
from pet.models.architectures import architecture_of, supported_names
from pet.models.checkpoint import Checkpoint
from pet.models.device import Runtime
from pet.models.network import Advance, MaskedLm, Network, SequenceClassifier, Weights, unobserved
from pet.models.packed.encoder import frozen_layers
from pet.models.pooling import add_pooling_layer, keep_lowest_layers
from pet.runtime.code import fingerprint_code
from pet.runtime.executor import LOCAL, Executor, Work
from pet.runtime.hashing import fingerprint
from pet.text.tokens import BLOCK, in_blocks

Layers = int | Literal["all"]
State = dict[str, NDArray[Any]]
"""What a training learnt, as arrays by name."""

_resident: dict[str, "Backbone[Network]"] = {}


def state_of(weights: Weights) -> State:
    """Copy weights from their device."""
    return {name: weight.detach().to("cpu", copy=True).numpy() for name, weight in weights.items()}


@torch.no_grad()
def restore(weights: Weights, state: State) -> None:
    """Set those of the weights that `state` holds."""
    for name in weights.keys() & state.keys():
        weights[name].copy_(torch.from_numpy(np.require(state[name], requirements="W")))


def map_rows[Item](
    executor: Executor,
    work: Work[Sequence[Item], Floats],
    items: Sequence[Item],
    width: int,
    advance: Advance = unobserved,
) -> Floats:
    """Return [items, width], from the executor's `work` on each block of the items."""
    found = np.empty((len(items), width), np.float32)
    for index, rows in executor.map_blocks(work, in_blocks(items), advance):
        found[index * BLOCK : (index + 1) * BLOCK] = rows
    return found


class Backbone[Kind: Network]:
    """A network whose weights load only when it first runs, here or on a worker."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        layers: Layers,
        precision: Precision,
        build: Callable[[Checkpoint, Runtime], Kind],
        executor: Executor = LOCAL,
        depth: int | None = None,
    ) -> None:
        """`layers` train. `depth` is the number of all layers, if that is not the checkpoint's."""
        self.checkpoint = checkpoint
        self.layers = layers
        self.executor = executor
        self.runtime = executor.call(Runtime.choose, precision)
        self.frozen_layers = frozen_layers(checkpoint.config, layers, depth)
        self._build = build
        self._depth = depth
        self._loaded: State | None = None

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the untrained network's outputs."""
        setup = self.checkpoint.revision(), str(self.runtime), self.layers, self._depth
        return fingerprint(fingerprint_code(__name__), setup)

    @cached_property
    def network(self) -> Kind:
        """The network, with whichever weights it was last given."""
        return self._build(self.checkpoint, self.runtime)

    @cached_property
    def _pretrained(self) -> State:
        self._loaded = state_of(self.network.weights)
        return self._loaded

    def load(self, state: State) -> Kind:
        """Return the network with a member's weights, or the pretrained ones if it has none."""
        pretrained = self._pretrained
        if (state := state or pretrained) is not self._loaded:
            restore(dict(self.network.model.named_parameters()), state)
            self._loaded = state
        return self.network

    def unload(self) -> None:
        """Free the network's memory. It is loaded again if it is needed."""
        for name in ("network", "_pretrained"):
            vars(self).pop(name, None)

    @contextmanager
    def training(self) -> Iterator[State]:
        """Let the block train the pretrained weights. The yielded state then holds the result."""
        self.load({})
        self._loaded = None
        state: State = {}
        yield state
        state |= state_of(self.network.weights)
        self._loaded = state

    @cached_property
    def _shipped(self) -> tuple[str, dict[str, Any]]:
        """Its name in other processes, and what they need to build its network."""
        checkpoint = self.checkpoint.shipped(self.executor.ship)
        state = {"checkpoint": checkpoint, "runtime": self.runtime, "_build": self._build}
        return uuid4().hex, state | {"_loaded": None}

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
    checkpoint: Checkpoint, layers: Layers, precision: Precision, executor: Executor = LOCAL
) -> Backbone[MaskedLm]:
    """Return the checkpoint as a masked language model whose top `layers` train."""

    def build(source: Checkpoint, runtime: Runtime) -> MaskedLm:
        return MaskedLm(source.masked_lm(), layers, runtime)

    return Backbone(checkpoint, layers, precision, build, executor)


def frozen_encoder(
    checkpoint: Checkpoint, precision: Precision, executor: Executor = LOCAL
) -> Backbone[Network]:
    """Return the checkpoint without a head, and with no layer that trains."""

    def build(source: Checkpoint, runtime: Runtime) -> Network:
        return Network(source.bare(), 0, runtime)

    return Backbone(checkpoint, 0, precision, build, executor)


def require_shortenable(checkpoint: Checkpoint, settings: Distill) -> None:
    """Refuse a student whose settings drop layers from a model that has no adapter for that."""
    depth, config = settings.depth, checkpoint.config
    tiny = settings.size == "tiny"
    shallow = isinstance(depth, int) and depth < config.num_hidden_layers
    if (tiny or shallow) and not architecture_of(config):
        setting, whole = ("distill.size", "base") if tiny else ("distill.depth", "all")
        raise PetError(
            f"{setting} cannot shorten {checkpoint.name!r}. Set distill.model to a "
            f"{supported_names()} model, or {setting} to {whole}."
        )


def can_pool(config: Any, splits: Splits) -> bool:
    """Tell whether a sequence classifier of this model can get a pooling layer for this task."""
    return len(splits.segments) == 1 and architecture_of(config) is not None


def sequence_classifier(
    checkpoint: Checkpoint,
    splits: Splits,
    layers: Layers,
    precision: Precision,
    seed: int,
    pooled: bool = False,
    depth: Layers = "all",
) -> Backbone[SequenceClassifier]:
    """Return the checkpoint's lowest `depth` layers, with a new head drawn from `seed`.

    If it is `pooled`, it gets one more layer, which averages over the tokens.
    """
    whole = checkpoint.config.num_hidden_layers
    kept = whole if depth == "all" else min(depth, whole)
    outputs = splits.schema.outputs(splits.space.labels)
    multi_label = not splits.space.exclusive

    def build(source: Checkpoint, runtime: Runtime) -> SequenceClassifier:
        model = source.classifier(outputs, multi_label, seed)
        if pooled:
            add_pooling_layer(model, kept)
        elif kept < whole:
            keep_lowest_layers(model, kept)
        return SequenceClassifier(model, layers, runtime)

    return Backbone(checkpoint, layers, precision, build, depth=kept + 1 if pooled else kept)
