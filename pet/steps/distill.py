"""Train the final classifier on the teacher's logits and the gold labels."""

import shutil
from pathlib import Path

import numpy as np
import torch

from pet.neural.checkpoint import Checkpoint
from pet.neural.classifier import Classifier
from pet.neural.loop import train
from pet.neural.objectives import Term, distillation, label_loss
from pet.neural.scorer import Head, cross_entropy
from pet.neural.student import Student
from pet.numeric.tokens import fingerprint_views, shortened
from pet.steps.backbone import sequence_classifier
from pet.steps.frozen import with_frozen
from pet.steps.students import student_checkpoint
from pet.steps.workspace import Workspace
from pet.values.errors import PetError
from pet.values.files import publishing, require_classifier_slot, write_json
from pet.values.hashing import derive_seed, fingerprint, fingerprint_files
from pet.values.logits import Logits, answered
from pet.values.observer import Observer, Training
from pet.values.params import NO_STUDENT, Params


def _student(
    number: int,
    checkpoint: Checkpoint,
    folder: Path,
    workspace: Workspace,
    params: Params,
    observer: Observer,
) -> Training:
    settings, seed = params.distill, derive_seed(params.seed, "student", *filter(None, [number]))
    teacher, pool, segments = Logits.load(workspace.teacher), workspace.pool(), workspace.segments()
    gold = workspace.examples("gold") if settings.gold else []
    kept = np.flatnonzero(answered(teacher.values)).tolist()
    teacher, pool = teacher.take(kept), [pool[row] for row in kept]
    if not (pool or gold):
        raise PetError(
            "The members gave no answer for any text of the pool, so a student has nothing to "
            "learn. Free generation needs labelled examples; without them, use constrained."
        )
    schema, labels = workspace.schema(), teacher.labels
    backbone = sequence_classifier(
        checkpoint, schema.outputs(labels), settings.layers, params, seed
    )
    encoder, network = backbone.encoder, backbone.network
    encoded = encoder.encode_joined(segments, pool + gold)
    if not number:
        observer.note(f"Distilling into {checkpoint.name} on {backbone.runtime}.")
        if count := sum(map(shortened, encoded)):
            observer.note(f"Shortened {count} text(s) to {encoder.max_length} tokens (max_length).")
    examples = with_frozen(encoded, backbone, observer, "Reading the texts")
    truth, head = [labels.index(str(row.label)) for row in gold], Head(network, len(labels))
    sources = [
        ("kl", examples[: len(pool)], teacher.values, distillation(settings.temperature)),
        ("ce", examples[len(pool) :], truth, cross_entropy),
    ]
    # The larger set fills a batch. The other joins in proportion, with a row a step at least,
    # and every row of a step counts the same.
    largest, terms = max(len(pool), len(gold)), []
    for name, rows, targets, loss in sources:
        if rows:
            rate = max(1, round(settings.batch_size * len(rows) / largest))
            rng = np.random.default_rng(derive_seed(seed, name))
            step = label_loss(head, rows, torch.tensor(targets), loss, rate, rng)
            terms.append(Term(name, rate / settings.batch_size, step))
    described = settings.model_dump(exclude={"repetitions"})
    described |= {"model": checkpoint.name, "seed": seed, "examples": len(encoded)}
    data = [fingerprint_views(encoded), fingerprint_files([workspace.teacher]), truth]
    name = f"student {number}" if number else "student"
    record = Training(name, fingerprint(described, data, backbone.fingerprint), described)
    train(network, terms, settings, settings.length(largest), seed, record, observer)
    student, origin = Student(network.model, encoder, segments), checkpoint.public_name
    Classifier(student, schema, labels, workspace.origin(origin)).save(folder)
    return record


def distill(workspace: Workspace, params: Params, observer: Observer) -> None:
    """The first student is the classifier. Any others only show the spread over seeds."""
    records = []
    with publishing(workspace.students) as folder:
        if params.distill.model == NO_STUDENT:
            require_classifier_slot(workspace.classifier)
            with publishing(workspace.classifier) as draft:
                shutil.copytree(workspace.ensemble, draft)
        else:
            start = student_checkpoint(params, workspace.pool())
            start = start.continued(workspace.continued(start.name))
            for number in range(params.distill.repetitions):
                target = folder / str(number) if number else workspace.classifier
                records.append(_student(number, start, target, workspace, params, observer))
        workspace.write_trainings(folder, records[1:])
    write_json(workspace.student, workspace.store_training(records[0]) if records else None)
