"""Train one generation of members: on the gold set, or on that and what teachers label."""

from collections import Counter

import numpy as np

from pet.numeric.ipet import SHORTLIST, draw_teachers, quotas, select
from pet.steps.merge import Ensemble
from pet.steps.tune import chosen_alpha
from pet.steps.workspace import Member, Workspace
from pet.values.files import publishing, read_json, write_json
from pet.values.hashing import derive_seed
from pet.values.logits import answered
from pet.values.observer import Observer
from pet.values.params import Params


def pseudo_labels(
    generation: int,
    size: int,
    pupil: tuple[str, int],
    previous: list[Member],
    gold_labels: list[str | None],
    params: Params,
    listed: bool = False,
) -> dict[int, int]:
    """What a member's teachers add to the gold set to reach `size`: {row of the pool: label}."""
    rng = np.random.default_rng(derive_seed(params.seed, "teachers", generation, *pupil))
    members = {(member.pattern, member.repetition): member for member in previous}
    teachers = draw_teachers(list(members), pupil, params.ipet.teacher_share, rng)
    table = Ensemble([members[teacher] for teacher in teachers], params.merge).pool
    rows, count = np.flatnonzero(answered(table.values)), size - len(gold_labels)
    probabilities = table.probabilities[rows]
    if listed:  # A place in a list is no class, so there are no quotas.
        drawn = select(probabilities.max(axis=1, keepdims=True), np.array([count]), rng)
        return {int(rows[row]): int(probabilities[row].argmax()) for row in drawn}
    caps = np.ceil(probabilities.sum(axis=0)).astype(int) if params.ipet.cap_quotas else None
    counts = Counter(gold_labels)
    wanted = quotas(count, np.array([counts[label] for label in table.labels]), caps)
    shortlist = SHORTLIST if generation == 1 and not gold_labels else None
    drawn = select(probabilities, wanted, rng, shortlist)
    return {int(rows[row]): label for row, label in drawn.items()}


def train_generation(
    generation: int, workspace: Workspace, params: Params, observer: Observer
) -> None:
    size = read_json(workspace.schedule / f"{generation}.json") if generation else 0
    if size is None:
        with publishing(workspace.generation(generation)) as folder:
            workspace.write_members(folder, [])
        return
    # Imported here so that a generation which the schedule leaves out does not wait for torch.
    from pet.neural.device import Runtime
    from pet.steps.members import makers

    sets, labels, patterns = workspace.member_sets(), workspace.labels(), workspace.patterns()
    previous = workspace.members(workspace.generation(generation - 1)) if generation else []
    truth, alpha = [row.label for row in sets["gold"]], chosen_alpha(workspace, params)
    total = len(patterns) * params.repetitions
    observer.note(
        f"Generation {generation}: {total} member(s) on {Runtime.choose(params.precision)}."
    )
    members, added = [], []
    with observer.progress(f"Generation {generation}", total) as advance:
        for maker in makers(patterns, sets, params, observer, workspace.continued):
            name, listed = maker.pattern.name, maker.pattern.answers == "listed"
            if not generation and (count := maker.truncated()):
                observer.note(
                    f"The pattern {name} shortens {count} text(s) to "
                    f"{maker.backbone.encoder.max_length} tokens (max_length)."
                )
            for repetition in range(params.repetitions):
                extra = {}
                if generation:
                    pupil = name, repetition
                    extra = pseudo_labels(generation, size, pupil, previous, truth, params, listed)
                record = maker.learn(generation, repetition, extra, alpha)
                members.append(member := maker.member(repetition, record))
                added += [
                    {"member": member.name, "id": sets["pool"][row].id, "label": labels[label]}
                    for row, label in extra.items()
                ]
                advance(1)
    with publishing(workspace.generation(generation)) as folder:
        workspace.write_members(folder, members)
        write_json(folder / "added.json", added)
