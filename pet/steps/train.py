"""Train one generation of members: on the labelled rows, or on those and what teachers label."""

from dataclasses import replace

from pet.config.params import Params
from pet.data.splits import ROLES
from pet.ensemble.pseudo_labels import PseudoLabeler
from pet.members.base import Context
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace


def _announce(generation: int, size: int, context: Context) -> None:
    from pet.members.cloze import ClozeMember
    from pet.models.device import Runtime

    splits, executor, note = context.splits, context.executor, context.observer.note
    if generation:
        capped = ", which is every text" if size == len(splits.labeled) + len(splits.pool) else ""
        note(f"Generation {generation} trains on {size} examples{capped}.")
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
    """Write the generation's logits, or an empty list if the schedule leaves it out."""
    if generation and workspace.planned(generation) is None:
        with atomic_write(workspace.generation(generation)) as folder:
            workspace.write_members(folder, [])
        return
    # This is imported here so that a generation that is left out does not wait for torch.
    from pet.members.generation import Labeler, build_members, fits_of, no_labels, train_members

    splits = workspace.splits(*ROLES)
    context = workspace.context(splits, params, observer)
    size = workspace.planned(generation) if generation else len(splits.labeled)
    labeler: Labeler = no_labels
    if generation:
        teachers = workspace.members(workspace.generation(generation - 1))
        labeler = PseudoLabeler(generation, size, teachers, splits, params)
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
    with atomic_write(workspace.generation(generation)) as folder:
        workspace.write_members(folder, [output for output, _ in taught])
        write_json(folder / "added.json", added)
