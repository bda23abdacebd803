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
    """Constrained decoding: only the label words can be generated.

    A word's score is the mean log-probability of generating its tokens.
    """

    loss_name = "generation"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Sum the negative log-likelihood. The outputs are log-probabilities already."""
        return functional.nll_loss(outputs, labels, reduction="sum")


class Free(Constrained):
    """Greedy decoding from the whole vocabulary. If it writes no label word, all logits are 0."""

    def decode(self, examples: Sequence[Views]) -> Tensor:
        batch = Batch(flat(examples), self.network.runtime.device)
        table = self.network.word_logits(batch).log_softmax(-1).cpu()
        greedy = table.argmax(-1).numpy()
        logits = torch.zeros(len(examples), self.labels)
        for words, owners, reads in word_groups(examples):
            # Greedy decoding writes a word exactly if each token is the best after those before.
            real = words.reads >= 0
            written = ((greedy[reads] == words.tokens) | ~real).all(axis=-1)
            chance = pick(table, reads, words.tokens).where(torch.as_tensor(real), 0).sum(-1).exp()
            votes = vote(chance, self.labels).where(torch.as_tensor(written), 0)
            logits[owners] = votes @ torch.as_tensor(words.weights > 0).float()
        return logits


class Joint(Constrained):
    """Constrained decoding, trained jointly with a classification head on the first token.

    That token attends to the text, but to no label token.
    """

    loss_name = "joint"

    def __init__(self, network: MaskedLm, labels: int) -> None:
        super().__init__(network, labels)
        zeros = torch.zeros(labels, network.model.config.hidden_size, device=network.runtime.device)
        self._weight, self._bias = nn.Parameter(zeros), nn.Parameter(zeros.new_zeros(labels))
        self.own = {"joint.weight": self._weight, "joint.bias": self._bias}

    def __call__(self, examples: Sequence[Views]) -> Tensor:
        """Return the sum of both log-probabilities, whose loss is the sum of both losses."""
        batch = Batch(flat(examples), self.network.runtime.device)
        hidden = self.network.hidden(batch)
        generated = self.label_scores(examples, self.network.predict_words(hidden).log_softmax(-1))
        classified = functional.linear(batch.reads.pad(hidden)[:, 0], self._weight, self._bias)
        return generated + classified.log_softmax(-1)
