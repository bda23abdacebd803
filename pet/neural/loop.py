"""The one training loop."""

import math
import time
from collections.abc import Sequence

import torch

from pet.neural.network import Network
from pet.neural.objectives import Term
from pet.values.errors import PetError
from pet.values.observer import Observer, Training
from pet.values.params import Optimization


def learning_rate(settings: Optimization, step: int, steps: int) -> float:
    """Linear warm-up, then linear decay towards zero; `step` counts from 0."""
    warmup = int(settings.warmup * steps)
    share = (step + 1) / (warmup + 1) if step < warmup else (steps - step) / (steps - warmup)
    return settings.learning_rate * share


def train(
    network: Network,
    terms: Sequence[Term],
    settings: Optimization,
    steps: int,
    seed: int,
    record: Training,
    observer: Observer,
) -> None:
    """Minimise the weighted sum of `terms` with AdamW, filling in `record` on the way."""
    weights = [*network.weights.values(), *(w for term in terms for w in term.own)]
    optimizer = torch.optim.AdamW(
        [
            {"params": [w for w in weights if w.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
        ],
        fused=True,
    )
    torch.manual_seed(seed)
    network.runtime.reset_memory()
    network.set_dropout(settings.dropout)
    title = f"Training {record.name}"
    with observer.training(record) as report, observer.progress(title, steps) as advance:
        tokens, start = 0, time.perf_counter()
        for step in range(steps):
            rate = learning_rate(settings, step, steps)
            for group in optimizer.param_groups:
                group["lr"] = rate
            row = {"loss": 0.0}
            for term in terms:
                parts = []
                for loss, seen in term.step():
                    (term.weight * loss).backward()
                    parts.append(loss.detach())
                    tokens += seen
                if parts:
                    row[f"loss_{term.name}"] = value = float(torch.stack(parts).sum())
                    row["loss"] += term.weight * value
            norm = torch.nn.utils.clip_grad_norm_(weights, settings.max_grad_norm, foreach=True)
            if not math.isfinite(row["loss"] + float(norm)):
                raise PetError(
                    f"The loss of {record.name} stopped being a number at step {step + 1}. "
                    "Lower its learning_rate, or set precision to fp32."
                )
            optimizer.step()
            optimizer.zero_grad()
            record.history.append(row | {"learning_rate": rate})
            report()
            advance(1)
        seconds = time.perf_counter() - start
        record.usage = {"seconds": seconds, "tokens_per_second": tokens / seconds}
        record.usage |= network.runtime.memory()
    network.set_dropout(False)
