"""Trying untrained patterns on a few rows: the gold ones, and those the embeddings are sure of."""

from dataclasses import replace

import numpy as np
import torch

from pet.arrays import centred, softmax, spread
from pet.config.params import Merge, Params
from pet.config.patterns import Pattern
from pet.data.example import Example
from pet.ensemble.evidence import evidence
from pet.ensemble.ipet import surest
from pet.errors import listing
from pet.members.cloze import PatternMembers, makers
from pet.members.linear import linear_makers
from pet.members.ridge import targets_of
from pet.models.batch import Batch
from pet.models.frozen import with_frozen
from pet.runtime.observer import Observer
from pet.steps.lineup import needs_words
from pet.steps.merged import Ensemble
from pet.steps.workspace import Workspace
from pet.text.petal import best_words
from pet.text.tokens import flat

ROWS = 64
"""Of each kind, unless that leaves a label under _ROWS_A_LABEL."""
_ROWS_A_LABEL, _SURE_SHARE = 4, 0.5


def _rows(workspace: Workspace, params: Params, observer: Observer) -> list[Example]:
    sets = {"gold": workspace.examples("gold"), "pool": workspace.pool(), "monitor": []}
    labels = workspace.labels()
    each = max(_ROWS_A_LABEL, ROWS // len(labels))
    rows = {
        row.id: row
        for label in labels
        for row in [row for row in sets["gold"] if label in row.own_labels][:each]
    }
    members = [
        m.member(0, {}, None) for m in linear_makers(sets, workspace, params, _Quiet(observer))
    ]
    if workspace.examples("pool") and any(np.ptp(m.pool.values, axis=0).any() for m in members):
        merged = Ensemble(members, Merge(reduction="evidence", debias=True))
        # Not the very surest, which any pattern would get right.
        first = merged.pool.values[: round(each * len(labels) / _SURE_SHARE)]
        for index, label in surest(softmax(first), np.full(len(labels), each)).items():
            row = sets["pool"][index]
            rows[row.id] = replace(row, label=labels[label])
    return list(rows.values())


class _Quiet(Observer):
    """Shows progress, but tracks no training: these members are part of no generation."""

    def __init__(self, shown: Observer) -> None:
        self.progress = shown.progress  # type: ignore[method-assign]


@torch.no_grad()
def _with_words(
    maker: PatternMembers, rows: list[Example], most: int, observer: Observer
) -> Pattern:
    backbone, labels = maker.backbone, maker.labels
    examples = [(tokens,) for tokens in maker.encode.with_one_mask(rows)]
    inputs = flat(with_frozen(examples, backbone, observer, "Searching for label words"))
    targets, runtime = targets_of(rows, labels), backbone.runtime
    sums = np.zeros((len(labels), backbone.checkpoint.config.vocab_size))
    for group in backbone.network.groups([len(tokens) for tokens in inputs]):
        logits = backbone.network.word_logits(Batch([inputs[i] for i in group], runtime.device))
        sums += targets[group].T @ logits.softmax(-1).logit(1e-12).clamp_max(16).cpu().numpy()
    tokenizer = backbone.encoder.tokenizer

    def usable(token: int) -> bool:
        """A whole word, which is that one token again when it is written in the blank."""
        word = tokenizer.decode([token]).strip()
        if not word.isalpha() or (word.isascii() and len(word) < 2):
            return False
        return [each for each, _, _ in backbone.encoder.tokenize_words([word])[0]] == [token]

    found = best_words(sums, targets.sum(axis=0), usable, most)
    if not all(found):  # The vocabulary has fewer whole words than the task has labels.
        return maker.pattern
    words = {
        label: [tokenizer.decode([token]).strip() for token in own]
        for label, own in zip(labels, found, strict=True)
    }
    return replace(maker.pattern, words=words, languages={}, searched=True)


def audition(
    patterns: list[Pattern], kept: int, workspace: Workspace, params: Params, observer: Observer
) -> list[Pattern]:
    """The `kept` patterns whose blank best foretells held-out rows' labels, with their words."""
    rows, labels = _rows(workspace, params, observer), workspace.labels()
    sets = {"gold": rows, "pool": rows}
    nats, found = {}, {}
    for maker in makers(patterns, sets, params, observer):
        name = maker.pattern.name
        if kept < len(patterns) and rows:
            # What the label words say counts as much as what the blank could learn to say.
            said = maker.learner.scores("gold", None).values
            each = centred(said, said) / spread(said), maker.held_out().values
            nats[name] = sum(evidence(x, targets_of(rows, labels)) for x in each) / 2 / len(rows)
        if needs_words(maker.pattern, workspace, params):
            found[name] = _with_words(maker, rows, params.choose.words, observer)
    chosen = sorted(patterns, key=lambda pattern: -nats.get(pattern.name, 0))[:kept]
    if nats:
        scores = ", ".join(f"{name} {each:.2f}" for name, each in nats.items())
        observer.note(
            f"Chose the pattern(s) {listing(each.name for each in chosen)}, by what each blank "
            f"tells of {len(rows)} held-out texts' labels (nats a text: {scores})."
        )
    result = []
    for pattern in (each for each in patterns if each in chosen):
        if (new := found.get(pattern.name)) and new.searched:
            pattern = replace(pattern, words=new.words, languages={}, searched=True)
            shown = "; ".join(f"{x}: {' '.join(own[:3])}" for x, own in [*new.words.items()][:10])
            observer.note(f"Found words for the pattern {pattern.name} ({shown}).")
        result.append(pattern)
    return result
