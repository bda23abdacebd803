"""Scoring and training speed against the original recipe, as ratios from one run.

    python -m benchmarks.speed tasks/ag_news.yaml

Nothing is cached: every text is tokenized and goes through every layer inside the timing.
"""

from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Literal

import numpy as np
import torch
import typer

from pet.data.dataset import load_dataset
from pet.neural.checkpoint import Checkpoint
from pet.neural.cloze import Cloze
from pet.neural.device import Runtime
from pet.neural.loop import train
from pet.neural.network import MaskedLm
from pet.neural.objectives import Term, label_loss
from pet.neural.probe import seconds
from pet.numeric.tokens import Views
from pet.numeric.verbalizer import PatternEncoder, spell
from pet.values.logits import Floats
from pet.values.observer import Observer, Training
from pet.values.params import Params
from pet.values.pattern import Pattern
from pet.values.task import Task

from .original import LENGTH, Original

BATCH = 16


class Bench:
    def __init__(self, task: Task, count: int, model: str | None) -> None:
        self.params = Params.from_preset("quick", {"model": model} if model else {})
        self.checkpoint = Checkpoint(self.params.model, "model")
        self.encoder = self.checkpoint.encoder(LENGTH)
        data = load_dataset(task, Observer())
        self.rows, self.labels = data.labeled[:count], data.labels
        self.pattern = data.task.resolve(self.labels, "auto")[0]
        self.truth = [self.labels.index(str(row.label)) for row in self.rows]

    def encode(self, count: int) -> list[Views]:
        return PatternEncoder(self.pattern, self.encoder)(self.rows[:count])

    def cloze(self, runtime: Runtime, layers: int | Literal["all"]) -> Cloze:
        cloze = Cloze(
            MaskedLm(self.checkpoint.masked_lm(), layers, runtime), len(self.labels), True
        )
        cloze.score(self.encode(4 * BATCH))
        return cloze

    def two_masks(self) -> float:
        """The time to score words of two tokens, against words of one. Each is the best of two."""
        cloze = self.cloze(Runtime.choose(), self.params.train.layers)
        longer = {label: [f"very {words[0]}"] for label, words in self.pattern.words.items()}

        def timed(pattern: Pattern) -> float:
            return seconds(lambda: cloze.score(PatternEncoder(pattern, self.encoder)(self.rows)))

        times = [timed(each) for each in [self.pattern, replace(self.pattern, words=longer)] * 2]
        return min(times[1::2]) / min(times[::2])

    def original(self) -> tuple[float, float]:
        """Texts scored a second, and seconds a step. Padding makes every batch cost the same."""
        tokenizer = self.checkpoint.tokenizer
        texts = [
            self.pattern.source.format(mask=tokenizer.mask_token, **row.fields) for row in self.rows
        ]
        words = [word[0] for word in spell(self.pattern.words, "", self.encoder)[0]]
        device = Runtime.choose().device
        recipe = Original(self.checkpoint.masked_lm(), tokenizer, words, device)
        recipe.step(texts[:4], self.truth[:4])
        recipe.score(texts[:8])
        count, repeats = (48, 2) if device.type == "cpu" else (len(texts), 12)
        rate = count / seconds(lambda: recipe.score(texts[:count]))
        batch = texts[:BATCH], self.truth[:BATCH]
        steps = [seconds(lambda: recipe.step(*batch)) for _ in range(repeats)]
        return rate, min(steps)

    def ours(self, runtime: Runtime, layers: int | Literal["all"]) -> tuple[float, float, Floats]:
        """The same two figures, and the untrained logits."""
        cloze = self.cloze(runtime, layers)
        start = perf_counter()
        logits = cloze.score(self.encode(len(self.rows)))
        rate = len(self.rows) / (perf_counter() - start)

        def steps(count: int) -> None:
            examples, rng = self.encode(count * BATCH), np.random.default_rng(0)
            loss = label_loss(cloze, examples, torch.tensor(self.truth), cloze.loss, BATCH, rng)
            terms, record = [Term("ce", 1, loss)], Training("benchmark", "", {})
            train(cloze.network, terms, self.params.train, count, 0, record, Observer())

        steps(1)
        count = min(12, len(self.rows) // BATCH)
        return rate, seconds(lambda: steps(count)) / count, logits


def main(task_file: Path, texts: int = 400, model: str | None = None) -> None:
    """Uses the task's first pattern, whose words must be single tokens."""
    bench = Bench(Task.load(task_file), texts, model)
    tokens = np.mean([len(tokens) for (tokens,) in bench.encode(texts)])
    print(f"{bench.params.model}, {torch.get_num_threads()} threads, {tokens:.0f} tokens a text\n")
    print("| Path | Layers trained | Texts/s | Ratio | s a step | Ratio | Same label as fp32 |")
    print("|---|---|---|---|---|---|---|")
    base_rate, base_step = bench.original()
    print(f"| original | all | {base_rate:.1f} | | {base_step:.3g} | | |", flush=True)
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
            f"| {runtime} | {layers} | {rate:.1f} | {rate / base_rate:.1f}x | {step:.3g} "
            f"| {base_step / step:.1f}x | {same:.1%} |",
            flush=True,
        )
    print(f"\nLabel words of two tokens take {bench.two_masks():.2f}x the time of a single blank.")


if __name__ == "__main__":
    typer.run(main)
