"""A student before its training: what it is to learn, and which pretrained model starts best."""

from dataclasses import dataclass

import numpy as np

from pet.arrays import Floats, Logits, answered
from pet.config.params import Params
from pet.config.schema import Schema
from pet.data.example import Example
from pet.errors import PetError
from pet.members.ridge import targets_of
from pet.models.architectures import architecture_of
from pet.models.backbone import Backbone, sequence_classifier
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import student_checkpoints
from pet.models.frozen import with_frozen
from pet.models.network import SequenceClassifier
from pet.models.pooling import HeadInitialization
from pet.runtime.hashing import derive_seed
from pet.runtime.observer import Observer
from pet.steps.workspace import Workspace
from pet.text.tokens import flat

_UNPOOLED_LAYERS = 6
_WORTH_A_LARGER_MODEL = 0.02
"""The gain in expected accuracy for which a larger student is taken."""


@dataclass(frozen=True)
class Course:
    teacher: Logits
    pool: list[Example]
    gold: list[Example]
    segments: list[list[str]]
    schema: Schema

    @classmethod
    def of(cls, workspace: Workspace, params: Params) -> "Course":
        teacher, pool = Logits.load(workspace.teacher), workspace.pool()
        gold = workspace.examples("gold") if params.distill.gold else []
        kept = np.flatnonzero(answered(teacher.values)).tolist()
        if not (kept or gold):
            raise PetError(
                "The members gave no answer for any text of the pool, so a student has nothing to "
                "learn. Free generation needs labelled examples; without them, use constrained."
            )
        rows = [pool[row] for row in kept]
        return cls(teacher.take(kept), rows, gold, workspace.segments(), workspace.schema())

    def logits(self) -> Floats:
        """For the pool and then the gold rows, which get what the teacher gives rows like them."""
        values, targets = self.teacher.values, targets_of(self.gold, self.teacher.labels)
        values = values - (self.teacher.cut is None) * values.mean(axis=1, keepdims=True)
        won = np.eye(values.shape[1])[values.argmax(axis=1)]
        # A label that wins no row takes the mean, with its own logit raised as the others' are.
        lift = values.max(axis=1).mean() - values.mean()
        usual = values.mean(axis=0) + lift * np.eye(values.shape[1])
        typical = (won.T @ values + usual) / (won.sum(axis=0)[:, None] + 1)
        gold = [typical[own > 0].max(axis=0) if own.any() else values.min(0) for own in targets]
        return np.concatenate([values, np.reshape(gold, targets.shape)])


def student_backbone(
    start: Checkpoint,
    labels: list[str],
    schema: Schema,
    segments: list[list[str]],
    params: Params,
    seed: int,
) -> tuple[Backbone[SequenceClassifier], bool]:
    """And whether it has a pooling layer."""
    layers, depth = params.distill.layers, params.distill.depth
    pooled = layers == "auto" and len(segments) == 1 and bool(architecture_of(start.config))
    if layers == "auto":
        layers = 1 if pooled else _UNPOOLED_LAYERS
    return sequence_classifier(start, schema, labels, layers, params, seed, pooled, depth), pooled


class Pupil:
    def __init__(
        self, start: Checkpoint, number: int, course: Course, params: Params, observer: Observer
    ) -> None:
        self.course, teacher = course, course.teacher
        self.seed = derive_seed(params.seed, "student", *filter(None, [number]))
        self.backbone, pooled = student_backbone(
            start, teacher.labels, course.schema, course.segments, params, self.seed
        )
        self.pool, self.gold = (
            with_frozen(
                self.backbone.encoder.encode_joined(course.segments, rows),
                self.backbone,
                observer,
                "Reading the texts",
            )
            for rows in (course.pool, course.gold)
        )
        self.promise = 0.0
        """Its accuracy on held-out pool rows, if the teacher's probabilities are right."""
        if pooled and self.pool:
            network = self.backbone.network
            head = HeadInitialization(
                network.pooled_states(flat(self.pool + self.gold)), course.logits()
            )
            head.apply(network)
            answers = head.out_of_fold_logits[: len(self.pool)].argmax(axis=1)
            self.promise = float(teacher.probabilities[np.arange(len(answers)), answers].mean())


def best_pupil(course: Course, workspace: Workspace, params: Params, observer: Observer) -> Pupil:
    """The first possible student, unless a later and larger one follows the teacher better."""
    best = None
    for checkpoint in student_checkpoints(workspace, params):
        start = checkpoint.continued(workspace.continued(checkpoint.name))
        pupil = Pupil(start, 0, course, params, observer)
        if not best or pupil.promise > best.promise + _WORTH_A_LARGER_MODEL:
            best = pupil
    assert best
    return best
