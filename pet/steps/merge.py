"""Merge one generation into the teacher. With no student, that ensemble is the classifier."""

from collections import defaultdict
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from pet.arrays import MIN_ROWS_PER_LABEL, Floats
from pet.config.params import Params
from pet.data.splits import Splits
from pet.ensemble.teacher import Generations, Teacher
from pet.members.base import Context
from pet.models.defaults import ENGLISH
from pet.runtime.files import atomic_write, write_json
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace, origin, save_arrays
from pet.training.learnability import is_learnable

if TYPE_CHECKING:
    from pet.classifier import Classifier


def ensemble_classifier(
    teacher: Teacher, added: list[dict[str, str]], context: Context
) -> "Classifier":
    """Return the teacher's members, which learnt the pseudo-labels in `added`, as a classifier."""
    from pet.classifier import Classifier
    from pet.members.ensemble import Ensemble
    from pet.members.generation import build_members, fits_of
    from pet.members.runner import trained

    splits, params = context.splits, context.params
    rows = {row.id: index for index, row in enumerate(splits.pool)}
    taught: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for entry in added:
        taught[entry["member"]][rows[entry["id"]]].append(splits.space.labels.index(entry["label"]))
    # Stages keep no weights, so these come from the cache, or are trained again.
    fits = fits_of(
        build_members(context),
        context,
        teacher.generation,
        lambda member: dict(taught["{}-{}".format(*member)]),
        params.repetitions,
    )
    fitted = {index: fit.member for index, fit in trained(fits, needs_weights=True)}
    members = [fitted[index] for index in sorted(fitted)]
    fields = chain(*(pattern.template.fields for pattern in context.patterns), *splits.segments)
    model = Ensemble(members, teacher.calibrated, list(dict.fromkeys(fields)), params.max_length)
    models = (each.public_name for member in members for each in member.checkpoints)
    threshold = teacher.calibrated.threshold
    return Classifier(model, splits.schema, splits.space.labels, origin(splits, models), threshold)


def _explain(
    teacher: Teacher, generations: Generations, splits: Splits, observer: Observer
) -> None:
    combiner, outputs = teacher.calibrated, generations[teacher.generation]
    if combiner.offsets and combiner.accuracy is None and splits.space.exclusive:
        observer.note(
            f"Label bias stays in: the pool has under {MIN_ROWS_PER_LABEL} texts a label."
        )
    chance = teacher.combiners[0].random_sample
    if chance is not None and not splits.shares:
        if not splits.labeled:
            observer.note(
                "With no labelled rows, the labels are taken to be about equally common. If they "
                "are not, label a few random rows, or give the task's shares."
            )
        elif splits.sampling == "auto":
            observer.note(
                "The labelled rows look like a random sample, so their counts tell how common each "
                "label is (data.sampling)."
                if chance > 0.5
                else "The labelled rows look chosen, so their counts do not tell how common each "
                "label is (data.sampling)."
            )
    weights: dict[str, float] = defaultdict(float)
    for output, weight in zip(outputs, combiner.weights, strict=True):
        weights[output.group] += weight
    told = ", ".join(f"{group} {weight:.0%}" for group, weight in weights.items())
    observer.note(f"Merged the members of generation {teacher.generation}. Their weights: {told}.")


def _ships_teacher(workspace: Workspace, logits: Floats, observer: Observer) -> bool:
    """Tell whether the members are the classifier: as planned, or as no student could learn."""
    if (planned := workspace.planned("ensemble")) is not None:
        return bool(planned)
    if is_learnable(workspace.head_inputs(), logits):
        return False
    observer.note(
        "A small model could not learn how these texts relate, so the members are the classifier. "
        "It is larger and slower. To have one small model anyway, set distill.model to "
        f"{ENGLISH} or to another model's name."
    )
    return True


def run(workspace: Workspace, params: Params, observer: Observer) -> None:
    """Write each generation's combiner, the teacher's logits on the pool, and any ensemble."""
    splits, generations = workspace.splits("labeled", "pool"), workspace.generations()
    teacher = Teacher.fit(generations, splits, params.merge, params.calibrate)
    _explain(teacher, generations, splits, observer)
    logits = teacher.calibrated.logits(generations[teacher.generation], "pool", splits)
    save_arrays(
        workspace.teacher, logits=logits, threshold=np.array([teacher.calibrated.threshold])
    )
    write_json(workspace.combiners, teacher.model_dump())
    with atomic_write(workspace.ensemble) as folder:
        if _ships_teacher(workspace, logits, observer):
            added = workspace.pseudo_labels(teacher.generation)
            context = workspace.context(splits, params, observer)
            classifier = ensemble_classifier(teacher, added, context)
            classifier.study(splits.pool, logits, logits)
            classifier.write(folder)
        else:
            write_json(folder / "config.json", {"pet": None})
