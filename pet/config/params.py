"""The settings of a run. This is the one place that holds their defaults and explanations.

The docstring under each field is its comment in params.yaml, so it is written for users. That
file is rendered by `pet.config.params_file`, in the order in which each class lists its fields.
"""

import math
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from pet.config.choices import Masking, Precision
from pet.config.documents import read_yaml, validated
from pet.config.task import SAFE_NAME
from pet.errors import PetError, listing

MAX_GENERATIONS = 5
"""The pipeline in dvc.yaml has a stage for each generation."""


def _either(wanted: str) -> WrapValidator:
    """Give a union one message, in place of one for each alternative."""

    def check(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"{reprlib.repr(value)} should be {wanted}") from None

    return WrapValidator(check)


Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Limit = Annotated[Count | Literal["all"], _either("a whole number, 0 or more, or all")]
Layers = Annotated[Size | Literal["all"], _either("a whole number, 1 or more, or all")]
Generations = Annotated[
    Annotated[int, Field(ge=0, le=MAX_GENERATIONS)] | Literal["auto"],
    _either(f"a whole number from 0 to {MAX_GENERATIONS}, or auto"),
]
StudentLayers = Annotated[
    Size | Literal["all", "auto"], _either("a whole number, 1 or more, all or auto")
]
Teachers = Annotated[Fraction | Literal["all"], _either("a number above 0 and up to 1, or all")]
Model = Annotated[str, Field(min_length=1)]
Models = Annotated[
    Model | Annotated[list[Model], Field(min_length=1)],
    _either("auto, small, large, none, a model's name or folder, or a list of those"),
]
Alphas = Annotated[
    Fraction | Annotated[list[Fraction], Field(min_length=1)],
    _either("a number above 0 and up to 1, or a list of them"),
]
Patterns = Annotated[
    Literal["auto", "all", "none"] | Annotated[list[str], Field(min_length=1)],
    _either("auto, all, none, or a list of the task's patterns, as in [first, second]"),
]
NO_STUDENT = "none"


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
    )


class Split(_Section):
    """These limit how much of the task's data a run uses. Each is a number of rows, or `all`."""

    labeled: Limit = "all"
    """Training uses this many labelled rows, drawn evenly from the labels. It may be 0."""
    unlabeled: Limit = 2000
    """Training also uses at most this many unlabelled texts, which are called the pool."""
    test: Limit = 1000
    """The final classifier is measured on at most this many test rows."""
    monitor: Limit = 200
    """Each generation and baseline is measured on this many of those test rows."""


class Optimization(_Section):
    """The settings of the training loop. Each section that trains a model extends them."""

    steps: Count
    epochs: NonNegative
    batch_size: Size = 16
    """Each step of training learns from this many texts."""
    learning_rate: Positive = 1e-4
    """This is the optimizer's (AdamW's) peak rate, from which it falls linearly."""
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The rate rises over this fraction of the steps."""
    weight_decay: NonNegative = 0.01
    """This shrinks weights, but not biases or layer norms."""
    max_grad_norm: Positive = 1.0
    """Gradients are clipped to this norm."""
    dropout: bool = False
    """If true, the layers that train use the model's dropout."""

    @model_validator(mode="after")
    def _has_a_length(self) -> "Optimization":
        if not (self.steps or self.epochs):
            raise ValueError("steps and epochs are both 0, so nothing would train; raise one")
        return self

    def length(self, examples: int) -> int:
        """Return the number of steps, which is `steps` or `epochs`, whichever is longer."""
        return max(self.steps, math.ceil(self.epochs * examples / self.batch_size))

    def rate(self, examples: int) -> int:
        """Return the examples in a step. Without dropout, a second copy would teach nothing new."""
        return self.batch_size if self.dropout else min(self.batch_size, examples)

    def seen(self, examples: int) -> int:
        """Return the number of examples in all the steps together."""
        return self.length(examples) * self.rate(examples)


class Ipet(_Section):
    """A run first trains several small classifiers, called members. They then label texts of the
    pool for each other and train again. Each such round is a generation (the method iPET).
    """

    generations: Generations = 3
    """This many generations, up to 5, follow the first training. 0 is fastest (plain PET), and
    `auto` goes on until there are 1,000 examples."""
    growth: Annotated[float, Field(gt=1)] = 5
    """Each generation trains on this many times more examples."""
    teacher_share: Teachers = "all"
    """A member's new examples are labelled by `all` members, or by this fraction of the other
    ones. The published 0.25 costs the default recipe about 2 points of macro-F1."""
    selection: Literal["drawn", "surest"] = "surest"
    """Each label gets the texts that its teachers are `surest` of, or texts `drawn` at random by
    their confidence."""
    start: Size = 100
    """If no row has a label, generation 1 has this many examples."""
    cap_quotas: bool = True
    """If true, a label gets no more texts than the pool is expected to hold of it."""


class Distill(Optimization):
    """The final classifier is one model, the student, which learns the members' answers for the
    pool (knowledge distillation).
    """

    size: Literal["tiny", "small", "base"] = "small"
    """`base` is the whole model, and `small` is about as accurate and faster. `tiny` reads each
    word by itself, which is far faster still, and less accurate."""
    model: Model = "auto"
    """The student starts from this hub name or folder, which `small` does not shorten. `auto`
    chooses one for your texts, `same` takes `model` from above, and `none` keeps the members as
    the classifier. So does `auto`, where two texts must be compared."""
    repetitions: Size = 1
    """This many students train, each with its own seed. The first is the classifier."""
    temperature: Positive = 2.0
    """A higher value softens the members' and the student's probabilities during training."""
    gold: bool = True
    """If true, the student also learns the labelled rows."""
    depth: StudentLayers = "auto"
    """The student keeps this many of the model's lowest layers, or `all`. With `auto`, its size
    decides. A tiny student keeps none in any case."""
    layers: StudentLayers = "auto"
    """This many top layers train, or `all`. With `auto`, a layer that sums up the text is added,
    and it trains with up to three layers under it."""
    steps: Count = 100
    """The student trains for at least this many steps, or this many for every 20 labels."""
    epochs: NonNegative = 1
    """It also makes at least this many passes over the pool."""
    learning_rate: Positive = 2e-4
    """This is the optimizer's (AdamW's) peak rate, from which it falls linearly."""


class Embedding(_Section):
    """Linear members classify a text by its sentence embedding or by its words, with no pattern."""

    model: Models = "auto"
    """Each of these sentence encoders makes a member. Give `auto`, `small`, `large`, `none`, or
    one or several hub names or folders."""
    words: Count = 500
    """One more member reads this many of the commonest words. 0 leaves it out."""


class Instruction(_Section):
    """An instruction-tuned model reads each text with the task's question and its labels."""

    model: Model = "auto"
    """Give a sequence-to-sequence or causal model's hub name or folder, or `none`. For English
    texts with up to 20 labels, `large` is Flan-T5-large, and `auto` is Flan-T5-base as long as
    embedding.model is `auto` too."""


class Choose(_Section):
    """A run can choose patterns and label words where the task does not give them."""

    patterns: Annotated[
        Count | Literal["all", "auto"], _either("a whole number, 0 or more, all or auto")
    ] = "auto"
    """A task with no patterns keeps this many of the general ones, or `all`. `auto` is one, or
    none beside an encoder and an instruction model, whose question is then the pattern."""
    words: Count = 10
    """Where labels are codes, such as 1 and 2, this many words are searched for to stand for
    them. 0 turns the search off."""


class Train(Optimization):
    """A member with a pattern learns to fill the pattern's blank with the right label's word."""

    alpha: Alphas = 0.99
    """This is the weight of the labels in the loss. The rest goes to guessing hidden words of pool
    texts (MLM), which 1 skips. Given a list, the run tries each value."""
    decoding: Literal["parallel", "max_first"] = "parallel"
    """A label word of several tokens is scored in one pass (`parallel`), or its surest token first
    (`max_first`)."""
    masking: Masking = "token"
    """MLM hides a `token`, `whole_word` or `span` at a time."""
    mlm_ratio: Positive = 0.016
    """MLM reads this many pool texts for each labelled example."""
    layers: Layers = 1
    """This many top layers train. `all` trains the whole model."""
    steps: Count = 20
    """A member trains for at least this many steps."""
    epochs: NonNegative = 1
    """It also makes at least this many passes over its examples."""


class Merge(_Section):
    """The members' answers are merged into one answer for each text."""

    reduction: Literal["mean", "wmean", "evidence"] = "evidence"
    """`evidence` weights members by their answers on rows that they did not learn, and by their
    agreement. `wmean` weights them by their accuracy before training, and `mean` equally."""
    debias: bool = True
    """If true, the run estimates how common each label is in the pool, and corrects the answers
    to match."""
    fallback: bool = True
    """If true, iPET stops as soon as another generation would have too little to learn."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, values: object) -> object:
        """Drop the key `scale` of release 0.4.0. Ratings no longer need a rule of their own."""
        return (
            {k: v for k, v in values.items() if k != "scale"}
            if isinstance(values, dict)
            else values
        )


class Pretrain(Optimization):
    """The language models can first adapt to the pool by guessing its hidden words (MLM)."""

    enabled: bool = False
    """If true, this runs before the members train."""
    masking: Masking = "token"
    """MLM hides a `token`, `whole_word` or `span` at a time."""
    layers: Layers = 2
    """This many top layers train. `all` trains the whole model."""
    steps: Count = 100
    """A model trains for at least this many steps."""
    epochs: NonNegative = 0
    """It also makes at least this many passes over the pool."""
    learning_rate: Positive = 5e-5
    """This is the optimizer's (AdamW's) peak rate, from which it falls linearly."""


class ZeroShot(_Section):
    """This baseline shows how well the patterns, or else the question, do with no training."""

    enabled: bool = True
    """If true, it is measured on the test rows."""


class Supervised(Optimization):
    """This baseline shows how well a model does when it trains on the labelled rows alone."""

    enabled: bool = True
    """If true, it is trained and measured on the test rows."""
    layers: StudentLayers = "auto"
    """This many top layers of `model` train, or `all`. `auto` takes the first sentence encoder if
    there is one, and trains a layer on top that sums up the text."""
    steps: Count = 30
    """The model trains for at least this many steps."""
    epochs: NonNegative = 3
    """It also makes at least this many passes over the rows."""


class Ray(_Section):
    """Ray can spread a run over several processes or machines. A change here reruns nothing."""

    enabled: bool = False
    """If true, members train and score texts as Ray tasks. This needs the package's extra `ray`."""
    address: Annotated[str, Field(min_length=1)] = "local"
    """`local` starts Ray on this machine. `auto` or host:port joins a cluster."""
    threads: Size = 2
    """Each task gets this many cores, and one GPU if there are any."""


class Params(_Section):
    """All the settings of a run. A key that is not given has its default."""

    task: Annotated[str, Field(pattern=SAFE_NAME)] = "demo"
    """The run reads tasks/<task>.yaml, whose data is in data/<task>/."""
    seed: Count = 0
    """Every random choice follows from this number."""
    model: Model = "auto"
    """This masked language model fills the blank in each pattern. Give its name on the Hugging
    Face hub, or a folder. `auto` chooses one for the texts' language."""
    max_length: Annotated[int, Field(ge=8)] = 128
    """Texts are shortened so that an input has at most this many tokens (words or parts of
    words)."""
    patterns: Patterns = "auto"
    """A pattern is a sentence with a blank for the label. `auto` uses those that the task does not
    mark optional. You can also give `all`, `none` or a list of names."""
    split: Split = Split()
    ipet: Ipet = Ipet()
    distill: Distill = Distill()
    precision: Precision = "auto"
    """Models compute in `fp32`, `bf16`, `fp16` or `int8` (only in layers that do not train).
    `auto` takes the fastest."""
    repetitions: Size = 1
    """Each pattern gets this many members, each with its own seed."""
    calibrate: bool = True
    """If true, the classifier's probabilities are scaled to match the accuracy that the run
    expects."""
    embedding: Embedding = Embedding()
    instruction: Instruction = Instruction()
    choose: Choose = Choose()
    train: Train = Train()
    merge: Merge = Merge()
    pretrain: Pretrain = Pretrain()
    zero_shot: ZeroShot = ZeroShot()
    supervised: Supervised = Supervised()
    ray: Ray = Ray()

    @classmethod
    def load(cls, path: Path) -> "Params":
        """Read a params.yaml, or raise a `PetError` that names each key that is wrong."""
        return validated(cls, read_yaml(path), str(path))

    @classmethod
    def from_preset(cls, name: str, overrides: Mapping[str, object] | None = None) -> "Params":
        """Return a preset's settings, changed by `overrides`, which have dotted keys."""
        values = preset_values(name)
        assign(values, overrides or {})
        return validated(cls, values, "Settings")


def packaged(name: str) -> Path:
    """Return the path of a file of presets/, in the installed package or beside it in a clone."""
    package = Path(__file__).parents[1]
    return (package if (package / "presets").is_dir() else package.parent) / "presets" / name


def preset_names() -> list[str]:
    """Return the names of the presets, which are those of the YAML files in presets/."""
    return sorted(path.stem for path in packaged("").glob("*.yaml"))


def preset_values(name: str) -> dict[str, Any]:
    """Return every setting that a preset decides: its file's values, and otherwise the defaults.

    A preset says how to train. It leaves the task, the seed, `split.labeled` and `ray` alone.
    """
    if name not in preset_names():
        raise PetError(f"There is no preset {name!r}. Choose from {listing(preset_names())}.")
    params = Params.load(packaged(f"{name}.yaml"))
    return params.model_dump(
        exclude={"task": True, "seed": True, "split": {"labeled"}, "ray": True}
    )


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested mappings as one mapping with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def assign(values: dict[str, Any], changes: Mapping[str, object]) -> None:
    """Set dotted keys in nested mappings, in place."""
    for dotted, value in changes.items():
        *sections, key = dotted.split(".")
        target = values
        for section in sections:
            target = target.setdefault(section, {})
            if not isinstance(target, dict):
                raise PetError(f"{dotted} is not a known key: {section} has no keys under it.")
        target[key] = value
