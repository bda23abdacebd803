"""Cloze scoring and training against the original recipe, on whichever device is here.

Nothing is cached: every text is tokenized and goes through every layer inside the timing.
This needs only torch and transformers.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import torch

from pet.arrays import Floats
from pet.config.choices import Precision
from pet.config.patterns import Pattern
from pet.example import Example
from pet.models.device import HALF, Runtime
from pet.models.network import MaskedLm
from pet.models.packed import dense
from pet.models.scorers.cloze import Cloze
from pet.runtime.observer import Observer, Training
from pet.text.encoding import Encoder
from pet.text.masking import Masker
from pet.text.tokens import token_count
from pet.text.verbalizer import PatternEncoder, spell
from pet.training.loop import train
from pet.training.objectives import Term, label_loss, mlm_loss

from .original import ALPHA, LENGTH, MICRO_BATCH, Original

BATCH = 16
Layers = int | Literal["all"]
SETTINGS: Any = SimpleNamespace(
    learning_rate=1e-5, warmup=0, weight_decay=0.01, max_grad_norm=1.0, dropout=False
)


@dataclass(frozen=True)
class Workload:
    """A model, a pattern and the labelled rows on which both recipes are timed."""

    model: Callable[[], Any]
    """A function that returns a fresh masked language model."""
    tokenizer: Any
    pattern: Pattern
    """Its words must be single tokens."""
    rows: list[Example]

    @property
    def truth(self) -> list[int]:
        """The index of each row's label."""
        return [list(self.pattern.words).index(str(row.label)) for row in self.rows]

    @property
    def encode(self) -> PatternEncoder:
        """A new encoder of the pattern, at the original recipe's length."""
        return PatternEncoder(self.pattern, Encoder(self.tokenizer, LENGTH))

    def cloze(self, precision: Precision, layers: Layers) -> Cloze:
        """Return a scorer on a fresh model, of which the top `layers` train."""
        network = MaskedLm(self.model(), layers, Runtime.choose(precision))
        return Cloze(network, len(self.pattern.words), True)


@dataclass(frozen=True)
class Steps:
    """The time and memory that training steps took."""

    plain: float
    mlm: float
    """Seconds a step, without and with the MLM loss."""
    memory_mib: float
    """The peak of the plain steps: of the process, or on a GPU of what torch allocated there."""


def seconds(work: Callable[[], object]) -> float:
    """Time `work`, including what it left for a GPU to finish."""
    start = perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return perf_counter() - start


def apart[Result](work: Callable[[], Result]) -> Result:
    """Call `work`; on a CPU in a process of its own, so that its peak memory is its own."""
    if torch.cuda.is_available():
        return work()
    # A spawned process would inherit this one's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(work).result()


def _peak(runtime: Runtime) -> float:
    used = runtime.memory()
    return used.get("gpu_allocated_mib", used["peak_ram_mib"])


def _original(load: Workload) -> tuple[float, Steps]:
    """Return the original recipe's texts scored a second, and the cost of its steps.

    A few batches are enough, since padding makes every batch cost the same.
    """
    runtime = Runtime.choose()
    truth = load.truth[:BATCH]
    fill = partial(load.pattern.source.format, mask=load.tokenizer.mask_token)
    texts = [fill(**row.fields) for row in load.rows]
    words = [word[0] for word in spell(load.pattern.words, "", load.encode.encoder)[0]]
    recipe = Original(load.model(), load.tokenizer, words, runtime.device)
    count, repeats = (32, 1) if runtime.device.type == "cpu" else (1024, 10)
    runtime.reset_memory()

    def step(mlm: bool) -> float:
        work = partial(recipe.step, texts[:BATCH], truth, mlm)
        return float(np.median([seconds(work) for _ in range(repeats)]))

    recipe.step(texts[:MICRO_BATCH], truth, False)
    steps = Steps(plain=step(False), memory_mib=_peak(runtime), mlm=step(True))
    recipe.score(texts[:8])
    return len(texts[:count]) / seconds(lambda: recipe.score(texts[:count])), steps


def _steps(load: Workload, precision: Precision, layers: Layers) -> Steps:
    cloze = load.cloze(precision, layers)
    network = cloze.network
    encode = load.encode
    masker = Masker(load.tokenizer, "token")
    rng = np.random.default_rng(0)

    def run(count: int, mlm: bool) -> float:
        labelled = BATCH // MICRO_BATCH if mlm else BATCH
        rows, truth = load.rows[: count * labelled], torch.tensor(load.truth[: count * labelled])

        def work() -> None:
            losses = label_loss(cloze, encode(rows), truth, cloze.loss, labelled, rng)
            terms = [Term("ce", ALPHA if mlm else 1, losses)]
            if mlm:
                losses = mlm_loss(network, load.rows, encode.for_mlm, masker, BATCH - labelled, rng)
                terms.append(Term("mlm", 1 - ALPHA, losses))
            train(network, terms, SETTINGS, count, 0, Training("benchmark", "", {}), Observer())

        return seconds(work) / count

    warm, count = (1, 5) if network.runtime.device.type == "cpu" else (10, 100)
    run(warm, False)
    plain = run(count, False)
    memory = _peak(network.runtime)
    run(warm, True)
    return Steps(plain, run(count, True), memory)


def _scoring(load: Workload, precision: Precision) -> tuple[float, float, Floats]:
    """Return texts a second, the lower layers' floating-point operations a second, and logits."""
    cloze = load.cloze(precision, 1)
    encode = load.encode
    cloze.score(encode(load.rows[: len(load.rows) // 20]))
    start = perf_counter()
    logits = cloze.score(examples := encode(load.rows))
    taken = perf_counter() - start
    config = cloze.network.model.config
    weights = config.hidden_size * (4 * config.hidden_size + 2 * config.intermediate_size)
    operations = 2 * weights * (config.num_hidden_layers - 1) * token_count(examples)
    return len(load.rows) / taken, operations / taken, logits


@torch.no_grad()
def matrix_limit(precision: Precision) -> float:
    """Return a bare matrix product's best operations a second, on a layer's two largest shapes."""
    runtime = Runtime.choose(precision)
    best = 0.0
    for inner, outer in ((768, 3072), (3072, 768)):
        x, weight, bias = (
            torch.randn(shape, device=runtime.device, dtype=HALF.get(precision))
            for shape in ((runtime.token_budget, inner), (outer, inner), (outer,))
        )
        linear = dense.linear if precision == "fp32" else torch.nn.functional.linear
        product = partial(linear, x, weight, bias)
        if precision == "int8":
            prepared = dense.Int8Dense([torch.nn.Linear(inner, outer)])
            prepared(x)
            product = partial(prepared.product, torch.randint(256, x.shape, dtype=torch.uint8))
        fastest = min(seconds(product) for _ in range(30))
        best = max(best, 2 * x.numel() * outer / fastest)
    return best


def compare(load: Workload, precisions: list[Precision], depth: int) -> None:
    """Print the tables of scoring and of training.

    The first of `precisions` is the one with which the others should agree.
    """
    tokens = token_count(load.encode(load.rows)) / len(load.rows)
    print(f"{len(load.rows)} texts of {tokens:.0f} tokens, {torch.get_num_threads()} threads\n")
    rate, original = apart(partial(_original, load))
    print("| Scoring | Texts/s | Ratio | Matrix limit, GFLOP/s | Share of it | Same label |")
    print(f"{'|---' * 6}|\n| Original | {rate:.1f} | | | | |")
    labels = []
    for precision in precisions:
        ours, operations, logits = apart(partial(_scoring, load, precision))
        limit = matrix_limit(precision)
        labels.append(logits.argmax(axis=1))
        print(
            f"| {precision} | {ours:.1f} | {ours / rate:.1f}x | {limit / 1e9:.0f} "
            f"| {operations / limit:.0%} | {np.mean(labels[-1] == labels[0]):.1%} |",
            flush=True,
        )
    print("\n| Training | Layers | s a step | Ratio | With MLM | Ratio | Peak MiB | Share |")
    print(f"{'|---' * 8}|\n| Original | all | {original.plain:.3g} | ", end="")
    print(f"| {original.mlm:.3g} | | {original.memory_mib:.0f} | |")
    # int8 applies only to frozen layers.
    setups: list[tuple[Precision, Layers]] = [(x, depth) for x in precisions if x != "int8"]
    setups += [(Runtime.choose().precision, 1)]
    for precision, layers in dict.fromkeys(setups):
        found = apart(partial(_steps, load, precision, layers))
        print(
            f"| {precision} | {layers} | {found.plain:.3g} | {original.plain / found.plain:.1f}x "
            f"| {found.mlm:.3g} | {original.mlm / found.mlm:.1f}x | {found.memory_mib:.0f} "
            f"| {found.memory_mib / original.memory_mib:.0%} |",
            flush=True,
        )
