"""From inputs to label logits, for a cloze member and for a sequence classifier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from pet.neural.batch import Batch, by_length
from pet.neural.network import MaskedLm, Network, SequenceClassifier
from pet.numeric.encoding import Tokens
from pet.numeric.verbalizer import WordGroup
from pet.values.logits import Floats

Views = tuple[Tokens, ...]
"""One example, encoded once for each pass that scores it."""


def token_count(examples: Sequence[Views]) -> int:
    return sum(len(tokens) for views in examples for tokens in views)


class Scorer(ABC):
    network: Network
    labels: int

    @abstractmethod
    def __call__(self, examples: Sequence[Views]) -> Tensor:
        """[examples, labels]"""

    def in_batches(self, examples: Sequence[Views]) -> Iterator[tuple[list[int], Tensor]]:
        """The logits of examples of like length, each batch with its indices."""
        lengths = [token_count([views]) for views in examples]
        for group in by_length(lengths, self.network.runtime.token_budget):
            yield group, self([examples[index] for index in group])

    @torch.no_grad()
    def score(
        self, examples: Sequence[Views], advance: Callable[[int], None] = lambda tokens: None
    ) -> Floats:
        """[examples, labels], in the order given."""
        scores = np.empty((len(examples), self.labels), np.float32)
        for group, logits in self.in_batches(examples):
            scores[group] = logits.cpu().numpy()
            advance(token_count([examples[index] for index in group]))
        return scores


class Cloze(Scorer):
    """A label's logit is the mean of its words' scores, and a word's the mean over its masks."""

    network: MaskedLm

    def __init__(self, network: MaskedLm, groups: list[WordGroup]) -> None:
        self.network, self.labels = network, groups[0].shares.shape[1]
        device = network.runtime.device
        self._groups = [
            (torch.as_tensor(g.tokens, device=device), torch.as_tensor(g.shares, device=device))
            for g in groups
        ]

    def __call__(self, examples: Sequence[Views]) -> Tensor:
        parts = []
        for view, (tokens, shares) in enumerate(self._groups):
            batch = Batch([views[view] for views in examples], self.network.runtime.device)
            if len(self._groups) == 1:
                logits = self.network.word_logits(batch, tokens.flatten())
            else:
                # Logits of different passes have different offsets; log-probabilities have none.
                logits = self.network.word_logits(batch).log_softmax(-1)[:, tokens.flatten()]
            # [examples, mask, word, token]: mask i is read for each word's token i.
            logits = logits.view(len(examples), tokens.shape[1], *tokens.shape)
            parts.append(logits.diagonal(dim1=1, dim2=3).mean(-1) @ shares)
        return torch.stack(parts).sum(0)


class Head(Scorer):
    network: SequenceClassifier

    def __init__(self, network: SequenceClassifier) -> None:
        self.network, self.labels = network, network.model.config.num_labels

    def __call__(self, examples: Sequence[Views]) -> Tensor:
        batch = Batch([tokens for (tokens,) in examples], self.network.runtime.device)
        return self.network.label_logits(batch)
