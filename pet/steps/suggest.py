"""The pool's texts most worth labelling next, and the gold labels that look wrong."""

import numpy as np

from pet.arrays import Floats, centred, spread
from pet.config.params import Params
from pet.data.dataset import REVIEW_KEY, REVIEW_LABEL
from pet.data.example import Example
from pet.data.formats.grid import Record
from pet.data.writing import decide, label_cell
from pet.ensemble.suggestions import suspects, worth_labelling
from pet.members.linear import linear_makers
from pet.members.words import unit_rows
from pet.runtime.observer import Observer
from pet.steps.merge import Teacher
from pet.steps.workspace import Workspace


def _features(workspace: Workspace, params: Params, observer: Observer) -> list[Floats]:
    """Return the pool's and the gold rows' features: the linear members', or else the logits."""
    roles, sets = ("pool", "gold"), workspace.member_sets()
    views = [head.features for head in linear_makers(sets, workspace, params, observer)] or [
        {role: getattr(member, role).values for role in roles}
        for member in workspace.generations()[0]
    ]
    return [
        unit_rows(np.hstack([unit_rows(centred(view[role], view["pool"])) for view in views]))
        for role in roles
    ]


def suggest(
    workspace: Workspace, count: int, params: Params, observer: Observer
) -> list[tuple[Record, Record]]:
    """Return up to `count` texts to label and `count` labels to check, from trained members.

    Each row is the user's columns and ours. Our label column is left for the user to fill.
    """
    teacher, schema = Teacher(workspace.generations(), params.merge, True), workspace.schema()
    table, first = teacher.pool, teacher.ensembles[0]

    def record(row: Example, shares: Floats, reason: str) -> tuple[Record, Record]:
        guess = decide(table.labels, shares, teacher.threshold, schema.multi_label)
        return row.fields | schema.candidate_cells(row), {
            REVIEW_LABEL: None,
            "current_label": label_cell(row.label if row.labels is None else row.labels),
            "suggested_label": label_cell(guess),
            "probability": round(float(shares.max()), 3),
            "reason": reason,
            REVIEW_KEY: row.key,
        }

    pool, gold, found = workspace.examples("pool"), workspace.examples("gold"), []
    if pool:
        shares = table.probabilities
        unknown, known = _features(workspace, params, observer)
        picks = worth_labelling(unknown, known, count)
        found = [record(pool[row], shares[row], "typical") for row in picks]
    units = teacher.factor * spread(teacher.ensemble.pool.values) / spread(first.pool.values)
    shares = schema.probabilities(units * first.held_out + teacher.shift)
    # A label that a person has already checked is not questioned again.
    wrong = [row for row in suspects(shares, first.targets) if not gold[row].reviewed][:count]
    return found + [record(gold[row], shares[row], "looks wrong") for row in wrong]
