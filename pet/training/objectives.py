"""The loss terms that the training loop adds up."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.arrays import Floats, Ints
from pet.example import Example
from pet.models.batch import Batch
from pet.models.device import put
from pet.models.network import MaskedLm
from pet.models.scorers.base import Scorer, binary_cross_entropy, cross_entropy
from pet.text.masking import Masker
from pet.text.tokens import Tokens, Views, lengths_of, token_count

Losses = Iterator[tuple[Tensor, int]]
"""For each micro-batch of a step, its part of the whole batch's mean loss and its token count."""


class Step(NamedTuple):
    """One term's batch. It is drawn once, and can be computed in shares, again, or not at all."""

    tokens: int
    losses: Callable[[slice], Losses]
    """Computes the losses of a slice of the batch, which is in order of length."""


Steps = Iterator[Step]


@dataclass(frozen=True)
class Term:
    """One term of the loss: its name in the history, its weight in the sum, and its batches."""

    name: str
    weight: float
    steps: Steps
    own: Sequence[nn.Parameter] = ()
    """Weights that it trains besides the network's."""


def distillation(
    temperature: float, multi_label: bool = False
) -> Callable[[Tensor, Tensor], Tensor]:
    """Return the knowledge-distillation loss (Hinton et al., 2015) at temperature T.

    It takes the student's and the teacher's logits, both [examples, labels], and sums `T²
    KL(teacher || student)` over them.
    """

    def loss(student: Tensor, teacher: Tensor) -> Tensor:
        if multi_label:  # Each label is a choice between its logit and 0.
            student, teacher = (functional.pad(x[..., None], (0, 1)) for x in (student, teacher))
        student, teacher = ((each / temperature).log_softmax(-1) for each in (student, teacher))
        divergence = functional.kl_div(student, teacher, reduction="sum", log_target=True)
        return temperature**2 * divergence

    return loss


def target_loss(
    indicators: Floats, exclusive: bool
) -> tuple[Tensor, Callable[[Tensor, Tensor], Tensor]]:
    """Return a sequence classifier's targets for [rows, labels] indicators, and its loss on them.

    The targets of `exclusive` labels are label indices, [rows].
    """
    targets = torch.tensor(indicators)
    return (targets.argmax(1), cross_entropy) if exclusive else (targets, binary_cross_entropy)


def _batches(size: int, rate: float, rng: np.random.Generator) -> Iterator[list[int]]:
    """Yield batches of indices in shuffled epochs, of size `rate` on average.

    The first batch is never empty.
    """
    stream = (index for _ in count() for index in rng.permutation(size).tolist())
    for step in count():
        yield list(islice(stream, math.ceil((step + 1) * rate) - math.ceil(step * rate)))


def every(period: int, steps: Steps) -> Steps:
    """Yield the steps with empty ones between them, so that one in `period` has a loss."""
    for step in steps:
        yield step
        yield from [Step(0, lambda share: iter(()))] * (period - 1)


def label_loss(
    scorer: Scorer,
    examples: Sequence[Views],
    targets: Tensor,
    loss: Callable[[Tensor, Tensor], Tensor],
    rate: float,
    rng: np.random.Generator,
) -> Steps:
    """Yield the steps of a supervised loss, each on `rate` examples on average.

    `loss` sums over the scorer's outputs, [examples, labels], and their rows of `targets`. The sum
    is divided by the size of the whole batch, so uneven micro-batches reweight no example.
    """
    device = scorer.network.runtime.device

    def losses(indices: list[int], share: slice) -> Losses:
        batch, wanted = [examples[index] for index in indices[share]], targets[indices[share]]
        for group in scorer.network.groups(lengths_of(batch)):
            part = [batch[index] for index in group]
            yield loss(scorer(part), put(wanted[group], device)) / len(indices), token_count(part)

    for indices in _batches(len(examples), rate, rng):
        indices.sort(key=lambda index: token_count([examples[index]]))
        yield Step(token_count(examples[index] for index in indices), partial(losses, indices))


def mlm_loss(
    network: MaskedLm,
    rows: Sequence[Example],
    encode: Callable[[list[Example], bool], list[Tokens]],
    masker: Masker,
    rate: float,
    rng: np.random.Generator,
) -> Steps:
    """Yield the steps of the masked-language-model loss, each on `rate` rows on average.

    The loss is the mean over the tokens that `masker` chose. `encode` takes the rows, and whether
    to mark the tokens that start a word.
    """
    device = network.runtime.device

    def losses(masked: list[tuple[Tokens, Ints]], share: slice) -> Losses:
        chosen = sum(len(truth) for _, truth in masked)
        masked = masked[share]
        for group in network.groups([len(tokens) for tokens, _ in masked]):
            batch = Batch([masked[index][0] for index in group], device)
            truth = put(np.concatenate([masked[i][1] for i in group], dtype=np.int64), device)
            yield cross_entropy(network.word_logits(batch), truth) / chosen, len(batch.ids)

    for indices in _batches(len(rows), rate, rng):
        inputs = encode([rows[index] for index in indices], masker.needs_starts)
        masked = [masker(tokens, rng) for tokens in inputs]
        masked = sorted((pair for pair in masked if len(pair[1])), key=lambda pair: len(pair[0]))
        yield Step(sum(len(tokens) for tokens, _ in masked), partial(losses, masked))
