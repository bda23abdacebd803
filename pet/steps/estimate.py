"""A run's time and memory on this machine, from a few seconds of each kind of work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import torch

from pet.neural.checkpoint import Checkpoint
from pet.neural.device import Runtime
from pet.neural.loop import train
from pet.neural.network import SequenceClassifier
from pet.neural.objectives import Term, distillation, label_loss
from pet.neural.scorer import Head, Scorer, Views, token_count
from pet.numeric.encoding import attach
from pet.steps.members import Backbone, PatternMembers
from pet.steps.preflight import preflight
from pet.steps.schedule import planned_sizes
from pet.steps.students import student_checkpoint
from pet.steps.workspace import Workspace
from pet.values.example import Example
from pet.values.observer import Observer, Training
from pet.values.params import Optimization, Params

_SAMPLE_ROWS = 200
_PROBE_ROWS = 16
_TRACKER_MIB = 200  # MLflow and its store, which the probes do not load.


@dataclass(frozen=True)
class Estimate:
    seconds: float
    memory_mib: float

    def __str__(self) -> str:
        minutes = self.seconds / 60
        time = f"{minutes / 60:.1f} hours" if minutes > 120 else f"{minutes:.1f} minutes"
        return (
            f"With nothing cached, this run takes about {time} and "
            f"{self.memory_mib / 1024:.1f} GiB of memory on this machine."
        )


@dataclass(frozen=True)
class _Rates:
    """Seconds a token."""

    frozen: float
    scoring: float
    training: float


def _seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


class _StepClock(Observer):
    def __init__(self) -> None:
        self.ends: list[float] = []

    @contextmanager
    def training(self, record: Training) -> Iterator[Callable[[], None]]:
        yield lambda: self.ends.append(perf_counter())


def _rates(
    scorer: Scorer,
    examples: list[Views],
    terms: Callable[[list[Views]], list[Term]],
    settings: Optimization,
) -> _Rates:
    network, tokens = scorer.network, token_count(examples)
    scorer.score(examples[:1])  # The first pass reads the weights from disk.
    start, frozen = perf_counter(), 0.0
    if network.tuned and network.tuned.frozen_layers:
        inputs = [each for views in examples for each in views]
        attached = iter(attach(inputs, network.run_frozen(inputs, lambda _: None)))
        examples = [tuple(next(attached) for _ in views) for views in examples]
        frozen = perf_counter() - start
    scoring = _seconds(lambda: scorer.score(examples))
    clock = _StepClock()
    # The rate is too small to matter; the first step also sets up the optimizer.
    gentle = settings.model_copy(update={"learning_rate": 1e-12})
    train(network, terms(examples), gentle, 2, 0, Training("a probe", "", {}), clock)
    step_tokens = tokens / len(examples) * min(settings.batch_size, len(examples))
    return _Rates(frozen / tokens, scoring / tokens, (clock.ends[1] - clock.ends[0]) / step_tokens)


def _typical(examples: list[Views]) -> list[Views]:
    """A few examples whose lengths are spread as the sample's are."""
    ranked = sorted(examples, key=lambda views: token_count([views]))
    return [ranked[len(ranked) * (2 * i + 1) // (2 * _PROBE_ROWS)] for i in range(_PROBE_ROWS)]


def _members(workspace: Workspace, params: Params, sample: list[Example]) -> Estimate:
    gold, pool = len(workspace.examples("gold")), len(workspace.pool())
    scored, settings = pool + len(workspace.examples("monitor")), params.train
    sizes = [gold, *(min(size, gold + pool) for size in planned_sizes(workspace, params))]
    start = perf_counter()
    backbone = Backbone(params)
    network = backbone.network
    loading = perf_counter() - start
    makers = [
        PatternMembers(pattern, {"pool": sample[:_PROBE_ROWS]}, backbone, params, Observer())
        for pattern in workspace.patterns()
    ]
    start = perf_counter()
    encoded = [maker.encode(sample) for maker in makers]
    encoding = (perf_counter() - start) / len(sample)
    lengths = [token_count(examples) / len(sample) for examples in encoded]
    rates = _rates(
        makers[0].cloze,
        _typical(encoded[0]),
        lambda examples: makers[0].terms(examples, [0] * len(examples), 0),
        settings,
    )
    members = params.repetitions * sum(map(bool, sizes)) + (not gold)
    seen = params.repetitions * sum(settings.length(n) * settings.rate(n) for n in sizes)
    each_token = (gold + scored) * rates.frozen + members * scored * rates.scoring
    seconds = sum(lengths) * (each_token + seen * rates.training)
    seconds += len(sizes) * (loading + encoding * (gold + scored))
    # One pattern's frozen outputs are mapped at a time, two bytes a value.
    kept = bool(rates.frozen) * max(lengths) * scored * network.model.config.hidden_size * 2
    # Storing a member copies its weights twice, and the allocator holds on to about one more.
    stored = 3 * sum(weight.nbytes for weight in network.weights.values())
    return Estimate(seconds, backbone.runtime.memory()["peak_ram_mib"] + (kept + stored) / 2**20)


def _student(
    workspace: Workspace, params: Params, sample: list[Example], checkpoint: Checkpoint
) -> Estimate:
    settings, labels, runtime = params.distill, workspace.labels(), Runtime.choose(params.precision)
    gold, pool = settings.gold * len(workspace.examples("gold")), len(workspace.pool())
    start = perf_counter()
    head = Head(SequenceClassifier(checkpoint.classifier(labels), settings.layers, runtime))
    loading = perf_counter() - start
    texts = [row.fields for row in sample]
    encoded = checkpoint.encoder(params.max_length).encode_joined(workspace.segments(), texts)
    examples: list[Views] = [(tokens,) for tokens in encoded]

    def terms(rows: list[Views]) -> list[Term]:
        targets, rng = torch.zeros(len(rows), len(labels)), np.random.default_rng(0)
        rate = min(settings.batch_size, len(rows))
        return [Term("kl", 1, label_loss(head, rows, targets, distillation(1), rate, rng))]

    rates, largest = _rates(head, _typical(examples), terms, settings), max(gold, pool)
    seen = settings.length(largest) * settings.batch_size * (gold + pool) / largest
    test = len(workspace.examples("test"))
    each_token = (gold + pool + test) * rates.frozen + test * rates.scoring + seen * rates.training
    seconds = 2 * loading + token_count(examples) / len(sample) * each_token
    return Estimate(seconds, runtime.memory()["peak_ram_mib"])


def estimate(workspace: Workspace, params: Params, startup: float = 0) -> Estimate:
    """`startup` is what importing torch takes, if each stage is to be a process of its own."""
    pool = workspace.pool()
    checkpoint, sample = student_checkpoint(params, pool), pool[:_SAMPLE_ROWS]
    parts = [_members(workspace, params, sample), _student(workspace, params, sample, checkpoint)]
    # Every generation, distill, evaluate and report import about that much; most, MLflow too.
    restarts = 1.5 * startup * (len(planned_sizes(workspace, params)) + 4)
    seconds = sum(part.seconds for part in parts) + restarts
    return Estimate(seconds, max(part.memory_mib for part in parts) + _TRACKER_MIB)


def announce(workspace: Workspace, params: Params, observer: Observer, startup: float = 0) -> None:
    """Refuse what cannot work before any weights load, then say how long the run will take."""
    preflight(workspace, params, observer)
    observer.note(str(estimate(workspace, params, startup)))
