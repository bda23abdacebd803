"""The pool's texts that are most worth labelling next, and the labels that look wrong."""

import numpy as np

from pet.arrays import Floats, standard_deviation, unit_rows
from pet.data.dataset import REVIEW_KEY, REVIEW_LABEL
from pet.data.formats.grid import Record
from pet.data.writing import label_cell
from pet.ensemble.suggestions import suspects, worth_labelling
from pet.ensemble.teacher import Generations, Teacher
from pet.example import Example
from pet.members.base import Context
from pet.members.generation import linear_members
from pet.members.runner import Runner


def _features(generations: Generations, context: Context) -> list[Floats]:
    """Return the pool's and the labelled rows' features: the linear members', or else logits."""
    runners = (Runner(member, context) for member in linear_members(context))
    labels = len(context.splits.space.labels)  # The zero-shot scores are left out.
    views = [
        [np.asarray(x.inputs(role))[:, :-labels] for role in ("pool", "labeled")] for x in runners
    ]
    views = views or [[x.logits["pool"], x.logits["labeled"]] for x in generations[0]]
    return [
        unit_rows(np.hstack([unit_rows(view[side] - view[0].mean(axis=0)) for view in views]))
        for side in (0, 1)
    ]


def suggest(
    count: int, teacher: Teacher, generations: Generations, context: Context
) -> list[tuple[Record, Record]]:
    """Return up to `count` texts to label and `count` labels to check.

    Each row is the user's columns and ours. Our label column is left for the user to fill.
    """
    splits, combiner = context.splits, teacher.calibrated

    def record(row: Example, probabilities: Floats, reason: str) -> tuple[Record, Record]:
        return row.fields | splits.schema.candidate_cells(row), {
            REVIEW_LABEL: None,
            "current_label": label_cell(row.label if row.labels is None else row.labels),
            "suggested_label": label_cell(
                splits.space.answer(row, probabilities, combiner.threshold)
            ),
            "probability": round(float(probabilities.max()), 3),
            "reason": reason,
            REVIEW_KEY: row.key,
        }

    logits, found = combiner.logits(generations[teacher.generation], "pool", splits), []
    if splits.unlabeled:
        pool, labeled = _features(generations, context)
        probabilities = splits.space.probabilities(logits)
        picks = worth_labelling(pool, labeled, count)
        found = [record(splits.pool[row], probabilities[row], "typical") for row in picks]
    # Generation 0 judges the labels, on the scale of the calibrated teacher.
    first, out_of_fold = (
        teacher.combiners[0].logits(generations[0], role, splits)
        for role in ("pool", "out_of_fold")
    )
    scale = standard_deviation(logits) / standard_deviation(first)
    probabilities = splits.space.probabilities(scale * out_of_fold + combiner.shift)
    # A label that a person has already checked is not questioned again.
    wrong = [x for x in suspects(probabilities, splits.targets) if not splits.labeled[x].reviewed]
    return found + [
        record(splits.labeled[x], probabilities[x], "looks wrong") for x in wrong[:count]
    ]
