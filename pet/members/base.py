"""What every kind of member yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pet.arrays import Floats, Logits, spread
from pet.data.example import Example
from pet.members.ridge import targets_of
from pet.runtime.observer import Training

TABLES = ("pool", "monitor", "gold", "held_out", "targets")
Sets = dict[str, list[Example]]
"""The `gold`, `pool` and `monitor` examples."""
Lessons = Mapping[int, list[int]]
"""The labels that teachers gave to some rows of the pool."""


@dataclass(frozen=True)
class Member:
    pattern: str
    """The name of its pattern, or else of its features. Only the second has a space in it."""
    repetition: int
    weight: float
    """Its accuracy on the gold examples before training."""
    examples: int
    training: Training | None
    """None for an untrained member."""
    pool: Logits
    monitor: Logits
    gold: Logits
    held_out: Logits
    """Each gold example's standardised scores from generation 0, by a fit that did not see it."""
    targets: Logits
    """1 at each gold example's labels."""
    biased: bool = True
    """Whether bias removal applies to its logits."""
    languages: dict[str, list[str]] = field(default_factory=dict)
    """Of each set's rows, if the task has languages."""
    models: dict[str, str] = field(default_factory=dict)
    """The revision of the pretrained model that it uses, by name."""

    @property
    def name(self) -> str:
        return f"{self.pattern}-{self.repetition}"

    @property
    def has_a_pattern(self) -> bool:
        return " " not in self.pattern

    def spoken(self, role: str) -> list[str]:
        return self.languages.get(role) or [""] * len(getattr(self, role).ids)

    def unseen(self) -> Floats:
        """`held_out` in the units of its own logits."""
        mean: Floats = self.pool.values.mean(axis=0)
        return mean + spread(self.pool.values) * self.held_out.values


def target_table(rows: list[Example], labels: list[str], multi_label: bool) -> Logits:
    ids = [row.id for row in rows]
    return Logits(ids, labels, targets_of(rows, labels), 0.5 if multi_label else None)


def languages_of(sets: Sets) -> dict[str, list[str]]:
    spoken = {role: [row.language for row in rows] for role, rows in sets.items()}
    return {role: each for role, each in spoken.items() if any(each)}
