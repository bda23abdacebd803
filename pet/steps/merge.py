"""Merge one generation into the teacher, and write the pool's labels for people to read."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pet.arrays import Logits, sigmoid, spread
from pet.config.params import Merge, Params
from pet.ensemble.bias import MIN_ROWS_PER_LABEL
from pet.ensemble.calibration import expected_accuracy, sharpness_for, shift_for, slope_for
from pet.ensemble.evidence import degraded, mostly_wrong
from pet.members.base import Member
from pet.reporting.pool_labels import write_pool_labels
from pet.runtime.observer import Observer
from pet.steps.merged import Ensemble
from pet.steps.workspace import Workspace

_GROWN = 1.05


def teaching_generation(ensembles: list[Ensemble]) -> int:
    """The last generation before any that is worse than its teachers, or had no more to learn.

    Learning the same texts again only entrenches their mistakes. So does learning from teachers
    who are mostly wrong, or from the surest texts of a scale, which are not its middle ones.
    """
    first = ensembles[0]
    if first.on_a_scale or mostly_wrong(first.held_out, first.targets):
        return 0
    for number, (before, after) in enumerate(pairwise(ensembles)):
        now = after.pool.values, after.gold
        if (
            after.examples < _GROWN * before.examples
            or after.on_a_scale
            or degraded(*now, before.pool.values, first.held_out, first.targets)
        ):
            return number
    return len(ensembles) - 1


class Teacher:
    """An ensemble whose logits become `factor * logits + shift`, which are calibrated."""

    def __init__(
        self, generations: list[list[Member]], settings: Merge, calibrate: bool, scale: bool = True
    ) -> None:
        self.ensembles = [Ensemble(members, settings, scale) for members in generations]
        self.generation = (
            teaching_generation(self.ensembles) if settings.fallback else len(generations) - 1
        )
        first, self.ensemble = self.ensembles[0], self.ensembles[self.generation]
        pool, self.factor, self.shift = self.ensemble.pool, 1.0, 0.0
        if pool.cut is not None:
            slope = slope_for(first.held_out / spread(first.pool.values), first.targets)
            self.factor = slope / spread(pool.values)
            self.shift = shift_for(self.factor * pool.values, first.labels_a_text)
        elif calibrate and first.classes:
            answers = pool.values.argmax(axis=1)
            accuracy = expected_accuracy(first.pool.values, first.held_out, first.targets, answers)
            self.factor = sharpness_for(pool.values, accuracy)
        cut = None if pool.cut is None else self.factor * pool.cut + self.shift
        self.pool: Logits = replace(pool, values=self.factor * pool.values + self.shift, cut=cut)

    @property
    def threshold(self) -> float:
        return 0.0 if self.pool.cut is None else float(sigmoid(np.array(self.pool.cut)))


def merge(workspace: Workspace, params: Params, observer: Observer) -> None:
    generations = workspace.generations()
    teacher = Teacher(generations, params.merge, params.calibrate)
    table, merged, members = teacher.pool, teacher.ensemble, generations[teacher.generation]
    small = len(table.ids) < MIN_ROWS_PER_LABEL * len(table.labels)
    if params.merge.debias and small and merged.classes and not merged.targets.any(axis=0).all():
        observer.note(
            f"Label bias stays in: the pool has under {MIN_ROWS_PER_LABEL} texts a label."
        )
    table.save(workspace.teacher)
    write_pool_labels(workspace, table, teacher.threshold, observer)
    if teacher.generation < len(generations) - 1:
        observer.note(
            f"Generation {teacher.generation + 1} is not used: by the labelled examples and the "
            "pool, it is no better than its teachers (merge.fallback)."
        )
    if merged.on_a_scale:
        observer.note("The labels lie on one scale, as ratings do, so texts are ranked along it.")
    parts = ", ".join(f"{m.name} {part:.0%}" for m, part in zip(members, merged.parts, strict=True))
    observer.note(
        f"Merged the {len(members)} member(s) of generation {teacher.generation} ({parts})."
    )
