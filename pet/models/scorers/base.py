"""From inputs to label logits: what every kind of member shares, and the sequence classifier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from pet.arrays import ABSENT, Floats
from pet.models.batch import Batch, Ragged
from pet.models.network import Advance, Network, SequenceClassifier, Weights, unobserved
from pet.text.tokens import Views, flat, lengths_of


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Summed over the examples."""
    return functional.cross_entropy(logits, labels, reduction="sum")


def binary_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """For several labels a text. Summed over the examples and the labels."""
    return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="sum")


class Scorer(ABC):
    loss_name = "ce"

    def __init__(self, network: Network, labels: int) -> None:
        self.network, self.labels = network, labels
        self.own: Weights = {}
        """Weights that train besides the network's."""

    @property
    def weights(self) -> Weights:
        return self.network.weights | self.own

    @abstractmethod
    def __call__(self, examples: Sequence[Views]) -> Tensor:
        """What `loss` takes: by default the logits, [examples, labels]."""

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Summed over the examples."""
        return cross_entropy(outputs, labels)

    def decode(self, examples: Sequence[Views]) -> Tensor:
        """The logits that the model answers with: [examples, labels]."""
        return self(examples)

    def score(self, examples: Sequence[Views], advance: Advance = unobserved) -> Floats:
        """[examples, labels], in the order given."""
        if not examples:
            return np.empty((0, self.labels), np.float32)
        return self.network.each_of(
            lengths_of(examples), lambda group: self.decode([examples[i] for i in group]), advance
        )


class Head(Scorer):
    """A sequence classifier. One with a single output scores each candidate, a view apiece."""

    network: SequenceClassifier

    def __call__(self, examples: Sequence[Views]) -> Tensor:
        device = self.network.runtime.device
        logits = self.network.label_logits(Batch(flat(examples), device))
        if logits.shape[1] > 1:
            return logits
        scores = Ragged(np.array([len(views) for views in examples]), device).pad(logits, ABSENT)
        return functional.pad(scores[..., 0], (0, self.labels - scores.shape[1]), value=ABSENT)
