"""Scoring label words at a blank of one mask or several."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pet.arrays import ABSENT, Floats, Ints
from pet.models.batch import Batch
from pet.models.device import put
from pet.models.network import MaskedLm
from pet.models.scorers.base import Scorer
from pet.text.tokens import Tokens, Views, Words, flat
from pet.text.verbalizer import matches


def pick(table: Tensor, rows: Ints, columns: Ints) -> Tensor:
    """Return `table[rows, columns]`, with a backward pass that adds in a fixed order."""
    cells = put(rows * table.shape[1] + columns, table.device)
    return table.flatten().index_select(0, cells.flatten()).view(cells.shape)


def vote(probability: Tensor, labels: int) -> Tensor:
    """Return the logit that gives one label `probability`, and spreads the rest over all."""
    probability = probability.clamp(1e-4, 1 - 1e-4)
    return torch.log1p((labels - 1) * probability) - torch.log1p(-probability)


def word_groups(examples: Sequence[Views]) -> Iterator[tuple[Words, Ints, Ints]]:
    """Yield each set of label words, the examples that have it, and where its tokens are read.

    The examples are indices, [owners]. The reads index those of the whole batch, and are [owners,
    words, width].
    """
    found: dict[Words, list[tuple[int, int]]] = defaultdict(list)
    first = 0
    for index, views in enumerate(examples):
        for tokens in views:
            assert tokens.words
            found[tokens.words].append((index, first))
            first += len(tokens.read)
    for words, pairs in found.items():
        owners, firsts = np.array(pairs).T
        yield words, owners, firsts[:, None, None] + words.reads.clip(0)


class Cloze(Scorer):
    """PET's scorer, with `parallel` decoding: all of a blank's masks are read in one pass.

    A word's score is the mean over its masks, and a label's logit the mean over its words. Logits
    of different passes have different offsets, so they are compared as log-probabilities.
    `one_pass` says that no example needs two passes, which saves computing logits for the whole
    vocabulary.
    """

    network: MaskedLm

    def __init__(self, network: MaskedLm, labels: int, one_pass: bool = False) -> None:
        super().__init__(network, labels)
        self._one_pass = one_pass

    def __call__(self, examples: Sequence[Views]) -> Tensor:
        device = self.network.runtime.device
        batch = Batch(flat(examples), device)
        if not self._one_pass:
            return self.label_scores(examples, self.network.word_logits(batch).log_softmax(-1))
        sets = {tokens.words for tokens in flat(examples)}
        needed = np.unique(np.concatenate([words.tokens.ravel() for words in sets if words]))
        table = self.network.word_logits(batch, put(needed, device))
        return self.label_scores(examples, table, needed)

    def label_scores(
        self, examples: Sequence[Views], table: Tensor, vocabulary: Ints | None = None
    ) -> Tensor:
        """Turn the tokens' scores, [reads, tokens], into the labels', [examples, labels].

        `vocabulary` holds the sorted token ids of the table's columns, if it does not have them
        all.
        """
        device = table.device
        total = table.new_zeros(len(examples), self.labels)
        for words, owners, reads in word_groups(examples):
            columns = words.tokens if vocabulary is None else vocabulary.searchsorted(words.tokens)
            real = words.reads >= 0
            token_weights = put(real / real.sum(axis=1, keepdims=True), device)
            word_scores = (pick(table, reads, columns) * token_weights).sum(-1)
            scores = word_scores @ put(words.weights, device)
            scores = functional.pad(scores, (0, self.labels - scores.shape[1]))
            total = total.index_add(0, put(owners, device), scores)
        return self._without_absent(examples, total)

    def _without_absent(self, examples: Sequence[Views], scores: Tensor) -> Tensor:
        counts = np.array([words.weights.shape[1] for v in examples if (words := v[0].words)])
        absent = np.arange(self.labels) >= counts[:, None]
        return scores.masked_fill(put(absent, scores.device), ABSENT) if absent.any() else scores


class _Unfinished(NamedTuple):
    """A label word that max-first decoding has yet to write into an example's blank."""

    tokens: Tokens
    """The input so far, which is read at the masks that are left."""
    word: Ints
    """The word's tokens for those masks."""
    example: int
    weights: Floats
    """What each of the word's tokens weighs in the score of each label."""


class MaxFirst(Cloze):
    """Max-first decoding (Schick and Schütze, 2021), for label words of several tokens.

    It fills the mask at which a word's token is most probable, and runs again until no mask is
    left. Training reads all masks in one pass, and minimises a multi-class hinge loss.
    """

    loss_name = "hinge"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        margins = (1 - outputs.gather(1, labels[:, None]) + outputs).relu()
        return margins.scatter(1, labels[:, None], 0).sum()

    def decode(self, examples: Sequence[Views]) -> Tensor:
        scores = np.zeros((len(examples), self.labels), np.float32)
        pending = [
            _Unfinished(tokens, word, example, weights / len(word))
            for example, views in enumerate(examples)
            for tokens in views
            if tokens.words
            for word, weights in zip(tokens.words.tokens, tokens.words.weights, strict=True)
        ]
        while pending:
            found = self._log_probabilities(pending)
            asked, pending = pending, []
            for index, (tokens, word, example, weights) in enumerate(asked):
                best = int(found[index].argmax())
                scores[example, : len(weights)] += found[index][best] * weights
                if len(word) > 1:
                    ids = tokens.ids.copy()
                    ids[tokens.read[best]] = word[best]
                    rest = replace(tokens, ids=ids, read=np.delete(tokens.read, best), frozen=None)
                    pending.append(_Unfinished(rest, np.delete(word, best), example, weights))
        return self._without_absent(examples, torch.from_numpy(scores))

    def _log_probabilities(self, asked: list[_Unfinished]) -> dict[int, Floats]:
        """Map each word's index to its tokens' log-probabilities. Equal inputs share a pass."""
        sharing: dict[bytes, list[int]] = defaultdict(list)
        for index, each in enumerate(asked):
            sharing[each.tokens.ids.tobytes()].append(index)
        askers = list(sharing.values())
        inputs = [asked[first].tokens for first, *_ in askers]
        found: dict[int, Floats] = {}
        for group in self.network.groups([len(tokens) for tokens in inputs]):
            batch = Batch([inputs[at] for at in group], self.network.runtime.device)
            table = self.network.word_logits(batch).log_softmax(-1)
            rows = np.split(np.arange(len(table)), batch.reads.lengths.cumsum()[:-1])
            reads = {i: own for at, own in zip(group, rows, strict=True) for i in askers[at]}
            columns = np.concatenate([asked[i].word for i in reads])
            values = pick(table, np.concatenate([*reads.values()]), columns).cpu().numpy()
            ends = np.cumsum([len(own) for own in reads.values()])
            found |= zip(reads, np.split(values, ends[:-1]), strict=True)
        return found


class Match(Cloze):
    """A scorer that answers `yes` if what the model writes in the blank matches the candidate.

    It learns to write the candidate, from the examples that have that label.
    """

    loss_name = "candidate"

    def __init__(self, network: MaskedLm, yes: int, tokenizer: Any) -> None:
        super().__init__(network, 2)
        self._yes, self._spell = yes, tokenizer.decode

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return -outputs[:, 0].sum()

    def decode(self, examples: Sequence[Views]) -> Tensor:
        inputs = flat(examples)
        table = self.network.word_logits(Batch(inputs, self.network.runtime.device))
        widths = [len(tokens.read) for tokens in inputs]
        best, written = (each.cpu().split(widths) for each in table.log_softmax(-1).max(-1))
        logits = torch.zeros(len(inputs), 2)
        for row, tokens in enumerate(inputs):
            assert tokens.words
            same = matches(self._spell(written[row]), self._spell(tokens.words.tokens[0]))
            logits[row, self._yes if same else 1 - self._yes] = vote(best[row].mean().exp(), 2)
        return logits
