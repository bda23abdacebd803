"""Merge the last generation into one teacher, and write the pool's labels for people to read."""

from pet.data.writing import prediction, write_predictions
from pet.numeric import ensemble
from pet.numeric.bias import MIN_ROWS_PER_LABEL, biases, without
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
        in_pool, in_monitor = (
            members[0].languages.get(role) or [""] * len(table.ids)
            for role, table in (("pool", pool), ("monitor", monitor))
        )
        removed = settings.debias and any(member.biased for member in members)
        self.bias = biases(pool, in_pool, anchor) if removed else {}
        self.pool: Logits = pool.with_values(without(pool.values, in_pool, self.bias))
        self.monitor: Logits = monitor.with_values(without(monitor.values, in_monitor, self.bias))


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
