"""Knowledge distillation: a sequence classifier learns the teacher's logits on the pool."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pet.arrays import Floats, answered, sigmoid
from pet.config.params import Distill, Params
from pet.data.splits import Splits
from pet.ensemble.calibration import inverse_temperature_for, shift_for, threshold_for
from pet.errors import PetError
from pet.models.architectures import architecture_of
from pet.models.backbone import Layers, can_pool, require_shortenable, sequence_classifier
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import MANY_LABELS
from pet.models.frozen import with_frozen
from pet.models.scorers.base import Head
from pet.models.student import Student
from pet.runtime.code import fingerprint_code
from pet.runtime.hashing import derive_seed, fingerprint
from pet.runtime.observer import Observer, Training
from pet.text.tokens import fingerprint_views, flat, shortened
from pet.training.head_initialization import initialize_head
from pet.training.loop import train
from pet.training.objectives import Term, distillation, every, label_loss, target_loss
from pet.training.resumption import CachedResumption

_TRAINED_WEIGHTS = 5.5e6
"""`distill.layers: auto` trains about this many weights: three layers of a small encoder."""
_SMALL_DEPTH = 8
_LABELED_PERIOD = 4
"""The smaller set of rows joins one step in this many, since a pass has a high fixed cost."""
_CALIBRATION_ROWS = 500
_REGRESSION_ROWS = 2000
"""The head starts as a regression on this many rows of the pool, and on the labelled ones."""


def _shape(config: Any, settings: Distill, splits: Splits) -> tuple[Layers, Layers, bool]:
    """Return how many layers are kept, how many train, and whether a pooling layer is added."""
    if settings.size == "tiny":
        return 0, "all", True
    shortens = architecture_of(config) is not None
    depth, layers = settings.depth, settings.layers
    if depth == "auto":
        small = settings.size == "small" and settings.model == "auto"
        depth = _SMALL_DEPTH if small and shortens else "all"
    if layers != "auto":
        return depth, layers, False
    pooled = can_pool(config, splits)
    fitting = _TRAINED_WEIGHTS // (12 * config.hidden_size**2)  # What one layer has.
    return depth, int(np.clip(fitting, 1, config.num_hidden_layers)) + pooled, pooled


@dataclass(frozen=True)
class DistillationData:
    """What a student learns: the teacher's answers on the pool, and perhaps the labelled rows."""

    splits: Splits
    """Its unlabelled rows are those of the pool that the teacher answered."""
    logits: Floats
    """The teacher's, [unlabelled, labels]."""
    threshold: float
    """The probability from which the teacher gives a label, in a multi-label task."""

    @classmethod
    def of(cls, splits: Splits, logits: Floats, threshold: float, gold: bool) -> "DistillationData":
        """Take the teacher's `logits` on the pool, and with `gold` the labelled rows too."""
        kept = np.flatnonzero(answered(logits))
        labeled = splits.labeled if gold else []
        if not (len(kept) or labeled):
            raise PetError(
                "The members gave no answer for any text of the pool, so a student has nothing to "
                "learn. Free generation needs labelled examples; without them, use constrained."
            )
        rows = [splits.pool[row] for row in kept]
        own = Splits(splits.space, splits.schema, splits.segments, labeled, rows)
        return cls(own, logits[kept], threshold)

    def regression_targets(self) -> Floats:
        """Return the teacher's logits, and for each labelled row the mean of those of its label."""
        values, targets = self.logits[:_REGRESSION_ROWS], self.splits.targets
        if self.splits.space.exclusive:
            values = values - values.mean(axis=1, keepdims=True)
        won = np.eye(values.shape[1])[values.argmax(axis=1)]
        # A label that wins no row takes the mean, with its own logit raised as the others' are.
        lift = values.max(axis=1).mean() - values.mean()
        usual = values.mean(axis=0) + lift * np.eye(values.shape[1])
        typical = (won.T @ values + usual) / (won.sum(axis=0)[:, None] + 1)
        rows = [typical[own > 0].max(axis=0) if own.any() else values.min(0) for own in targets]
        return np.concatenate([values, np.reshape(rows, targets.shape)])

    def expected_accuracy(self, logits: Floats) -> float:
        """Return that of logits for the first pool rows, if the teacher's probabilities hold."""
        probabilities = self.splits.space.probabilities(self.logits)
        return float(probabilities[np.arange(len(logits)), logits.argmax(axis=1)].mean())


class Distillation:
    """A pretrained model that has read the texts, and is ready to be trained as the student."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        data: DistillationData,
        params: Params,
        observer: Observer,
        repetition: int = 0,
    ) -> None:
        self.checkpoint = checkpoint
        self._data = data
        self._params = params
        self._observer = observer
        self._name = f"student {repetition}" if repetition else "student"
        self._seed = derive_seed(params.seed, "student", *filter(None, [repetition]))
        splits = data.splits
        require_shortenable(checkpoint, params.distill)
        depth, layers, pooled = _shape(checkpoint.config, params.distill, splits)
        self._backbone = sequence_classifier(
            checkpoint, splits, layers, params.precision, self._seed, pooled, depth
        )
        self._encoder = checkpoint.encoder(params.max_length)
        title = f"Reading the texts with {checkpoint.public_name}"
        self._pool, self._labeled = (
            with_frozen(
                self._encoder.encode_joined(splits.segments, rows), self._backbone, observer, title
            )
            for rows in (splits.unlabeled, splits.labeled)
        )
        if pooled and self._pool and len(splits.schema.outputs(splits.space.labels)) > 1:
            network = self._backbone.network
            states = network.pooled_states(flat(self._pool[:_REGRESSION_ROWS] + self._labeled))
            initialize_head(network, states, data.regression_targets())

    def announce(self) -> None:
        """Tell the user which model is the student, and whether it reads whole texts."""
        self._observer.note(f"Distilling into {self.checkpoint.name} on {self._backbone.runtime}.")
        if count := sum(map(shortened, self._pool + self._labeled)):
            length = self._encoder.max_length
            self._observer.note(f"Shortened {count} text(s) to {length} tokens (max_length).")

    def fit(self) -> tuple[Student, Training, float]:
        """Train and calibrate it, and return the student, its record and its threshold."""
        settings, splits = self._params.distill, self._data.splits
        network = self._backbone.network
        head = Head(network, len(splits.space.labels))
        truth, on_labeled = target_loss(splits.targets, splits.space.exclusive)
        on_pool = distillation(settings.temperature, not splits.space.exclusive)
        # The larger set fills a batch. The other joins in proportion, with a row a step at least
        # on average, and every row counts the same.
        terms, largest = [], max(len(self._pool), len(self._labeled))
        for name, rows, targets, loss in (
            ("kl", self._pool, torch.tensor(self._data.logits), on_pool),
            ("ce", self._labeled, truth, on_labeled),
        ):
            if rows:
                rate = max(1, round(settings.batch_size * len(rows) / largest))
                period = _LABELED_PERIOD if _LABELED_PERIOD * rate <= settings.batch_size else 1
                rng = np.random.default_rng(derive_seed(self._seed, name))
                steps = label_loss(head, rows, targets, loss, period * rate, rng)
                terms.append(Term(name, period * rate / settings.batch_size, every(period, steps)))
        record = self._record()
        for_labels = settings.steps * len(splits.space.labels) // MANY_LABELS
        length, resumption = max(settings.length(largest), for_labels), CachedResumption(record)
        train(network, terms, settings, length, self._seed, record, self._observer, resumption)
        threshold = self._calibrate(head)
        resumption.discard()
        return Student(network.model, self._encoder, splits.segments), record, threshold

    def _record(self) -> Training:
        encoded = self._pool + self._labeled
        described = self._params.distill.model_dump(exclude={"repetitions"})
        described |= {"model": self.checkpoint.name, "revision": self.checkpoint.published}
        described |= {"seed": self._seed, "examples": len(encoded)}
        targets = self._data.logits.tolist(), self._data.splits.targets.tolist()
        setup = fingerprint_code(__name__), self._backbone.fingerprint, described
        return Training(
            self._name, fingerprint(setup, fingerprint_views(encoded), targets), described
        )

    def _calibrate(self, head: Head) -> float:
        """Make the student as sure as the teacher says it should be, and return its threshold."""
        space = self._data.splits.space
        if space.exclusive and not (self._params.calibrate and self._pool):
            head.score(self._pool[:1])  # This refuses weights that the last step broke.
            return 0
        logits = head.score(self._pool[:_CALIBRATION_ROWS])
        if space.exclusive:
            accuracy = self._data.expected_accuracy(logits)
            head.network.rescale(inverse_temperature_for(logits, accuracy), 0)
            return 0
        teacher = sigmoid(self._data.logits[:_CALIBRATION_ROWS])
        shift = shift_for(logits, float(teacher.sum(axis=1).mean()))
        head.network.rescale(1, shift)
        count = float(space.decide(teacher, self._data.threshold).sum(axis=1).mean())
        return threshold_for(logits + shift, count)
