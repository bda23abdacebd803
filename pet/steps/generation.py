"""Train one generation of members: on the gold set, or on that and what teachers label."""

from collections import Counter

import numpy as np

from pet.numeric.ipet import SHORTLIST, draw_teachers, quotas, select
from pet.steps.merge import Ensemble
from pet.steps.workspace import Member, Workspace
from pet.values.files import publishing, read_json, write_json
from pet.values.hashing import derive_seed
from pet.values.observer import Observer
from pet.values.params import Params


def pseudo_labels(
    generation: int,
    size: int,
    pupil: tuple[str, int],
    previous: list[Member],
    gold_labels: list[str | None],
    params: Params,
) -> dict[int, int]:
    """What a member's teachers add to the gold set to reach `size`: {row of the pool: label}."""
    rng = np.random.default_rng(derive_seed(params.seed, "teachers", generation, *pupil))
    members = {(member.pattern, member.repetition): member for member in previous}
    teachers = draw_teachers(list(members), pupil, params.ipet.teacher_share, rng)
    table = Ensemble([members[teacher] for teacher in teachers], params.merge).pool
    probabilities, counts = table.probabilities, Counter(gold_labels)
    caps = np.ceil(probabilities.sum(axis=0)).astype(int) if params.ipet.cap_quotas else None
    wanted = quotas(size - len(gold_labels), np.array([counts[x] for x in table.labels]), caps)
    shortlist = SHORTLIST if generation == 1 and not gold_labels else None
    return select(probabilities, wanted, rng, shortlist)


def train_generation(
    generation: int, workspace: Workspace, params: Params, observer: Observer
) -> None:
    size = read_json(workspace.schedule / f"{generation}.json") if generation else 0
    if size is None:
        with publishing(workspace.generation(generation)) as folder:
            workspace.write_members(folder, [])
        return
    # Imported here so that a generation which the schedule leaves out does not wait for torch.
    from pet.steps.members import Backbone, PatternMembers

    gold, pool, labels = workspace.examples("gold"), workspace.pool(), workspace.labels()
    sets = {"gold": gold, "pool": pool, "monitor": workspace.examples("monitor")}
    previous = workspace.members(generation - 1) if generation else []
    backbone, patterns = Backbone(params), workspace.patterns()
    total = len(patterns) * params.repetitions
    observer.note(f"Generation {generation}: {total} member(s) on {backbone.runtime}.")
    members, added = [], []
    with observer.progress(f"Generation {generation}", total) as advance:
        for pattern in patterns:
            maker = PatternMembers(pattern, sets, backbone, params, observer)
            if not generation and (count := maker.truncated()):
                observer.note(
                    f"The pattern {pattern.name} shortens {count} text(s) to "
                    f"{backbone.encoder.max_length} tokens (max_length)."
                )
            for repetition in range(params.repetitions):
                extra = {}
                if generation:
                    pupil, truth = (pattern.name, repetition), [row.label for row in gold]
                    extra = pseudo_labels(generation, size, pupil, previous, truth, params)
                members.append(member := maker.member(generation, repetition, extra))
                added += [
                    {"member": member.name, "id": pool[row].id, "label": labels[label]}
                    for row, label in extra.items()
                ]
                advance(1)
    with publishing(workspace.generation(generation)) as folder:
        workspace.write_members(folder, members)
        write_json(folder / "added.json", added)
