"""The settings of a run. presets/quick.yaml and params.yaml explain each key."""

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
"""dvc.yaml has a stage for each."""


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
Share = Annotated[float, Field(ge=0, le=1)]
Limit = Annotated[Count | Literal["all"], _either("a whole number, 0 or more, or all")]
Layers = Annotated[Size | Literal["all"], _either("a whole number, 1 or more, or all")]
Generations = Annotated[
    Annotated[int, Field(ge=0, le=MAX_GENERATIONS)] | Literal["auto"],
    _either(f"a whole number from 0 to {MAX_GENERATIONS}, or auto"),
]
StudentLayers = Annotated[
    Size | Literal["all", "auto"], _either("a whole number, 1 or more, all or auto")
]
Teachers = Annotated[
    Annotated[float, Field(gt=0, le=1)] | Literal["all"],
    _either("a number above 0 and up to 1, or all"),
]
Model = Annotated[str, Field(min_length=1)]
Models = Annotated[
    Model | Annotated[list[Model], Field(min_length=1)],
    _either("auto, small, none, a model's name or folder, or a list of those"),
]
Alpha = Annotated[float, Field(gt=0, le=1)]
Alphas = Annotated[
    Alpha | Annotated[list[Alpha], Field(min_length=1)],
    _either("a number above 0 and up to 1, or a list of them"),
]
Patterns = Annotated[
    Literal["auto", "all", "none"] | Annotated[list[str], Field(min_length=1)],
    _either("auto, all, none, or a list of the task's patterns, as in [first, second]"),
]
NO_STUDENT = "none"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Split(_Section):
    labeled: Limit = "all"
    unlabeled: Limit
    test: Limit
    monitor: Limit


class Optimization(_Section):
    """What the one training loop needs, whatever it trains."""

    steps: Count
    epochs: Annotated[float, Field(ge=0)]
    batch_size: Size
    learning_rate: Positive
    warmup: Annotated[float, Field(ge=0, lt=1)]
    weight_decay: Annotated[float, Field(ge=0)]
    max_grad_norm: Positive
    dropout: bool

    @model_validator(mode="after")
    def _has_a_length(self) -> "Optimization":
        if not (self.steps or self.epochs):
            raise ValueError("steps and epochs are both 0, so nothing would train; raise one")
        return self

    def length(self, examples: int) -> int:
        """The number of steps: `steps` or `epochs`, whichever is longer."""
        return max(self.steps, math.ceil(self.epochs * examples / self.batch_size))

    def rate(self, examples: int) -> int:
        """Examples a step. Without dropout, a second copy in a batch would teach nothing new."""
        return self.batch_size if self.dropout else min(self.batch_size, examples)

    def seen(self, examples: int) -> int:
        return self.length(examples) * self.rate(examples)


class Train(Optimization):
    layers: Layers
    alpha: Alphas
    mlm_ratio: Positive
    masking: Masking = "token"
    decoding: Literal["parallel", "max_first"] = "parallel"


class Pretrain(Optimization):
    enabled: bool
    layers: Layers
    masking: Masking


class Supervised(Optimization):
    enabled: bool
    layers: Layers


class ZeroShot(_Section):
    enabled: bool


class Embedding(_Section):
    model: Models = "none"
    words: Count = 0


class Choose(_Section):
    patterns: Limit = "all"
    words: Count = 0


class Ipet(_Section):
    generations: Generations
    growth: Annotated[float, Field(gt=1)]
    teacher_share: Teachers
    start: Size
    cap_quotas: bool
    selection: Literal["drawn", "surest"] = "drawn"


class Merge(_Section):
    reduction: Literal["mean", "wmean", "evidence"]
    debias: bool
    fallback: bool = False
    scale: bool = False


class Distill(Optimization):
    model: Model
    layers: StudentLayers
    temperature: Positive
    gold: bool
    repetitions: Size = 1
    depth: Layers = "all"


class Ray(_Section):
    """Where work runs. It decides no result, so no stage depends on it."""

    enabled: bool = False
    address: Annotated[str, Field(min_length=1)] = "local"
    threads: Size = 2


def _off(section: str) -> dict[str, Any]:
    return preset_values("quick")[section] | {"enabled": False}  # type: ignore[no-any-return]


class Params(_Section):
    """A key that an earlier release did not have defaults to what that release did."""

    task: Annotated[str, Field(pattern=SAFE_NAME)] = "demo"
    seed: Count = 0
    model: Model
    max_length: Annotated[int, Field(ge=8)]
    precision: Precision
    repetitions: Size
    patterns: Patterns = "auto"
    calibrate: bool = False
    split: Split
    embedding: Embedding = Embedding()
    choose: Choose = Choose()
    pretrain: Pretrain = Field(default_factory=lambda: Pretrain(**_off("pretrain")))
    train: Train
    ipet: Ipet
    merge: Merge
    distill: Distill
    zero_shot: ZeroShot = ZeroShot(enabled=False)
    supervised: Supervised = Field(default_factory=lambda: Supervised(**_off("supervised")))
    ray: Ray = Ray()

    @classmethod
    def load(cls, path: Path) -> "Params":
        return validated(cls, read_yaml(path), str(path))

    @classmethod
    def from_preset(cls, name: str, overrides: Mapping[str, object] | None = None) -> "Params":
        """A preset's values, with `overrides` given by dotted key."""
        values = preset_values(name)
        assign(values, overrides or {})
        return validated(cls, values, "Settings")


def packaged(name: str) -> Path:
    """From inside the installed package, or beside it in a clone."""
    package = Path(__file__).parents[1]
    return (package if (package / "presets").is_dir() else package.parent) / "presets" / name


def preset_values(name: str) -> dict[str, Any]:
    """A preset sets how to train, but not the task, the seed, how many labels to use, or where."""
    presets = {path.stem: path for path in packaged("").glob("*.yaml")}
    if name not in presets:
        raise PetError(f"There is no preset {name!r}. Choose from {listing(sorted(presets))}.")
    values = {k: v for k, v in read_yaml(presets[name]).items() if k not in ("task", "seed", "ray")}
    values["split"].pop("labeled", None)
    return values


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one mapping with dotted keys."""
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
