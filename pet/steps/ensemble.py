"""With no student, gather the teacher's cloze members into a classifier of their own."""

from collections import defaultdict

import numpy as np

from pet.config.params import NO_STUDENT, Params
from pet.runtime.files import atomic_write, read_json, write_json
from pet.runtime.observer import Observer
from pet.steps.merge import Teacher
from pet.steps.tune import chosen_alpha
from pet.steps.workspace import Workspace


def ensemble(workspace: Workspace, params: Params, observer: Observer) -> None:
    if params.distill.model != NO_STUDENT:
        with atomic_write(workspace.ensemble) as folder:
            write_json(folder / "config.json", {"pet": None})
        return
    # Imported here so that a run with a student does not wait for torch.
    from pet.classifier import Classifier
    from pet.members.cloze import makers
    from pet.models.committee import Committee, Panel
    from pet.models.network import snapshot

    # Linear members have taught these, but stay behind; so does the projection on a scale.
    patterns, schema = workspace.chosen(), workspace.schema()
    generations = [[m for m in each if m.has_a_pattern] for each in workspace.generations()]
    teacher = Teacher(generations, params.merge, params.calibrate, scale=False)
    sets, labels, number = workspace.member_sets(), workspace.labels(), teacher.generation
    members, merged, alpha = generations[number], teacher.ensemble, chosen_alpha(workspace, params)
    rows = {row.id: index for index, row in enumerate(sets["pool"])}
    extras: dict[str, dict[int, list[int]]] = defaultdict(dict)
    for entry in read_json(workspace.generation(number) / "added.json"):
        own = extras[entry["member"]].setdefault(rows[entry["id"]], [])
        own.append(labels.index(entry["label"]))
    panels, models = [], set()
    for maker in makers(patterns, sets, params, observer, workspace.continued):
        voices = []
        for member, share in zip(members, merged.shares, strict=True):
            if member.pattern == maker.pattern.name:
                # Stages keep no weights: these come from the cache, or are trained again.
                plan = maker.plan(number, member.repetition, extras[member.name], alpha, None)
                scorer = maker.learner.seat.holding(plan.learn() if plan else None)
                weights = snapshot(scorer.weights)
                voices.append((teacher.factor * share, weights))
        panels.append(Panel(maker.encode, maker.backbone.network, voices))
        models.add(maker.backbone.checkpoint.public_name)
    offsets = merged.bias or ({"": np.zeros(len(labels))} if schema.multi_label else {})
    bias = {language: teacher.factor * each - teacher.shift for language, each in offsets.items()}
    committee = Committee(panels, bias, params.train.layers, schema.multi_label)
    origin = workspace.origin(", ".join(sorted(models)))
    Classifier(committee, schema, labels, origin, teacher.threshold).save(workspace.ensemble)
