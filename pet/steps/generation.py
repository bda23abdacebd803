"""Train one generation of members: on the gold set, or on that and what teachers label."""

from collections.abc import Callable

import numpy as np

from pet.arrays import answered, softmax
from pet.config.params import Params
from pet.config.patterns import Pattern
from pet.ensemble.ipet import SHORTLIST, draw_teachers, quotas, select, surest
from pet.members.base import Lessons, Member
from pet.runtime.files import atomic_write, read_json, write_json
from pet.runtime.hashing import derive_seed
from pet.runtime.observer import Observer
from pet.steps.merged import Ensemble
from pet.steps.tune import chosen_alpha
from pet.steps.workspace import Workspace


class Teaching:
    """What the members of one generation teach those of the next, so that each has `size` rows."""

    def __init__(
        self,
        generation: int,
        size: int,
        previous: list[Member],
        params: Params,
        listed: bool = False,
    ) -> None:
        self._generation, self._size, self._params, self._listed = generation, size, params, listed
        self.members = {(member.pattern, member.repetition): member for member in previous}
        self._merged: dict[tuple[tuple[str, int], ...], Ensemble] = {}

    def __call__(self, pupil: tuple[str, int]) -> Lessons:
        if not self.members:
            return {}
        settings, seed = self._params.ipet, self._params.seed
        rng = np.random.default_rng(derive_seed(seed, "teachers", self._generation, *pupil))
        teachers = tuple(draw_teachers(list(self.members), pupil, settings.teacher_share, rng))
        if teachers not in self._merged:
            self._merged[teachers] = Ensemble(
                [self.members[x] for x in teachers], self._params.merge
            )
        merged = self._merged[teachers]
        table, count = merged.pool, self._size - len(merged.targets)
        rows = np.flatnonzero(answered(table.values))
        probabilities = softmax(table.values[rows])
        if self._listed:  # A place in a list is no class, so there are no quotas.
            drawn = select(probabilities.max(axis=1, keepdims=True), np.array([count]), rng)
            return {int(rows[row]): [int(probabilities[row].argmax())] for row in drawn}
        caps = np.ceil(probabilities.sum(axis=0)).astype(int) if settings.cap_quotas else None
        counts = merged.targets.sum(axis=0).astype(int)
        if merged.bias:  # Its removal gave each label its estimated share of the pool.
            counts = np.bincount(probabilities.argmax(axis=1), minlength=len(counts))
        wanted = quotas(count, counts, caps)
        if settings.selection == "surest":
            drawn = surest(probabilities, wanted)
        else:
            first = self._generation == 1 and not len(merged.targets)
            drawn = select(probabilities, wanted, rng, SHORTLIST if first else None)
        also = table.values >= (np.inf if table.cut is None else table.cut)
        return {
            int(rows[row]): sorted({label, *np.flatnonzero(also[rows[row]]).tolist()})
            for row, label in drawn.items()
        }


def train_generation(
    generation: int, workspace: Workspace, params: Params, observer: Observer
) -> None:
    size = read_json(workspace.schedule / f"{generation}.json") if generation else 0
    if size is None:
        with atomic_write(workspace.generation(generation)) as folder:
            workspace.write_members(folder, [])
        return
    # Imported here so that a generation which the schedule leaves out does not wait for torch.
    from pet.members.cloze import by_model, makers
    from pet.members.linear import linear_makers
    from pet.members.runner import learn_all
    from pet.runtime.executor import executor_for

    sets, labels, schema = workspace.member_sets(), workspace.labels(), workspace.schema()
    previous = workspace.members(workspace.generation(generation - 1)) if generation else []
    teach, patterns = (
        Teaching(generation, size, previous, params, schema.listed),
        workspace.chosen(),
    )
    held_out = {member.pattern: member.held_out for member in previous}
    executor = executor_for(params)
    where = "on Ray: " if executor.remote else "on "
    observer.note(f"Generation {generation}, {where}{executor.runtime(params.precision)}.")
    taught: list[tuple[Member, Lessons]] = []
    for head in linear_makers(sets, workspace, params, observer):
        extra = teach((head.name, 0))
        taught.append((head.member(generation, extra, held_out.get(head.name)), extra))
    alpha, total = chosen_alpha(workspace, params), len(patterns) * params.repetitions

    def one_model(group: list[Pattern], advance: Callable[[int], None]) -> None:
        """Its members may all train at once. Only one model is in memory at a time."""
        seats = []
        for maker in makers(
            group, sets, params, observer, workspace.continued, schema.multi_label, executor
        ):
            name = maker.pattern.name
            if not generation and (count := maker.truncated()):
                observer.note(
                    f"The pattern {name} shortens {count} text(s) to "
                    f"{maker.backbone.encoder.max_length} tokens (max_length)."
                )
            held_out[name] = held_out.get(name) or maker.held_out()
            seats += [(maker, r, teach((name, r))) for r in range(params.repetitions)]
        plans = (maker.plan(generation, r, extra, alpha) for maker, r, extra in seats)
        found = {}
        for index, learnt in learn_all(plans):
            maker, repetition, extra = seats[index]
            found[index] = maker.member(repetition, learnt, held_out[maker.pattern.name]), extra
            advance(1)
        taught.extend(found[index] for index in sorted(found))

    with observer.progress(f"Generation {generation}", total) as advance:
        for _, group in by_model(patterns, params):
            one_model(group, advance)
    added = [
        {"member": member.name, "id": sets["pool"][row].id, "label": labels[label]}
        for member, extra in taught
        for row, own in extra.items()
        for label in own
    ]
    with atomic_write(workspace.generation(generation)) as folder:
        workspace.write_members(folder, [member for member, _ in taught])
        write_json(folder / "added.json", added)
