"""The `Member` protocol: what the pipeline asks of every kind of member in the ensemble."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pet.arrays import Floats
from pet.config.choices import Precision
from pet.config.params import Params
from pet.config.patterns import Pattern, Question
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.example import Example
from pet.runtime.executor import LOCAL, Executor
from pet.runtime.observer import Observer, Training

if TYPE_CHECKING:
    from pet.models.checkpoint import Checkpoint


@dataclass(frozen=True)
class Context:
    """Everything that a run's members are built from."""

    splits: Splits
    params: Params
    observer: Observer = field(default_factory=Observer)
    precision: Precision = "auto"
    model: str = ""
    """The masked language model of a pattern that names none."""
    patterns: Sequence[Pattern] = ()
    """The patterns that get cloze members."""
    encoders: Sequence[str] = ()
    """The sentence encoders that get embedding members."""
    instruction_model: str | None = None
    question: Question | None = None
    descriptions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The texts that say what each label means."""
    alpha: float = 1
    """The weight of the labels' loss, beside that of the MLM loss."""
    pretrained: Mapping[str, Path] = field(default_factory=dict)
    """For each model whose pretraining was continued, the weights that changed."""
    executor: Executor = LOCAL


@dataclass(frozen=True)
class TrainingSet[Input]:
    """The labelled examples, followed by the pool's texts that teachers labelled."""

    inputs: Sequence[Input]
    targets: Floats
    """[inputs, labels] of zeros and ones."""
    labeled: int
    """The number of inputs, at the start, whose labels are the user's."""
    pool: Sequence[Example]
    """Every unlabelled text, for a member that also learns without labels."""


@dataclass(frozen=True)
class SavedEnsemble:
    """The folder that members are loaded from, and what they share while they load."""

    folder: Path
    space: LabelSpace
    precision: Precision
    backbones: dict[str, Any] = field(default_factory=dict)


class Member[Input](ABC):
    """One model of the ensemble. It turns rows into inputs, learns from them and gives logits.

    A kind of member implements `build`, `fit` and `logits`. The pipeline fits a shallow copy of
    each built member for every generation and repetition. It caches the results, and may send
    the copy to a Ray worker, so `fit` must put all that it learns into a new `state`.
    """

    kind: ClassVar[str]
    """The name under which this kind is registered and saved."""
    closed_form: ClassVar[bool] = False
    """Whether fitting is quick and takes no seed. Such a member is not repeated, or sent to Ray."""
    reads_pool = True
    """Whether `fit` uses `TrainingSet.pool`."""
    has_class_bias = True
    """Whether its logits may lean toward some labels, in a way that an offset can correct."""
    reports_zero_shot = False
    """Whether its accuracy before training is a figure to show: no label helped to build it."""

    def __init__(self, name: str, identity: object = None) -> None:
        """`identity` is JSON for whatever else decides the untrained member, and keys its cache."""
        self.name = name
        self.identity = identity
        self.settings: dict[str, Any] = {}
        """The hyperparameters of `fit`. They key the cache too, and show in MLflow."""
        self.checkpoints: list[Checkpoint] = []
        """The pretrained models that it uses."""
        self.state: dict[str, NDArray[Any]] = {}

    @classmethod
    @abstractmethod
    def build(cls, context: Context) -> Iterable[Self]:
        """Yield the run's untrained members of this kind, which may be none."""

    def encode(self, rows: Sequence[Example]) -> Sequence[Input]:
        """Return an input for each row. By default, the input is the row itself."""
        inputs: Any = rows
        return list(inputs)

    def encode_cached(
        self, rows: Sequence[Example], observer: Observer, title: str
    ) -> Sequence[Input]:
        """Do as `encode` does, for rows that a run reads again and again, so the cache may help."""
        return self.encode(rows)

    @abstractmethod
    def fit(
        self, examples: TrainingSet[Input], seed: int, record: Training, observer: Observer
    ) -> None:
        """Learn the examples and set `state`. Each step's losses may go into `record.history`."""

    @abstractmethod
    def logits(self, inputs: Sequence[Input]) -> Floats:
        """Return [inputs, labels]. Before `fit`, these are the zero-shot logits."""

    def out_of_fold_logits(self, examples: TrainingSet[Input], pool: Sequence[Input]) -> Floats:
        """Return [labelled, labels], with each row from a fit that did not see that example.

        The logits are `standardized` by the same fit's logits on the pool. The default is all
        zeros, which leaves the member to be weighed by its agreement with the others.
        """
        return np.zeros_like(examples.targets)

    def head_inputs(self, inputs: Sequence[Input]) -> Floats:
        """Return [inputs, features + labels] for a linear head that can stand in for it.

        The estimate cross-validates such heads. By default there are no columns, and no head.
        """
        return np.zeros((len(inputs), 0))

    def shortened(self, rows: Sequence[Example]) -> list[bool]:
        """Return whether each row is too long for it to read whole."""
        return [False] * len(rows)

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the files that `load` needs besides `state`, and return the rest as JSON."""
        return {}

    @classmethod
    def load(cls, name: str, description: dict[str, Any], saved: SavedEnsemble) -> Self:
        """Return the member that `save` described. The caller then sets its `state`."""
        return cls(name)
