"""Scoring label words at a blank of one mask or several."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pet.arrays import ABSENT, Ints
from pet.models.batch import Batch
from pet.models.device import put
from pet.models.network import MaskedLm
from pet.models.scorers.base import Scorer
from pet.text.tokens import Tokens, Views, Words, flat
from pet.text.verbalizer import matches


def pick(table: Tensor, rows: Ints, columns: Ints) -> Tensor:
    """`table[rows, columns]`, with a backward pass that adds in a fixed order."""
    cells = put(rows * table.shape[1] + columns, table.device)
    return table.flatten().index_select(0, cells.flatten()).view(cells.shape)


def vote(probability: Tensor, labels: int) -> Tensor:
    """The logit that puts `probability` on one label and shares the rest evenly among all."""
    probability = probability.clamp(1e-4, 1 - 1e-4)
    return torch.log1p((labels - 1) * probability) - torch.log1p(-probability)


def word_groups(examples: Sequence[Views]) -> Iterator[tuple[Words, Ints, Ints]]:
    """Each set of words, the examples that have it, and the batch's read for each of its tokens.

    The last is [examples, words, width].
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
    """`parallel` decoding: a label's logit is the mean over its words, and a word's over its masks.

    Logits of different passes have different offsets, so they are compared as log-probabilities.
    `one_pass` says that no example has two, and saves forming the whole vocabulary's logits.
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
        """[examples, labels] from [reads, tokens], whose columns are `vocabulary`, or all."""
        total = table.new_zeros(len(examples), self.labels)
        for words, owners, reads in word_groups(examples):
            columns = words.tokens if vocabulary is None else vocabulary.searchsorted(words.tokens)
            real = words.reads >= 0
            parts = put((real / real.sum(axis=1, keepdims=True)).astype(np.float32), table.device)
            scores = (pick(table, reads, columns) * parts).sum(-1) @ put(
                words.weights, table.device
            )
            scores = functional.pad(scores, (0, self.labels - scores.shape[1]))
            total = total.index_add(0, put(owners, table.device), scores)
        return self._without_absent(examples, total)

    def _without_absent(self, examples: Sequence[Views], scores: Tensor) -> Tensor:
        counts = np.array([words.weights.shape[1] for v in examples if (words := v[0].words)])
        absent = np.arange(self.labels) >= counts[:, None]
        return scores.masked_fill(put(absent, scores.device), ABSENT) if absent.any() else scores


class MaxFirst(Cloze):
    """Fills the mask where a word's token is most probable, and runs again, until none is left.

    Training reads all masks in one pass, and minimises a hinge loss.
    """

    loss_name = "hinge"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        margins = (1 - outputs.gather(1, labels[:, None]) + outputs).relu()
        return margins.scatter(1, labels[:, None], 0).sum()

    def decode(self, examples: Sequence[Views]) -> Tensor:
        scores = np.zeros((len(examples), self.labels), np.float32)
        # Each word's input so far, its tokens still to fill, its example and its weight there.
        pending = [
            (tokens, word, index, shares / len(word))
            for index, views in enumerate(examples)
            for tokens in views
            if tokens.words
            for word, shares in zip(tokens.words.tokens, tokens.words.weights, strict=True)
        ]
        while pending:
            found = self._log_probabilities([(tokens, word) for tokens, word, _, _ in pending])
            done, pending = pending, []
            for (tokens, word, index, weights), each in zip(done, found, strict=True):
                best = int(each.argmax())
                scores[index, : len(weights)] += each[best] * weights
                if len(word) > 1:
                    ids = tokens.ids.copy()
                    ids[tokens.read[best]] = word[best]
                    rest = replace(tokens, ids=ids, read=np.delete(tokens.read, best), frozen=None)
                    pending.append((rest, np.delete(word, best), index, weights))
        return self._without_absent(examples, torch.from_numpy(scores))

    def _log_probabilities(self, asked: list[tuple[Tokens, Ints]]) -> list[Any]:
        """Of each word's tokens at its input's masks. Words that share an input share a pass."""
        sharing: dict[bytes, list[int]] = defaultdict(list)
        for index, (tokens, _) in enumerate(asked):
            sharing[tokens.ids.tobytes()].append(index)
        askers, runtime = list(sharing.values()), self.network.runtime
        inputs = [asked[first][0] for first, *_ in askers]
        found: dict[int, Any] = {}
        for group in self.network.groups([len(tokens) for tokens in inputs]):
            batch = Batch([inputs[at] for at in group], runtime.device)
            table = self.network.word_logits(batch).log_softmax(-1)
            ends = np.cumsum([len(inputs[at].read) for at in group])
            reads = {
                index: np.arange(end - len(inputs[at].read), end)
                for at, end in zip(group, ends, strict=True)
                for index in askers[at]
            }
            rows, words = list(reads.values()), [asked[index][1] for index in reads]
            values = pick(table, np.concatenate(rows), np.concatenate(words)).cpu().numpy()
            found |= zip(reads, np.split(values, np.cumsum([len(r) for r in rows])), strict=False)
        return [found[index] for index in range(len(asked))]


class Match(Cloze):
    """Answers with the label `yes` if what the model writes in the blank matches the candidate.

    It learns to write the candidate, from the examples that have that label.
    """

    loss_name = "candidate"

    def __init__(self, network: MaskedLm, yes: int, tokenizer: Any) -> None:
        super().__init__(network, 2)
        self._yes, self._tokenizer = yes, tokenizer

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return -outputs[:, 0].sum()

    def decode(self, examples: Sequence[Views]) -> Tensor:
        inputs, spell = flat(examples), self._tokenizer.decode
        table = self.network.word_logits(Batch(inputs, self.network.runtime.device))
        widths = [len(tokens.read) for tokens in inputs]
        best, written = (each.cpu().split(widths) for each in table.log_softmax(-1).max(-1))
        logits = torch.zeros(len(inputs), 2)
        for row, tokens in enumerate(inputs):
            assert tokens.words
            same = matches(spell(written[row].tolist()), spell(tokens.words.tokens[0].tolist()))
            logits[row, self._yes if same else 1 - self._yes] = vote(best[row].mean().exp(), 2)
        return logits
