"""The loss terms that the training loop adds up."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.arrays import Ints
from pet.data.example import Example
from pet.members.ridge import targets_of
from pet.models.batch import Batch
from pet.models.device import put
from pet.models.network import MaskedLm
from pet.models.scorers.base import Scorer, binary_cross_entropy, cross_entropy
from pet.text.masking import Masker
from pet.text.tokens import Tokens, Views, lengths_of, token_count

Losses = Iterator[tuple[Tensor, int]]
"""A step's micro-batches: each one's part of the whole batch's mean loss, and its tokens."""
Steps = Iterator[Callable[[], Losses]]
"""Each step's batch is drawn once, and its losses may be computed again, or not at all."""


@dataclass(frozen=True)
class Term:
    name: str
    weight: float
    steps: Steps
    own: Sequence[nn.Parameter] = ()
    """Weights that it trains besides the network's."""


def distillation(
    temperature: float, multi_label: bool = False
) -> Callable[[Tensor, Tensor], Tensor]:
    """`T² KL(teacher || student)` at temperature T, summed over labels and examples."""

    def loss(student: Tensor, teacher: Tensor) -> Tensor:
        if multi_label:  # Each label is a choice between its logit and 0.
            student, teacher = (functional.pad(x[..., None], (0, 1)) for x in (student, teacher))
        student, teacher = ((each / temperature).log_softmax(-1) for each in (student, teacher))
        divergence = functional.kl_div(student, teacher, reduction="sum", log_target=True)
        return temperature**2 * divergence

    return loss


def gold_loss(
    rows: Sequence[Example], labels: list[str], multi_label: bool
) -> tuple[Tensor, Callable[[Tensor, Tensor], Tensor]]:
    """A sequence classifier's targets for labelled rows, and its loss on them."""
    targets = torch.tensor(targets_of(rows, labels))
    return (targets, binary_cross_entropy) if multi_label else (targets.argmax(1), cross_entropy)


def _shuffled(size: int, rng: np.random.Generator) -> Iterator[int]:
    while True:
        yield from rng.permutation(size).tolist()


def _batches(size: int, rate: float, rng: np.random.Generator) -> Iterator[list[int]]:
    """Indices in shuffled passes, `rate` a step on average and at least one in the first."""
    stream = _shuffled(size, rng)
    for step in count():
        yield list(islice(stream, math.ceil((step + 1) * rate) - math.ceil(step * rate)))


def label_loss(
    scorer: Scorer,
    examples: Sequence[Views],
    targets: Tensor,
    loss: Callable[[Tensor, Tensor], Tensor],
    rate: float,
    rng: np.random.Generator,
) -> Steps:
    """The mean of `loss` between the scorer's outputs and `targets`, on `rate` examples a step."""
    device = scorer.network.runtime.device

    def losses(indices: list[int]) -> Losses:
        batch, wanted = [examples[index] for index in indices], targets[indices]
        for group in scorer.network.groups(lengths_of(batch)):
            part = [batch[index] for index in group]
            yield loss(scorer(part), put(wanted[group], device)) / len(batch), token_count(part)

    return (partial(losses, indices) for indices in _batches(len(examples), rate, rng))


def mlm_loss(
    network: MaskedLm,
    rows: Sequence[Example],
    encode: Callable[[list[Example], bool], list[Tokens]],
    masker: Masker,
    rate: float,
    rng: np.random.Generator,
) -> Steps:
    """The mean loss over the chosen tokens of `rate` rows a step.

    `encode` is told whether to mark the words' starts.
    """
    device = network.runtime.device

    def losses(masked: list[tuple[Tokens, Ints]]) -> Losses:
        chosen = sum(len(truth) for _, truth in masked)
        for group in network.groups([len(tokens) for tokens, _ in masked]):
            batch = Batch([masked[index][0] for index in group], device)
            truth = put(np.concatenate([masked[i][1] for i in group], dtype=np.int64), device)
            yield cross_entropy(network.word_logits(batch), truth) / chosen, len(batch.ids)

    for indices in _batches(len(rows), rate, rng):
        inputs = encode([rows[index] for index in indices], masker.needs_starts)
        masked = [masker(tokens, rng) for tokens in inputs]
        yield partial(losses, [(tokens, truth) for tokens, truth in masked if len(truth)])
