"""What one member of a pattern learns."""

from dataclasses import dataclass

import numpy as np
import torch

from pet.config.params import Train
from pet.data.example import Example
from pet.models.network import MaskedLm
from pet.models.scorers.base import Scorer
from pet.runtime.observer import Observer, Training
from pet.text.masking import Masker
from pet.text.tokens import Views
from pet.text.verbalizer import PatternEncoder
from pet.training.loop import train
from pet.training.objectives import Term, label_loss, mlm_loss


@dataclass(frozen=True)
class Lesson:
    examples: list[Views]
    targets: list[int]
    pool: list[Example]
    encode: PatternEncoder
    settings: Train
    alpha: float
    seed: int

    def terms(self, scorer: Scorer) -> list[Term]:
        """`alpha * the labels' loss + (1 - alpha) * MLM`, the second on the pool."""
        order, masking = np.random.default_rng(self.seed).spawn(2)
        rate, truth = self.settings.rate(len(self.examples)), torch.tensor(self.targets)
        labelled = label_loss(scorer, self.examples, truth, scorer.loss, rate, order)
        terms = [Term(scorer.loss_name, self.alpha, labelled, list(scorer.own.values()))]
        if self.alpha < 1:
            network = scorer.network
            assert isinstance(network, MaskedLm)
            masker = Masker(self.encode.encoder.tokenizer, self.settings.masking)
            count = rate * self.settings.mlm_ratio
            unlabelled = mlm_loss(network, self.pool, self.encode.for_mlm, masker, count, masking)
            terms.append(Term("mlm", 1 - self.alpha, unlabelled))
        return terms

    def __call__(self, scorer: Scorer, record: Training, observer: Observer) -> None:
        steps = self.settings.length(len(self.examples))
        train(scorer.network, self.terms(scorer), self.settings, steps, self.seed, record, observer)
