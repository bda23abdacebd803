"""Train one generation of members: on the labelled rows, or on those and what teachers label."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from pet.arrays import Floats
from pet.config.params import Params
from pet.data.splits import ROLES
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.pseudo_labels import PseudoLabeler, SelfTraining
from pet.members.base import Context
from pet.runtime.cache import Cache
from pet.runtime.files import atomic_write, write_json
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace
from pet.text.tokens import shortened

if TYPE_CHECKING:
    from pet.members.runner import Fit, Runner


def _announce(generation: int, size: int, context: Context) -> None:
    from pet.models.device import Runtime

    executor, note = context.executor, context.observer.note
    if generation:
        note(f"Generation {generation} trains on up to {size} examples.")
        return
    runtime = executor.call(Runtime.choose, context.precision)
    where = f"Ray: {runtime}" if executor.remote else runtime
    note(f"Generation 0 trains on the {size} labelled examples ({where}).")


def _noting_shortened(fits: Iterable["Fit"], observer: Observer) -> Iterator["Fit"]:
    """Pass the fits on, and say how many texts each pattern shortens."""
    from pet.members.cloze import ClozeMember

    for fit in fits:
        member = fit.runner.member
        first = not fit.described["repetition"]
        if first and isinstance(member, ClozeMember) and (count := _count_shortened(fit.runner)):
            observer.note(
                f"The pattern {member.name} shortens {count} text(s) to "
                f"{member.encoder.encoder.max_length} tokens (max_length)."
            )
        yield fit


def _count_shortened(runner: "Runner") -> int:
    """Count on the inputs that training needs anyway. A rerun that needs none finds it cached."""

    def count() -> Floats:
        return np.array([sum(shortened(x) for role in ROLES for x in runner.inputs(role))], float)

    key = fingerprint(runner.fingerprint, "shortened", runner.digests)
    return int(Cache().array("logits", key, count)[0])


def run(generation: int, workspace: Workspace, params: Params, observer: Observer) -> None:
    """Write the generation's logits, or an empty list if it is not scheduled or iPET stops."""
    with atomic_write(workspace.generation(generation)) as folder:
        outputs, added, state = _train(generation, workspace, params, observer)
        workspace.write_members(folder, outputs)
        write_json(folder / "added.json", added)
        write_json(folder / "self_training.json", state.model_dump())


def _train(
    generation: int, workspace: Workspace, params: Params, observer: Observer
) -> tuple[list[MemberOutput], list[dict[str, str]], SelfTraining]:
    state, teachers = SelfTraining(), []
    if generation:
        teachers = workspace.members(workspace.generation(generation - 1))
        if workspace.planned(generation) is None or not teachers:
            return [], [], state
    # This is imported here so that a generation that is left out does not wait for torch.
    from pet.members.generation import Labeler, build_members, fits_of, no_labels, train_members

    splits = workspace.splits(*ROLES)
    context = workspace.context(splits, params, observer)
    size = workspace.planned(generation) if generation else len(splits.labeled)
    labeler: Labeler = no_labels
    if generation:
        before = workspace.self_training(generation - 1)
        labeler = PseudoLabeler(generation, size, teachers, before, splits, params)
        if (state := labeler.outlook()).stopped:
            observer.note(f"iPET stops after generation {generation - 1}. {state.stopped}")
            return [], [], state
    _announce(generation, size, context)
    fits = fits_of(build_members(context), context, generation, labeler, params.repetitions)
    if not generation:
        fits = _noting_shortened(fits, observer)
    networks = len(context.patterns) * params.repetitions
    title = f"Training the patterns of generation {generation}"
    with observer.progress(title, networks) as advance:
        taught = train_members(fits, advance)
    added = [
        {"member": output.name, "id": splits.pool[row].id, "label": splits.space.labels[label]}
        for output, pseudo_labels in taught
        for row, labels in pseudo_labels.items()
        for label in labels
    ]
    return [output for output, _ in taught], added, state
