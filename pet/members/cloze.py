"""PET's own kind of member: a masked language model that fills a pattern's blank."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import BaseModel

from pet.arrays import Floats
from pet.config.params import Layers, Params, Train
from pet.config.patterns import Pattern
from pet.data.label_space import LabelSpace
from pet.example import Example
from pet.members.base import Context, Member, SavedEnsemble, TrainingSet
from pet.members.stored import open_base, save_base
from pet.models.backbone import Backbone, map_rows, masked_lm, restore, state_of
from pet.models.checkpoint import Checkpoint
from pet.models.frozen import with_frozen
from pet.models.network import Advance, MaskedLm
from pet.models.scorers.base import Scorer
from pet.models.scorers.kinds import scorer_for
from pet.runtime.observer import Observer, Training
from pet.text.masking import Masker
from pet.text.tokens import Views, attach, flat, regroup, shortened
from pet.text.verbalizer import PatternEncoder
from pet.training.loop import train
from pet.training.objectives import Term, label_loss, mlm_loss


class _Description(BaseModel):
    pattern: Pattern
    base: int
    layers: Layers
    max_length: int


def by_model(
    patterns: Sequence[Pattern], model: str, params: Params
) -> Iterator[tuple[str, list[Pattern]]]:
    """Group patterns by their model, after giving them the settings' model and decoding."""
    complete = [
        replace(x, model=x.model or model, decoding=x.decoding or params.train.decoding)
        for x in patterns
    ]
    order = [pattern.model for pattern in complete]
    complete.sort(key=lambda pattern: order.index(pattern.model))
    return ((str(name), list(own)) for name, own in groupby(complete, lambda x: x.model))


class ClozeMember(Member[Views]):
    """Scores each label by its words' logits at the blank (Schick and Schütze, 2021).

    It trains on `alpha * the labels' loss + (1 - alpha) * the MLM loss on the pool`.
    """

    kind = "cloze"

    def __init__(
        self, pattern: Pattern, backbone: Backbone[MaskedLm], space: LabelSpace, max_length: int
    ) -> None:
        self.encoder = PatternEncoder(pattern, backbone.checkpoint.encoder(max_length))
        read = asdict(replace(pattern, name="", model=None))
        super().__init__(pattern.name, [backbone.fingerprint, read, max_length])
        self.pattern = pattern
        self.backbone = backbone
        self.checkpoints = [backbone.checkpoint]
        # A vote has no bias to remove, and a place in a list means something else in each row.
        self.has_class_bias = pattern.decoding != "free" and pattern.answers in (
            "words",
            "candidates",
        )
        self.reports_zero_shot = not pattern.searched
        self._space = space

    @classmethod
    def untrained(cls, context: Context) -> Iterator[Self]:
        """Yield a member for each pattern, without reading the settings that only `fit` needs."""
        params = context.params
        for model, patterns in by_model(context.patterns, context.model, params):
            checkpoint = Checkpoint(model, "model").continued(context.pretrained.get(model))
            backbone = masked_lm(
                checkpoint, params.train.layers, context.precision, context.executor
            )
            for pattern in patterns:
                yield cls(pattern, backbone, context.splits.space, params.max_length)

    @classmethod
    def build(cls, context: Context) -> Iterator[Self]:
        """Yield a member for each pattern. Those of one model share its weights in memory."""
        for member in cls.untrained(context):
            pattern = member.pattern
            member.settings = context.params.train.model_dump() | {
                "alpha": context.alpha,
                "decoding": pattern.decoding,
                "pattern": pattern.source,
                "model": pattern.model,
            }
            member.reads_pool = context.alpha < 1
            yield member

    def encode(self, rows: Sequence[Example]) -> list[Views]:
        """Put the rows through the pattern and, once trained, through the frozen layers."""
        examples = self.encoder(rows)
        if not (self.state and examples and self.backbone.frozen_layers):
            return examples
        frozen = self.backbone.network.run_frozen(flat(examples))
        return regroup(attach(flat(examples), frozen.__getitem__), examples)

    def encode_cached(self, rows: Sequence[Example], observer: Observer, title: str) -> list[Views]:
        """Attach the frozen layers' output from the cache."""
        return with_frozen(self.encoder(rows), self.backbone, observer, title)

    def shortened(self, rows: Sequence[Example]) -> list[bool]:
        """Return whether the pattern cuts each row to fit."""
        return list(map(shortened, self.encoder(rows)))

    def _scorer(self, labels: int) -> Scorer:
        scorer = scorer_for(self.encoder, self.backbone.load(self.state), labels)
        restore(scorer.own, self.state)
        return scorer

    def fit(
        self, examples: TrainingSet[Views], seed: int, record: Training, observer: Observer
    ) -> None:
        """Train on each pair of a text and one of its labels."""
        pairs = np.argwhere(examples.targets)
        if self.pattern.matching is not None:  # It learns only to write the candidates that match.
            pairs = pairs[pairs[:, 1] == self.pattern.matching]
        if not len(pairs):
            return
        settings = Train(
            **{key: self.settings[key] for key in Train.model_fields if key != "decoding"}
        )
        alpha, rate = self.settings["alpha"], settings.rate(len(pairs))
        order, masking = np.random.default_rng(seed).spawn(2)
        scorer, network = self._scorer(len(self._space.labels)), self.backbone.network
        inputs = [examples.inputs[row] for row in pairs[:, 0].tolist()]
        labels = torch.tensor(pairs[:, 1])
        steps = label_loss(scorer, inputs, labels, scorer.loss, rate, order)
        terms = [Term(scorer.loss_name, alpha, steps, list(scorer.own.values()))]
        if alpha < 1:
            masker = Masker(self.encoder.encoder.tokenizer, settings.masking)
            count = rate * settings.mlm_ratio
            steps = mlm_loss(network, examples.pool, self.encoder.for_mlm, masker, count, masking)
            terms.append(Term("mlm", 1 - alpha, steps))
        with self.backbone.training() as state:
            train(network, terms, settings, settings.length(len(pairs)), seed, record, observer)
            state |= state_of(scorer.own)
        self.state = state

    def logits(self, inputs: Sequence[Views]) -> Floats:
        """Return the label words' logits at the blank."""
        # A row to predict may list more candidates than any that was trained on.
        listed = (words.weights.shape[1] for views in inputs if (words := views[0].words))
        logits = self._scorer(max([len(self._space.labels), *listed])).score(inputs)
        if self._space.exclusive:
            return logits
        centred: Floats = logits - logits.mean(axis=1, keepdims=True)  # Each row has its own level.
        return centred

    def _blank(self, inputs: Sequence[Views], advance: Advance) -> Floats:
        """Return the outputs at the blank and the label words' logits, side by side."""
        states = self.backbone.load(self.state).pooled_states([views[0] for views in inputs])
        # Words that were searched for fit the labelled rows, so they would flatter the member.
        searched, shape = self.pattern.searched, (len(inputs), len(self._space.labels))
        return np.hstack([states, np.zeros(shape) if searched else self.logits(inputs)])

    def head_inputs(self, inputs: Sequence[Views]) -> Floats:
        """Return [inputs, hidden + labels]: what a linear head on the blank reads."""
        width = self.backbone.checkpoint.config.hidden_size + len(self._space.labels)
        return map_rows(self.backbone.executor, self._blank, inputs, width)

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the pretrained model, unless another member has, and describe the pattern."""
        return _Description(
            pattern=replace(self.pattern, model=None),
            base=save_base(self.backbone, folder),
            layers=self.backbone.layers,
            max_length=self.encoder.encoder.max_length,
        ).model_dump()

    @classmethod
    def load(cls, name: str, description: dict[str, Any], saved: SavedEnsemble) -> Self:
        """Open the pattern with its model."""
        own = _Description(**description)
        backbone = open_base(own.base, saved, lambda x: masked_lm(x, own.layers, saved.precision))
        return cls(own.pattern, backbone, saved.space, own.max_length)
