"""Merge the last generation into one teacher, and write the pool's labels for people to read."""

import numpy as np

from pet.data.writing import prediction, write_predictions
from pet.numeric import ensemble
from pet.numeric.bias import MIN_ROWS_PER_LABEL, estimate_bias
from pet.steps.workspace import TABLES, Member, Workspace
from pet.values.logits import Logits
from pet.values.observer import Observer
from pet.values.params import Merge, Params


class Ensemble:
    """Members' merged logits, less the bias that they show on the pool."""

    def __init__(self, members: list[Member], settings: Merge) -> None:
        weights = [member.weight for member in members]
        self.shares = ensemble.shares(weights, settings.reduction)
        pool, monitor, anchor = (
            ensemble.merge([getattr(each, role) for each in members], weights, settings.reduction)
            for role in TABLES
        )
        self.bias = bias = (
            estimate_bias(pool.values, *anchor.values)
            if settings.debias and any(member.biased for member in members)
            else np.zeros(len(pool.labels))
        )
        self.pool: Logits = pool.with_values(pool.values - bias)
        self.monitor: Logits = monitor.with_values(monitor.values - bias)


def merge(workspace: Workspace, params: Params, observer: Observer) -> None:
    *earlier, members = workspace.generations()
    teacher = Ensemble(members, params.merge).pool
    small = len(teacher.ids) < MIN_ROWS_PER_LABEL * len(teacher.labels)
    if params.merge.debias and small and members[0].biased and not members[0].anchor.ids:
        observer.note(
            f"Label bias stays in: the pool has under {MIN_ROWS_PER_LABEL} texts a label."
        )
    teacher.save(workspace.teacher)
    schema = workspace.schema()
    rows = (
        (
            {"row": row.id} | row.fields | schema.candidate_cells(row),
            prediction(schema.names(row, teacher.labels), shares.round(4)),
        )
        for row, shares in zip(workspace.pool(), teacher.probabilities, strict=True)
    )
    write_predictions(workspace.pool_labels, rows, schema.listed)
    observer.note(f"Merged the {len(members)} member(s) of generation {len(earlier)}.")
