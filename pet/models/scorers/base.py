"""The interface of a scorer, and the scorer of a sequence classifier."""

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
    """Sum the cross-entropy of logits, [examples, labels], against label indices, [examples]."""
    return functional.cross_entropy(logits, labels, reduction="sum")


def binary_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Sum the binary cross-entropy of logits against targets, both [examples, labels]."""
    return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="sum")


class Scorer(ABC):
    """A way of computing the logits of `labels` labels from a network's outputs."""

    loss_name = "ce"
    """The name under which its loss is logged."""

    def __init__(self, network: Network, labels: int) -> None:
        self.network, self.labels = network, labels
        self.own: Weights = {}
        """Weights that train besides the network's."""

    @property
    def weights(self) -> Weights:
        """All the weights that train: the network's and the scorer's own."""
        return self.network.weights | self.own

    @abstractmethod
    def __call__(self, examples: Sequence[Views]) -> Tensor:
        """Return the outputs that `loss` takes, [examples, labels]. Usually they are logits."""

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Sum the loss of outputs, [examples, labels], against label indices, [examples]."""
        return cross_entropy(outputs, labels)

    def decode(self, examples: Sequence[Views]) -> Tensor:
        """Return the logits with which the model answers, [examples, labels]."""
        return self(examples)

    def score(self, examples: Sequence[Views], advance: Advance = unobserved) -> Floats:
        """Decode any number of examples in micro-batches, and return [examples, labels]."""
        if not examples:
            return np.empty((0, self.labels), np.float32)
        return self.network.each_of(
            lengths_of(examples), lambda group: self.decode([examples[i] for i in group]), advance
        )


class Head(Scorer):
    """The scorer of a sequence classifier.

    A classifier with a single output is a cross-encoder: each candidate is an input of its own.
    """

    network: SequenceClassifier

    def __call__(self, examples: Sequence[Views]) -> Tensor:
        device = self.network.runtime.device
        logits = self.network.label_logits(Batch(flat(examples), device))
        if logits.shape[1] > 1:
            return logits
        scores = Ragged(np.array([len(views) for views in examples]), device).pad(logits, ABSENT)
        return functional.pad(scores[..., 0], (0, self.labels - scores.shape[1]), value=ABSENT)
