"""Train one generation of members: on the labelled rows, or on those and what teachers label."""

from dataclasses import replace

from pet.config.params import Params
from pet.data.splits import ROLES
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.pseudo_labels import PseudoLabeler, SelfTraining
from pet.members.base import Context
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace


def _announce(generation: int, size: int, context: Context) -> None:
    from pet.members.cloze import ClozeMember
    from pet.models.device import Runtime

    splits, executor, note = context.splits, context.executor, context.observer.note
    if generation:
        note(f"Generation {generation} trains on up to {size} examples.")
        return
    runtime = executor.call(Runtime.choose, context.precision)
    where = f"Ray: {runtime}" if executor.remote else runtime
    note(f"Generation 0 trains on the {size} labelled examples ({where}).")
    for member in ClozeMember.untrained(replace(context, pretrained={})):
        if count := sum(member.shortened([*splits.labeled, *splits.pool, *splits.monitor])):
            note(
                f"The pattern {member.name} shortens {count} text(s) to "
                f"{member.encoder.encoder.max_length} tokens (max_length)."
            )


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
    networks = len(context.patterns) * params.repetitions
    with observer.progress(f"Generation {generation}", networks) as advance:
        taught = train_members(fits, advance)
    added = [
        {"member": output.name, "id": splits.pool[row].id, "label": splits.space.labels[label]}
        for output, pseudo_labels in taught
        for row, labels in pseudo_labels.items()
        for label in labels
    ]
    return [output for output, _ in taught], added, state
