"""What one trained member contributes to the ensemble."""

from dataclasses import dataclass, field

from pet.arrays import Floats, Standardizer
from pet.runtime.observer import Training


@dataclass(frozen=True)
class MemberOutput:
    """A member's logits on each set of rows, and what is known of how good it is."""

    group: str
    """The name of its pattern or its features, which its repetitions share."""
    repetition: int
    logits: dict[str, Floats]
    """[rows, labels] for each of the roles `labeled`, `pool` and `monitor`."""
    out_of_fold: Floats
    """[labelled, labels]: standardized logits from fits that did not see the row."""
    zero_shot_accuracy: float = 0
    reports_zero_shot: bool = False
    has_class_bias: bool = True
    examples: int = 0
    """The number of texts that it trained on."""
    training: Training | None = None
    models: dict[str, str] = field(default_factory=dict)
    """The revision of each pretrained model that it uses."""
    head_inputs: dict[str, Floats] = field(default_factory=dict)
    """In generation 0, what a linear head reads in its place, for `labeled` and part of `pool`."""

    @property
    def name(self) -> str:
        """The name that tells it from every other member of its generation."""
        return f"{self.group}-{self.repetition}"

    def table(self, role: str) -> Floats:
        """Return its logits for a role, or for `out_of_fold` those logits in the same units."""
        if role != "out_of_fold":
            return self.logits[role]
        units = Standardizer.of(self.logits["pool"])
        rescaled: Floats = units.mean + units.deviation * self.out_of_fold
        return rescaled
