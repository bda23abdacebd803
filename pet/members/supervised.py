"""The supervised baseline: a sequence classifier that learns the labelled examples alone."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from pet.arrays import Floats
from pet.example import Example
from pet.members.base import Context, Member, TrainingSet
from pet.models.backbone import can_pool, sequence_classifier
from pet.models.checkpoint import Checkpoint
from pet.models.frozen import with_frozen
from pet.models.scorers.base import Head
from pet.runtime.observer import Observer, Training
from pet.text.tokens import Views, flat
from pet.training.head_initialization import initialize_head
from pet.training.loop import train
from pet.training.objectives import Term, label_loss, target_loss

_PLAIN_LAYERS = 2
"""With `supervised.layers: auto`, this many layers train where no pooling layer can be added."""
_MARGIN = 6
"""The head starts as a regression on logits that are this much higher for a text's own labels."""


class Supervised(Member[Views]):
    """It is trained and cached as a member is, but it is not registered, so it never teaches."""

    kind = "supervised"
    reads_pool = False

    def __init__(self, context: Context, seed: int) -> None:
        params, splits = context.params, context.splits
        checkpoint = Checkpoint(context.model, "model").continued(
            context.pretrained.get(context.model)
        )
        self._training = params.supervised
        layers, self._pooled = params.supervised.layers, False
        if layers == "auto":
            self._pooled = can_pool(checkpoint.config, splits)
            layers = 1 if self._pooled else _PLAIN_LAYERS
        self._backbone = sequence_classifier(
            checkpoint, splits, layers, context.precision, seed, self._pooled
        )
        self._encoder = checkpoint.encoder(params.max_length)
        self._segments = splits.segments
        self._space = splits.space
        identity = [self._backbone.fingerprint, splits.segments, params.max_length, seed]
        super().__init__("the supervised baseline", identity)
        described = {"model": context.model, "revision": checkpoint.published}
        self.settings = params.supervised.model_dump() | described

    @classmethod
    def build(cls, context: Context) -> Iterator[Self]:
        """Yield nothing, as it is no part of the ensemble."""
        return iter(())

    def encode_cached(self, rows: Sequence[Example], observer: Observer, title: str) -> list[Views]:
        """Tokenize the rows, and attach the frozen layers' output from the cache."""
        examples = self._encoder.encode_joined(self._segments, rows)
        return with_frozen(examples, self._backbone, observer, title)

    def _head(self) -> Head:
        return Head(self._backbone.load(self.state), len(self._space.labels))

    def fit(
        self, examples: TrainingSet[Views], seed: int, record: Training, observer: Observer
    ) -> None:
        """Train on the cross-entropy. Over a pooling layer, the head starts as a regression."""
        settings, head, count = self._training, self._head(), len(examples.inputs)
        truth, loss = target_loss(examples.targets, self._space.exclusive)
        rng = np.random.default_rng(seed)
        term = Term(
            "ce", 1, label_loss(head, examples.inputs, truth, loss, settings.rate(count), rng)
        )
        with self._backbone.training() as self.state:
            if self._pooled:
                states = head.network.pooled_states(flat(examples.inputs))
                initialize_head(head.network, states, _MARGIN * (examples.targets - 0.5))
            train(head.network, [term], settings, settings.length(count), seed, record, observer)

    def logits(self, inputs: Sequence[Views]) -> Floats:
        """Return the classification head's logits."""
        return self._head().score(inputs)
