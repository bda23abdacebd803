"""The members of a pattern: what they learn, and what they yield."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pet.arrays import Logits
from pet.config.params import Params
from pet.config.patterns import Pattern
from pet.members.base import Lessons, Member, Sets, languages_of, target_table
from pet.members.ridge import LinearHead
from pet.members.runner import Learner, Learnt, Plan
from pet.members.words import unit_rows
from pet.models.backbone import Backbone, masked_lm
from pet.models.checkpoint import Checkpoint
from pet.models.network import MaskedLm
from pet.models.scorers.kinds import scorer_for
from pet.reporting.metrics import accuracy, truth_for
from pet.runtime.executor import LOCAL, Executor
from pet.runtime.hashing import derive_seed, fingerprint
from pet.runtime.observer import Observer, Training
from pet.steps.lesson import Lesson
from pet.text.tokens import BLOCK, Views, shortened
from pet.text.verbalizer import PatternEncoder

_SCORED = ("pool", "monitor", "gold")


class PatternMembers:
    """Makes the members of one pattern, which share their encoded inputs."""

    def __init__(
        self,
        pattern: Pattern,
        sets: Sets,
        backbone: Backbone[MaskedLm],
        params: Params,
        observer: Observer,
        multi_label: bool = False,
    ) -> None:
        self.pattern, self.backbone, self.labels = pattern, backbone, list(pattern.words)
        self._sets, self._params = sets, params
        self._targets = target_table(sets.get("gold", []), self.labels, multi_label)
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
        encoded = self.learner.encoded
        return sum(shortened(views) for role in self._sets for views in encoded[role])

    @cached_property
    def weight(self) -> float:
        if not (gold := self._sets["gold"]):
            return 0.0
        table = self.learner.scores("gold", None)
        return accuracy(table, truth_for(table, gold))

    def held_out(self) -> Logits:
        """Each gold example's standardised scores, from a fit that did not see it.

        Training a member for each would cost too much, so a linear head on the untrained
        model's output at the blank stands in, started from the label words' logits.
        """
        sample = self.learner.sample("pool", BLOCK)
        roles, targets = {"gold": "gold", "pool": sample}, self._targets.values
        if not len(targets) or self.pattern.answers == "listed":
            return self._targets.with_values(np.zeros_like(targets))
        names = {key: self.learner.scores(role, None).values for key, role in roles.items()}
        if self.pattern.searched:  # The words were picked to fit these very rows.
            names = {key: np.zeros_like(each) for key, each in names.items()}
        features = {key: unit_rows(self.learner.states(role)) for key, role in roles.items()}
        fit = LinearHead(features, names).fit({"gold": list(range(len(targets)))}, targets)
        return Logits(self._targets.ids, self.labels, fit.standardised_held_out())

    def member(self, repetition: int, learnt: Learnt | None, held_out: Logits) -> Member:
        """What a member yields, or the untrained pattern if `learnt` is None."""
        record = learnt.record if learnt else None
        pool, monitor, gold = (self.learner.scores(role, learnt) for role in _SCORED)
        if self._targets.cut is not None:  # A blank's logits have a level of their own in each row.
            pool, monitor, gold = (
                each.with_values(each.values - each.values.mean(axis=1, keepdims=True))
                for each in (pool, monitor, gold)
            )
        examples = record.settings["examples"] if record else 0
        # A vote has no bias to remove, and a place in a list means something else in each row.
        biased = self.pattern.decoding != "free" and self.pattern.answers in ("words", "candidates")
        tables, spoken = (pool, monitor, gold, held_out, self._targets), languages_of(self._sets)
        checkpoint, head = self.backbone.checkpoint, (self.pattern.name, repetition, self.weight)
        models = {checkpoint.name: checkpoint.published}
        return Member(*head, examples, record, *tables, biased, spoken, models)

    def untrained(self) -> Member:
        return self.member(0, None, self.held_out())

    def plan(
        self,
        generation: int,
        repetition: int,
        extra: Lessons,
        alpha: float,
        roles: Sequence[str] | None = _SCORED,
        stage: str = "",
    ) -> Plan | None:
        """To learn the gold examples and `extra`, a row once a label; None if there are none.

        `roles` is as in `Plan`. `stage` names a member that is part of no generation.
        """
        settings, pattern, digests = self._params.train, self.pattern, self.learner.digests
        lessons = [
            ("gold", index, self.labels.index(label))
            for index, row in enumerate(self._sets["gold"])
            for label in row.own_labels
        ]
        lessons += [("pool", index, label) for index, own in extra.items() for label in own]
        lessons = [lesson for lesson in lessons if pattern.matching in (None, lesson[2])]
        if not lessons:
            return None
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

        def lesson() -> Lesson:
            examples = [self.learner.inputs(role)[index] for role, index, _ in lessons]
            return self.lesson(examples, [label for _, _, label in lessons], alpha, seed)

        return Plan(self.learner, record, lesson, roles)

    def lesson(self, examples: list[Views], targets: list[int], alpha: float, seed: int) -> Lesson:
        pool = self._sets["pool"] if alpha < 1 else []
        return Lesson(examples, targets, pool, self.encode, self._params.train, alpha, seed)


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
    multi_label: bool = False,
    executor: Executor = LOCAL,
) -> Iterator[PatternMembers]:
    """A maker for each pattern, model by model, so that only one need be in memory."""
    for checkpoint, group in by_model(patterns, params):
        start = checkpoint.continued(continued(checkpoint.name))
        backbone = masked_lm(start, params.train.layers, params, executor)
        for pattern in group:
            yield PatternMembers(pattern, sets, backbone, params, observer, multi_label)
