"""Scoring and training speed against the original recipe, as ratios from one run.

    python -m benchmarks.speed tasks/ag_news.yaml

Nothing is cached: every text is tokenized and goes through every layer inside the timing.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import typer

from pet.data.dataset import load_dataset
from pet.neural.checkpoint import Checkpoint
from pet.neural.device import Runtime
from pet.neural.loop import train
from pet.neural.network import MaskedLm
from pet.neural.objectives import Term, cross_entropy, label_loss
from pet.neural.scorer import Cloze, Views
from pet.numeric.verbalizer import verbalize
from pet.values.logits import Floats
from pet.values.observer import Observer, Training
from pet.values.params import Params
from pet.values.task import Task

from .original import LENGTH, Original

BATCH = 16


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class Bench:
    def __init__(self, task: Task, count: int) -> None:
        self.params = Params.from_preset("quick")
        self.checkpoint = Checkpoint(self.params.model, "model")
        self.encoder = self.checkpoint.encoder(LENGTH)
        data = load_dataset(task, Observer())
        rows, labels, self.pattern = data.labeled[:count], data.labels, data.patterns[0]
        self.groups = verbalize(self.pattern, self.encoder)
        self.rows = [row.fields for row in rows]
        self.truth = [labels.index(str(row.label)) for row in rows]

    def encode(self, count: int) -> list[Views]:
        return [(t,) for t in self.encoder.encode(self.pattern.template, self.rows[:count])]

    def original(self) -> tuple[float, float]:
        """Texts scored a second, and seconds a step. Padding makes every batch cost the same."""
        tokenizer = self.checkpoint.tokenizer
        texts = [self.pattern.source.format(mask=tokenizer.mask_token, **row) for row in self.rows]
        words = self.groups[0].tokens[:, 0].tolist()
        recipe = Original(self.checkpoint.masked_lm(), tokenizer, words, Runtime.choose().device)
        recipe.step(texts[:4], self.truth[:4])
        rate = 48 / seconds(lambda: recipe.score(texts[:48]))
        steps = [seconds(lambda: recipe.step(texts[:BATCH], self.truth[:BATCH])) for _ in range(2)]
        return rate, min(steps)

    def ours(self, runtime: Runtime, layers: int | Literal["all"]) -> tuple[float, float, Floats]:
        """The same two figures, and the untrained logits."""
        cloze = Cloze(MaskedLm(self.checkpoint.masked_lm(), layers, runtime), self.groups)
        cloze.score(self.encode(BATCH))
        start = time.perf_counter()
        logits = cloze.score(self.encode(len(self.rows)))
        rate = len(self.rows) / (time.perf_counter() - start)

        def steps(count: int) -> None:
            examples, rng = self.encode(count * BATCH), np.random.default_rng(0)
            loss = label_loss(cloze, examples, torch.tensor(self.truth), cross_entropy, BATCH, rng)
            terms, record = [Term("ce", 1, loss)], Training("benchmark", "", {})
            train(cloze.network, terms, self.params.train, count, 0, record, Observer())

        steps(1)
        count = min(12, len(self.rows) // BATCH)
        return rate, seconds(lambda: steps(count)) / count, logits


def main(task_file: Path, texts: int = 400) -> None:
    """Uses the task's first pattern, whose words must be single tokens."""
    bench = Bench(Task.load(task_file), texts)
    tokens = np.mean([len(tokens) for (tokens,) in bench.encode(texts)])
    print(f"{bench.params.model}, {torch.get_num_threads()} threads, {tokens:.0f} tokens a text\n")
    print("| Path | Layers trained | Texts/s | Ratio | s a step | Ratio | Same label as fp32 |")
    print("|---|---|---|---|---|---|---|")
    base_rate, base_step = bench.original()
    print(f"| original | all | {base_rate:.1f} | | {base_step:.2f} | | |", flush=True)
    depth, top = bench.checkpoint.config.num_hidden_layers, bench.params.train.layers
    plain, fast = Runtime.choose("fp32"), Runtime.choose()
    setups = [(plain, depth), (plain, top), (fast, depth), (fast, top)]
    reference = None
    for runtime, layers in dict.fromkeys(setups):
        if (runtime.precision, layers) == ("int8", depth):
            continue  # int8 applies to frozen layers, so this would repeat the first row.
        rate, step, logits = bench.ours(runtime, layers)
        reference = logits if reference is None else reference
        same = (logits.argmax(1) == reference.argmax(1)).mean()
        print(
            f"| {runtime} | {layers} | {rate:.1f} | {rate / base_rate:.1f}x | {step:.2f} "
            f"| {base_step / step:.1f}x | {same:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
