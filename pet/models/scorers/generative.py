"""Classification as generation. pet/text/unilm.py lays out the inputs."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.models.batch import Batch
from pet.models.network import MaskedLm
from pet.models.scorers.cloze import Cloze, pick, vote, word_groups
from pet.text.tokens import Views, flat


class Constrained(Cloze):
    """Of the label words alone, a word scores the mean log-probability of generating its tokens."""

    loss_name = "generation"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The outputs are log-probabilities over the whole vocabulary already."""
        return functional.nll_loss(outputs, labels, reduction="sum")


class Free(Constrained):
    """Generates greedily from the whole vocabulary. An output that is no label leaves all at 0."""

    def decode(self, examples: Sequence[Views]) -> Tensor:
        batch = Batch(flat(examples), self.network.runtime.device)
        table = self.network.word_logits(batch).log_softmax(-1).cpu()
        greedy, logits = table.argmax(-1).numpy(), torch.zeros(len(examples), self.labels)
        for words, owners, reads in word_groups(examples):
            # Greedy decoding writes a word exactly if each token is the best after those before.
            real = words.reads >= 0
            written = ((greedy[reads] == words.tokens) | ~real).all(axis=-1)
            chance = (pick(table, reads, words.tokens) * torch.as_tensor(real)).sum(-1).exp()
            votes = vote(chance, self.labels) * torch.as_tensor(written)
            logits[owners] = votes @ torch.as_tensor(words.weights > 0).float()
        return logits


class Joint(Constrained):
    """Adds a classification head on the first token, which sees the text but no label token."""

    loss_name = "joint"

    def __init__(self, network: MaskedLm, labels: int) -> None:
        super().__init__(network, labels)
        shapes = {
            "joint.weight": (labels, network.model.config.hidden_size),
            "joint.bias": (labels,),
        }
        self.own = {
            name: nn.Parameter(torch.zeros(shape, device=network.runtime.device))
            for name, shape in shapes.items()
        }

    def __call__(self, examples: Sequence[Views]) -> Tensor:
        """The sum of both log-probabilities, so that the loss is the sum of both losses."""
        batch = Batch(flat(examples), self.network.runtime.device)
        hidden = self.network.hidden(batch)
        generated = self.label_scores(examples, self.network.predict_words(hidden).log_softmax(-1))
        classified = functional.linear(batch.reads.pad(hidden)[:, 0], *self.own.values())
        return generated + classified.log_softmax(-1)
