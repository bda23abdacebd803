"""How fast a network reads, scores and trains on this machine, from a few examples."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Literal

from pet.config.params import Optimization
from pet.models.scorers.base import Scorer
from pet.runtime.observer import Observer, Training
from pet.text.tokens import Views, attach, flat, regroup, token_count
from pet.training.loop import train
from pet.training.objectives import Term

PROBE_ROWS = 16
_PROBE_TOKENS = 2000


@dataclass(frozen=True)
class Rates:
    """Seconds a token: in the frozen layers, and in the `layers` above them, of `depth` in all."""

    frozen: float
    scoring: float
    training: float
    layers: int
    depth: int

    def seconds(self, frozen: float, scored: float, trained: float) -> float:
        return frozen * self.frozen + scored * self.scoring + trained * self.training

    def with_layers(self, layers: int | Literal["all"]) -> "Rates":
        """Roughly the rates if another number of layers trained."""
        top = self.depth if layers == "all" else min(layers, self.depth)
        below = self.depth - self.layers
        frozen = self.frozen / below if below else self.scoring / self.depth
        # The last layer runs at a few positions only, so it counts for little.
        scale = (top - 0.7) / (self.layers - 0.7)
        rates = frozen * (self.depth - top), self.scoring * scale, self.training * scale
        return Rates(*rates, top, self.depth)


def seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


class _StepClock(Observer):
    def __init__(self) -> None:
        self.ends: list[float] = []

    @contextmanager
    def training(self, record: Training) -> Iterator[Callable[[], None]]:
        yield lambda: self.ends.append(perf_counter())


def _typical(examples: list[Views]) -> list[Views]:
    """A few examples whose lengths are spread as the sample's are."""
    ranked = sorted(examples, key=lambda views: token_count([views]))
    count = max(1, min(PROBE_ROWS, _PROBE_TOKENS * len(ranked) // token_count(ranked)))
    return [ranked[len(ranked) * (2 * i + 1) // (2 * count)] for i in range(count)]


def measure(
    scorer: Scorer,
    sample: list[Views],
    terms: Callable[[list[Views]], list[Term]],
    settings: Optimization,
) -> Rates:
    network, examples = scorer.network, _typical(sample)
    tokens, depth = token_count(examples), network.model.config.num_hidden_layers
    scorer.score(examples[:1])  # The first pass reads the weights from disk.
    start, frozen, below = (
        perf_counter(),
        0.0,
        network.packed.frozen_layers if network.packed else 0,
    )
    if below:
        inputs = flat(examples)
        examples = regroup(attach(inputs, network.run_frozen(inputs).__getitem__), examples)
        frozen = perf_counter() - start
    scoring = seconds(lambda: scorer.score(examples))
    clock = _StepClock()
    # The rate is too small to matter; the first step also sets up the optimizer.
    gentle = settings.model_copy(update={"learning_rate": 1e-12})
    train(network, terms(examples), gentle, 2, 0, Training("a probe", "", {}), clock)
    step_tokens = tokens / len(examples) * min(settings.batch_size, len(examples))
    training = (clock.ends[1] - clock.ends[0]) / step_tokens
    return Rates(frozen / tokens, scoring / tokens, training, depth - below, depth)
