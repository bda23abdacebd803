"""The `estimate` and the `shares` of metrics.json, which need no test row."""

from collections.abc import Mapping, Sequence
from typing import Any

from pet.arrays import Bools, Floats
from pet.config.params import Params
from pet.config.patterns import embedding_groups
from pet.data.splits import Splits
from pet.estimation.closed_form import Inputs
from pet.estimation.cross_validation import cross_validate
from pet.estimation.posterior import Estimate, Interval, estimate
from pet.reporting.metrics import Predictions
from pet.reporting.verdict import judge


def estimated(
    inputs: Mapping[str, Mapping[str, Floats]],
    splits: Splits,
    params: Params,
    sizes: Sequence[int],
    shipped: Bools,
) -> tuple[dict[str, Any], Predictions | None]:
    """Return both entries, and the answers for the labelled rows if enough of them have one.

    `inputs` are the members' features by role, and `sizes` those of the later generations.
    `shipped` holds the classifier's decisions on the first texts of the pool.
    """
    if not inputs:
        return _entries(Estimate([]), splits) | {"shares": {}}, None
    labeled = {name: own["labeled"] for name, own in inputs.items()}
    pool: Inputs = {name: own["pool"] for name, own in inputs.items()}
    probe = next(embedding_groups(inputs), None)
    validation = cross_validate(labeled, pool, splits, params, sizes, probe)
    found = estimate(validation, splits, shipped[: min(map(len, pool.values()))])
    entries = _entries(found, splits)
    entries["estimate"]["rows"] = len(validation.rows)
    entries["shares"] = _by_label(found.shares, "share", splits)
    examples = [splits.labeled[row] for row in validation.rows]
    left_out = Predictions(splits.space, examples, validation.probabilities, validation.threshold)
    return entries, left_out if found.accuracy else None


def _entries(found: Estimate, splits: Splits) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for name, interval in (("accuracy", found.accuracy), ("macro_f1", found.macro_f1)):
        entry |= zip((name, f"{name}_low", f"{name}_high"), interval or [None] * 3, strict=True)
    entry |= {"majority": found.majority, "probe": found.probe}
    entry |= {"chosen": found.chosen, "multi_label": found.multi_label}
    entry["f1"] = _by_label(found.f1 or [], "f1", splits)
    return {"estimate": entry | judge(found, len(splits.labeled))}


def _by_label(intervals: Sequence[Interval], name: str, splits: Splits) -> dict[str, Any]:
    pairs = zip(splits.space.labels, intervals, strict=False)
    return {label: {name: x.value, "low": x.low, "high": x.high} for label, x in pairs}
