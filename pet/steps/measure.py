"""What `pet check --measure` finds by running the untrained models on a few rows."""

from dataclasses import replace
from time import perf_counter
from typing import Any

from pet.config.params import Params
from pet.data.dataset import Dataset
from pet.data.splits import shuffled
from pet.ensemble.combiner import Combiner
from pet.ensemble.outputs import MemberOutput
from pet.members.base import Context
from pet.members.cloze import ClozeMember
from pet.members.generation import build_members, zero_shot_outputs
from pet.members.instruction import InstructionMember
from pet.models.device import Runtime
from pet.runtime.observer import Observer
from pet.steps.prepare import Prepared
from pet.steps.schedule import plan

_SCORED_ROWS, _TIMED_ROWS = 200, 32
_BACKWARD = 3  # A training step costs about three forward passes.
_AFTER_MEMBERS = 1.6  # Loading, the student, the baselines and the evaluation add the rest.


def zero_shot_accuracy(
    data: Dataset, prepared: Prepared, params: Params, observer: Observer
) -> dict[str, Any]:
    """Return the untrained patterns' accuracy, or else the question's, on no test row."""
    test = {row.identity for row in [*prepared.test, *(data.test or [])]}
    rows = [row for row in data.labeled + data.reviewed if row.identity not in test]
    if not (rows := shuffled(rows, params.seed)[:_SCORED_ROWS]):
        return {}
    # Where labelled rows are few, unlabelled ones help to estimate the bias.
    pool = [*rows, *prepared.splits.unlabeled][:_SCORED_ROWS]
    splits = replace(prepared.splits, labeled=[], unlabeled=pool, monitor=[])
    found = plan(prepared.splits, prepared.patterns, params)
    context = Context(splits, params, observer, params.precision, found.model, prepared.patterns)
    if found.instruction_model and not found.patterns:
        asked = found.instruction_model
        context = replace(context, patterns=[], instruction_model=asked, question=prepared.question)
    outputs = zero_shot_outputs(context)

    def accuracy(members: list[MemberOutput]) -> float:
        logits = Combiner.fit(members, splits, params.merge).logits(members, "pool", splits)
        return splits.space.top_accuracy(logits[: len(rows)], rows)

    alone = {output.group: accuracy([output]) for output in outputs}
    return {"rows": len(rows), "merged": accuracy(outputs), "patterns": alone}


def rough_cost(prepared: Prepared, params: Params) -> dict[str, Any]:
    """Time each member on a few texts, and scale that up to the texts that the run will read."""
    splits, found = prepared.splits, plan(prepared.splits, prepared.patterns, params)
    sample, texts = splits.pool[:_TIMED_ROWS], len(splits.labeled + splits.pool + splits.monitor)
    context = Context(
        replace(splits, labeled=[], unlabeled=sample),
        params,
        precision=found.precision,
        patterns=found.patterns[: found.kept],
        model=found.model,
        encoders=found.encoders,
        instruction_model=found.instruction_model,
        question=prepared.question,
        descriptions=prepared.descriptions,
    )
    seconds = 0.0
    for member in build_members(context):
        if isinstance(member, InstructionMember) and member.view != member.VIEWS[0]:
            continue  # Both members come from one reading.
        member.logits(member.encode(sample[:1]))  # The first pass loads the weights.
        start = perf_counter()
        member.logits(member.encode(sample))
        each, passes = (perf_counter() - start) / len(sample), float(texts)
        if isinstance(member, ClozeMember):
            backbone, train = member.backbone, params.train
            trained = 1 - backbone.frozen_layers / backbone.checkpoint.config.num_hidden_layers
            for size in [len(splits.labeled), *found.sizes]:
                steps = _BACKWARD * train.seen(size) * (1 + train.mlm_ratio)
                passes += params.repetitions * trained * (texts + steps)
        seconds += _AFTER_MEMBERS * each * passes
    memory = Runtime.choose(found.precision).memory()["peak_ram_mib"]
    minutes = max(1, round(seconds / 60))
    time = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{minutes} minute(s)"
    message = (
        f"With nothing cached, this run takes very roughly {time} on this machine, and at least "
        f"{memory / 1024:.1f} GiB of memory."
    )
    return {"seconds": seconds, "memory_mib": memory, "message": message}
