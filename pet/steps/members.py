"""The members of a pattern: what they learn, and what they yield."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from pet.neural.checkpoint import Checkpoint
from pet.neural.kinds import scorer_for
from pet.neural.loop import train
from pet.neural.network import MaskedLm
from pet.neural.objectives import Term, label_loss, mlm_loss
from pet.numeric.bias import balanced_means
from pet.numeric.masking import Masker
from pet.numeric.metrics import accuracy, truth_for
from pet.numeric.tokens import Views, shortened
from pet.numeric.verbalizer import PatternEncoder
from pet.steps.backbone import Backbone, masked_lm
from pet.steps.learner import Learner
from pet.steps.workspace import Member
from pet.values.example import Example
from pet.values.hashing import derive_seed, fingerprint
from pet.values.observer import Observer, Training
from pet.values.params import Params
from pet.values.pattern import Pattern

Sets = dict[str, list[Example]]


class PatternMembers:
    """Makes the members of one pattern, which share their encoded inputs."""

    def __init__(
        self,
        pattern: Pattern,
        sets: Sets,
        backbone: Backbone[MaskedLm],
        params: Params,
        observer: Observer,
    ) -> None:
        """`sets` holds the `gold`, `pool` and `monitor` examples."""
        self.pattern, self.backbone, self.labels = pattern, backbone, list(pattern.words)
        self._sets, self._params, self._observer = sets, params, observer
        self.encode = encode = PatternEncoder(pattern, backbone.encoder)
        count, kind = len(self.labels), [pattern.decoding, pattern.matching, encode.one_pass]
        self.learner = Learner(
            pattern.name,
            backbone,
            sets,
            self.labels,
            encode,
            lambda: scorer_for(encode, backbone.network, count),
            kind,
            observer,
        )

    def truncated(self) -> int:
        return sum(shortened(views) for rows in self.learner.encoded.values() for views in rows)

    @cached_property
    def weight(self) -> float:
        if not (gold := self._sets["gold"]):
            return 0.0
        table = self.learner.scores("gold", None)
        return accuracy(table, truth_for(table, gold))

    def member(self, repetition: int, record: Training | None) -> Member:
        """What the member last learnt yields, or the untrained pattern if `record` is None."""
        pool, monitor, gold = (self.learner.scores(r, record) for r in ("pool", "monitor", "gold"))
        anchor = balanced_means(gold, self._sets["gold"])
        spoken = {role: [row.language for row in self._sets[role]] for role in ("pool", "monitor")}
        examples = record.settings["examples"] if record else 0
        # A vote has no bias to remove, and a place in a list means something else in each row.
        biased = self.pattern.decoding != "free" and self.pattern.answers in ("words", "candidates")
        return Member(
            self.pattern.name,
            repetition,
            self.weight,
            examples,
            record,
            pool,
            monitor,
            anchor,
            biased,
            {role: each for role, each in spoken.items() if any(each)},
        )

    def learn(
        self,
        generation: int,
        repetition: int,
        extra: dict[int, int],
        alpha: float,
        roles: Iterable[str] | None = ("pool", "monitor", "gold"),
        stage: str = "",
    ) -> Training | None:
        """Learn the gold examples and `extra`, {row of the pool: label}; None if there are none.

        `roles` is as in `Learner.learn`. `stage` names a member that is part of no generation.
        """
        settings, pattern, digests = self._params.train, self.pattern, self.learner.digests
        lessons = [
            ("gold", index, self.labels.index(str(row.label)))
            for index, row in enumerate(self._sets["gold"])
        ]
        lessons += [("pool", index, label) for index, label in extra.items()]
        lessons = [lesson for lesson in lessons if pattern.matching in (None, lesson[2])]
        if not lessons:
            return None
        _ = self.weight  # While the pretrained weights are still loaded.
        stage = stage or f"generation {generation}"
        seed = derive_seed(self._params.seed, generation, pattern.name, repetition)
        values = settings.model_dump() | {"alpha": alpha, "decoding": pattern.decoding}
        data = [digests["gold"], digests["pool"] if extra or alpha < 1 else None, lessons]
        record = Training(
            f"{stage}, {pattern.name}-{repetition}",
            fingerprint(self.learner.fingerprint, seed, data, values),
            values
            | {
                "generation": generation,
                "pattern": pattern.source,
                "model": pattern.model,
                "repetition": repetition,
                "seed": seed,
                "examples": len(lessons),
            },
        )

        def run() -> None:
            examples = [self.learner.inputs(role)[index] for role, index, _ in lessons]
            terms = self.terms(examples, [label for _, _, label in lessons], alpha, seed)
            steps = settings.length(len(examples))
            train(self.backbone.network, terms, settings, steps, seed, record, self._observer)

        self.learner.learn(record, run, roles)
        return record

    def terms(
        self, examples: list[Views], targets: list[int], alpha: float, seed: int
    ) -> list[Term]:
        """`alpha * the labels' loss + (1 - alpha) * MLM`, the second on the pool."""
        settings, scorer = self._params.train, self.learner.scorer
        order, masking = np.random.default_rng(seed).spawn(2)
        rate, truth = settings.rate(len(examples)), torch.tensor(targets)
        labelled = label_loss(scorer, examples, truth, scorer.loss, rate, order)
        terms = [Term(scorer.loss_name, alpha, labelled, list(scorer.own.values()))]
        if alpha < 1:
            masker = Masker(self.backbone.checkpoint.tokenizer, settings.masking)
            network, pool = self.backbone.network, self._sets["pool"]
            count = rate * settings.mlm_ratio
            unlabelled = mlm_loss(network, pool, self.encode.for_mlm, masker, count, masking)
            terms.append(Term("mlm", 1 - alpha, unlabelled))
        return terms


def by_model(patterns: list[Pattern], params: Params) -> Iterator[tuple[Checkpoint, list[Pattern]]]:
    """Each model with its patterns, which take the settings' model and decoding by default."""
    groups: dict[str, list[Pattern]] = {}
    for pattern in patterns:
        model, decoding = pattern.model or params.model, pattern.decoding or params.train.decoding
        groups.setdefault(model, []).append(replace(pattern, model=model, decoding=decoding))
    for model, group in groups.items():
        yield Checkpoint(model, "model"), group


def makers(
    patterns: list[Pattern],
    sets: Sets,
    params: Params,
    observer: Observer,
    continued: Callable[[str], Path | None] = lambda model: None,
) -> Iterator[PatternMembers]:
    """A maker for each pattern, model by model, so that only one need be in memory."""
    for checkpoint, group in by_model(patterns, params):
        start = checkpoint.continued(continued(checkpoint.name))
        backbone = masked_lm(start, params.train.layers, params)
        for pattern in group:
            yield PatternMembers(pattern, sets, backbone, params, observer)
