"""A run's time and memory on this machine, from a few seconds of each kind of work."""

import platform
from dataclasses import astuple, dataclass
from time import perf_counter

import numpy as np
import torch

from pet.config.params import NO_STUDENT, Params
from pet.data.example import Example
from pet.members import selection as audition
from pet.members.cloze import PatternMembers, makers
from pet.models.checkpoint import Checkpoint
from pet.models.defaults import embedding_checkpoints, sample_texts, student_checkpoints
from pet.models.device import Runtime
from pet.models.probe import PROBE_ROWS, Rates, measure
from pet.models.scorers.base import Head
from pet.runtime.cache import Cache
from pet.runtime.code import fingerprint_code
from pet.runtime.hashing import fingerprint
from pet.runtime.observer import Observer
from pet.steps.lineup import candidates, has_a_choice
from pet.steps.preflight import preflight
from pet.steps.pretrain import pretrained_models
from pet.steps.schedule import planned_sizes
from pet.steps.tune import alphas
from pet.steps.workspace import Workspace
from pet.text.tokens import BLOCK, Views, token_count
from pet.training.distillation import student_backbone
from pet.training.objectives import Term, distillation, label_loss

_SAMPLE_ROWS = 200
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


class _Run:
    """Adds up the work of each step, as tokens at the measured rates."""

    def __init__(self, workspace: Workspace, params: Params) -> None:
        self._workspace, self._params = workspace, params
        pool = workspace.pool()
        self._sample: list[Example] = pool[:_SAMPLE_ROWS]
        self._pool, self._gold = len(pool), len(workspace.examples("gold"))
        self._monitor, self._test = (len(workspace.examples(role)) for role in ("monitor", "test"))
        most = self._gold + self._pool
        self.sizes = [self._gold, *(min(size, most) for size in planned_sizes(workspace, params))]
        self.seconds = self.memory_mib = 0.0

    def members(self) -> None:
        params, sets = self._params, {"pool": self._sample[:PROBE_ROWS]}
        rates: dict[tuple[str | None, str | None], Rates] = {}
        patterns, kept = candidates(self._workspace, params)
        tried = 2 * audition.ROWS * (kept < len(patterns))
        # The supervised baseline is timed by a pattern, even if none has members.
        timed = patterns or self._workspace.patterns()[: params.supervised.enabled]
        for index, maker in enumerate(makers(timed, sets, params, Observer())):
            start = perf_counter()
            encoded = maker.encode(self._sample)
            encoding = (perf_counter() - start) / len(encoded)
            start, _ = perf_counter(), maker.backbone.network
            loading, length = perf_counter() - start, token_count(encoded) / len(encoded)
            if (kind := (maker.pattern.model, maker.pattern.decoding)) not in rates:
                rates[kind] = self._measure(maker, encoded)
            if not index:
                self._plain_texts(maker, rates[kind])
            self.seconds += length * rates[kind].seconds(tried, 2 * tried, 0)
            if index < kept:
                rows = self._gold + self._pool + self._monitor
                self.seconds += len(self.sizes) * (loading + encoding * rows)
                self._pattern(maker, rates[kind], length)

    def _measure(self, maker: PatternMembers, encoded: list[Views]) -> Rates:
        scorer = maker.learner.seat.scorer

        def terms(rows: list[Views]) -> list[Term]:
            return maker.lesson(rows, [0] * len(rows), min(alphas(self._params)), 0).terms(scorer)

        return measure(scorer, encoded, terms, self._params.train)

    def _pattern(self, maker: PatternMembers, rates: Rates, length: float) -> None:
        params, settings, network = self._params, self._params.train, maker.backbone.network
        rows = self._pool + self._monitor
        frozen = self._gold + rows
        scored = rows * (params.repetitions * sum(map(bool, self.sizes)) + (not self._gold))
        scored += params.zero_shot.enabled * (min(self._pool, BLOCK) + self._monitor)
        seen = params.repetitions * sum(map(settings.seen, self.sizes))
        if len(alphas(params)) > 1:
            seen += len(alphas(params)) * settings.seen(self._gold // 2)
        if params.distill.model == NO_STUDENT:
            frozen, scored = frozen + self._test, scored + params.repetitions * self._test
        self.seconds += length * rates.seconds(frozen, scored, seen)
        # Storing a member copies its weights twice, and the allocator holds on to about one more.
        stored = 3 * sum(weight.nbytes for weight in network.weights.values())
        used = network.runtime.memory()["peak_ram_mib"] + stored / 2**20
        self.memory_mib = max(self.memory_mib, used)

    def _plain_texts(self, maker: PatternMembers, rates: Rates) -> None:
        """Pretraining and the supervised baseline, at a member's rates for each layer."""
        pretrain, supervised = self._params.pretrain, self._params.supervised
        encoded = maker.backbone.encoder.encode_joined(self._workspace.segments(), self._sample)
        length = token_count(encoded) / len(encoded)
        seen = pretrain.seen(self._pool) * len(pretrained_models(self._workspace, self._params))
        self.seconds += length * rates.with_layers(pretrain.layers).seconds(seen, 0, seen)
        if supervised.enabled and self._gold and self._monitor:
            work = self._gold + self._monitor, self._monitor, supervised.seen(self._gold)
            self.seconds += length * rates.with_layers(supervised.layers).seconds(*work)

    def encoders(self) -> None:
        """The embedding members and the student. One that is both reads the pool only once."""
        workspace, params, settings = self._workspace, self._params, self._params.distill
        embedded = {each.name: each for each in embedding_checkpoints(workspace, params)}
        students = [] if settings.model == NO_STUDENT else student_checkpoints(workspace, params)
        gold = settings.gold * self._gold
        largest, rows = max(gold, self._pool), gold + self._pool
        for name, checkpoint in (embedded | {each.name: each for each in students}).items():
            rates, length, loading, pooled = self._encoder(checkpoint)
            if name in embedded:
                read = self._gold + self._pool + self._monitor
                self.seconds += 2 * loading + length * rates.with_layers(1).seconds(read, 0, 0)
            if students and name == students[0].name:
                seen = settings.length(largest) * settings.batch_size * rows / largest
                unread = rows * (not (pooled and name in embedded))
                # The saved classifier predicts in fp32, at about half the frozen layers' rate.
                work = rates.seconds(unread + 2 * self._test, self._test + rows, seen)
                self.seconds += settings.repetitions * (2 * loading + length * work)
        self.memory_mib = max(self.memory_mib, Runtime.choose().memory()["peak_ram_mib"])

    def _encoder(self, checkpoint: Checkpoint) -> tuple[Rates, float, float, bool]:
        """As a student: its rates, tokens a text, seconds to load, and whether it pools."""
        labels, segments = self._workspace.labels(), self._workspace.segments()
        schema, settings = self._workspace.schema(), self._params.distill
        backbone, pooled = student_backbone(checkpoint, labels, schema, segments, self._params, 0)
        start = perf_counter()
        head = Head(backbone.network, len(labels))
        loading = perf_counter() - start
        encoded = backbone.encoder.encode_joined(segments, self._sample)

        def terms(rows: list[Views]) -> list[Term]:
            targets, rng = torch.zeros(len(rows), len(labels)), np.random.default_rng(0)
            rate = min(settings.batch_size, len(rows))
            return [Term("kl", 1, label_loss(head, rows, targets, distillation(1), rate, rng))]

        length = token_count(encoded) / len(encoded)
        return measure(head, encoded, terms, settings), length, loading, pooled


def estimate(workspace: Workspace, params: Params, startup: float = 0) -> Estimate:
    """`startup` is what importing torch takes, if each stage is to be a process of its own."""
    run = _Run(workspace, params)
    run.members()
    run.encoders()
    # Every generation, distill, evaluate and report import about that much; most, MLflow too.
    optional = (params.pretrain, params.zero_shot, params.supervised)
    stages = (
        len(run.sizes)
        + 3
        + has_a_choice(workspace, params)
        + sum(each.enabled for each in optional)
    )
    return Estimate(run.seconds + 1.5 * startup * stages, run.memory_mib + _TRACKER_MIB)


def announce(workspace: Workspace, params: Params, observer: Observer, startup: float = 0) -> None:
    """Refuse what cannot work before any weights load, then say how long the run will take."""
    preflight(workspace, params, observer)
    if not observer.shows or params.ray.enabled:
        return
    # Measuring takes seconds, and holds for any run of this size and these settings.
    sets = workspace.member_sets() | {"test": workspace.examples("test")}
    sizes = [(len(x), f"{sum(map(len, sample_texts(x))):.1g}") for x in sets.values()]
    machine = [platform.node(), torch.get_num_threads(), str(Runtime.choose(params.precision))]
    patterns = [(each.source, each.words) for each in workspace.patterns()]
    code = fingerprint_code(__name__)
    key = fingerprint(params.model_dump(exclude={"seed"}), sizes, machine, patterns, code)
    cost = Cache().array(
        "estimates", key, lambda: np.array(astuple(estimate(workspace, params, startup)))
    )
    observer.note(str(Estimate(*cost)))
