"""Train the final classifier on the teacher's logits and the gold labels."""

import shutil
from pathlib import Path

import numpy as np
import torch

from pet.arrays import Logits, sigmoid
from pet.classifier import Classifier
from pet.config.params import NO_STUDENT, Params
from pet.ensemble.calibration import cut_for, sharpness_for, shift_for
from pet.models.scorers.base import Head
from pet.models.student import Student
from pet.runtime.files import atomic_write, write_json
from pet.runtime.hashing import derive_seed, fingerprint, fingerprint_files
from pet.runtime.observer import Observer, Training
from pet.runtime.ownership import require_replaceable
from pet.steps.workspace import Workspace
from pet.text.tokens import Views, fingerprint_views, shortened
from pet.training.distillation import Course, Pupil, best_pupil
from pet.training.loop import train
from pet.training.objectives import Term, distillation, gold_loss, label_loss
from pet.training.resumption import CachedResumption

_CALIBRATION_ROWS = 1000


def _calibrate(head: Head, pool: list[Views], teacher: Logits, wanted: bool) -> float:
    """Make the student as sure as the teacher says it should be, and return its threshold."""
    if teacher.cut is None and not wanted:
        head.score(pool[:1])  # Refuses weights that the last step broke.
        return 0
    logits, teacher = head.score(pool[:_CALIBRATION_ROWS]), teacher.head(_CALIBRATION_ROWS)
    if teacher.cut is None:
        right = teacher.probabilities[np.arange(len(logits)), logits.argmax(axis=1)]
        head.network.rescale(sharpness_for(logits, float(right.mean())), 0)
        return 0
    shift = shift_for(logits, float(teacher.probabilities.sum(axis=1).mean()))
    head.network.rescale(1, shift)
    count = float((teacher.values >= teacher.cut).sum(axis=1).mean())
    return float(sigmoid(np.array(cut_for(logits + shift, count))))


def _student(
    number: int,
    pupil: Pupil,
    folder: Path,
    workspace: Workspace,
    params: Params,
    observer: Observer,
) -> Training:
    settings, course, backbone = params.distill, pupil.course, pupil.backbone
    teacher, schema, name = course.teacher, course.schema, backbone.checkpoint.name
    encoder, network, encoded = backbone.encoder, backbone.network, [*pupil.pool, *pupil.gold]
    if not number:
        observer.note(f"Distilling into {name} on {backbone.runtime}.")
        if count := sum(map(shortened, encoded)):
            observer.note(f"Shortened {count} text(s) to {encoder.max_length} tokens (max_length).")
    truth, on_gold = gold_loss(course.gold, teacher.labels, schema.multi_label)
    on_pool = distillation(settings.temperature, schema.multi_label)
    sources = [
        ("kl", pupil.pool, torch.tensor(teacher.values), on_pool),
        ("ce", pupil.gold, truth, on_gold),
    ]
    # The larger set fills a batch. The other joins in proportion, with a row a step at least,
    # and every row of a step counts the same.
    head, terms = Head(network, len(teacher.labels)), []
    largest = max(len(pupil.pool), len(pupil.gold))
    for term, rows, targets, loss in sources:
        if rows:
            rate = max(1, round(settings.batch_size * len(rows) / largest))
            rng = np.random.default_rng(derive_seed(pupil.seed, term))
            step = label_loss(head, rows, targets, loss, rate, rng)
            terms.append(Term(term, rate / settings.batch_size, step))
    described = settings.model_dump(exclude={"repetitions"})
    described |= {"model": name, "seed": pupil.seed, "examples": len(encoded)}
    described["revision"] = backbone.checkpoint.published
    data = [fingerprint_views(encoded), fingerprint_files([workspace.teacher]), truth.tolist()]
    key = fingerprint(described, data, backbone.fingerprint)
    record = Training(f"student {number}" if number else "student", key, described)
    steps, resumption = settings.length(largest), CachedResumption(record)
    train(network, terms, settings, steps, pupil.seed, record, observer, resumption)
    threshold = _calibrate(head, pupil.pool, teacher, params.calibrate and bool(pupil.pool))
    student = Student(network.model, encoder, course.segments)
    origin = workspace.origin(backbone.checkpoint.public_name)
    Classifier(student, schema, teacher.labels, origin, threshold).save(folder)
    resumption.discard()
    return record


def distill(workspace: Workspace, params: Params, observer: Observer) -> None:
    """The first student is the classifier. Any others only show the spread over seeds."""
    records = []
    with atomic_write(workspace.students) as folder:
        if params.distill.model == NO_STUDENT:
            require_replaceable(workspace.classifier, force=True, kind="classifier")
            with atomic_write(workspace.classifier) as draft:
                shutil.copytree(workspace.ensemble, draft)
        else:
            course = Course.of(workspace, params)
            pupil = best_pupil(course, workspace, params, observer)
            for number in range(params.distill.repetitions):
                if number:
                    pupil = Pupil(pupil.backbone.checkpoint, number, course, params, observer)
                target = folder / str(number) if number else workspace.classifier
                records.append(_student(number, pupil, target, workspace, params, observer))
        workspace.write_trainings(folder, records[1:])
    write_json(workspace.student, workspace.store_training(records[0]) if records else None)
