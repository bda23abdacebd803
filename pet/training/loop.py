"""The one training loop."""

import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from pet.errors import PetError
from pet.models.device import AsyncCopy, map_on_cores, seeded
from pet.models.network import Network, enough_memory
from pet.runtime.hashing import derive_seed
from pet.runtime.observer import Observer, Training
from pet.training.objectives import Step, Term

if TYPE_CHECKING:  # benchmarks/gpu.py runs without pydantic.
    from pet.config.params import Optimization
    from pet.training.resumption import CachedResumption

_DIVIDED_WORK = 2e8
"""From this many tokens times `PackedEncoder.trained_size`, a CPU is faster on a batch's halves
side by side than with all cores on the whole."""


def learning_rate(settings: "Optimization", step: int, steps: int) -> float:
    """Return the rate at `step`, counted from 0: linear warm-up, then linear decay towards 0."""
    warmup = int(settings.warmup * steps)
    factor = (step + 1) / (warmup + 1) if step < warmup else (steps - step) / (steps - warmup)
    return settings.learning_rate * factor


def _sum(total: Tensor | None, gradient: Tensor) -> Tensor:
    """Add in place. A first gradient is copied, as it may be a view of another weight's."""
    if total is None:
        return gradient.clone(memory_format=torch.contiguous_format)
    return total.add_(gradient)


class _Optimizer:
    """AdamW on the weighted sum of `terms`. Except in fp16, it never waits for the device."""

    def __init__(self, network: Network, terms: Sequence[Term], settings: "Optimization") -> None:
        self._network, self._terms, self._settings = network, terms, settings
        self._weights = weights = [*network.weights.values(), *(w for t in terms for w in t.own)]
        groups = [
            {"params": [w for w in weights if w.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
        ]
        self._adam = torch.optim.AdamW(groups, fused=True)
        # Small gradients would vanish in fp16, so the loss is scaled up.
        self._scaler = torch.amp.GradScaler(enabled=network.runtime.precision == "fp16")
        self.tokens = 0

    def step(self, rate: float, seed: int) -> dict[str, Tensor]:
        """Train on the next batch. Return its losses, and the gradient's `norm` before clipping."""
        batches = [next(term.steps) for term in self._terms]
        for group in self._adam.param_groups:
            group["lr"] = rate
        backward = partial(self._gradients, batches, seed)
        while found := self._network.retry_on_out_of_memory(backward):
            self._scaler.unscale_(self._adam)
            norm = torch.nn.utils.clip_grad_norm_(self._weights, self._settings.max_grad_norm)
            with enough_memory():
                self._scaler.step(self._adam)
            self._scaler.update()
            self._adam.zero_grad()
            # After an overflow the scaler has skipped the update and halved its scale. The batch
            # is then repeated, which costs one wait for the device in each fp16 step.
            if not self._scaler.is_enabled() or norm.isfinite() or self._scaler.get_scale() < 1:
                return found | {"norm": norm}
        return {"norm": torch.zeros(())}  # The texts had no token to mask.

    def _streams(self, tokens: int) -> int:
        """Return at most two, since each holds its own gradients. Dropout has one generator."""
        packed = self._network.shares_cores and not self._settings.dropout and self._network.packed
        large = packed and tokens * packed.trained_size >= _DIVIDED_WORK
        return min(2, torch.get_num_threads()) if large else 1

    def _gradients(self, batches: list[Step], seed: int) -> dict[str, Tensor]:
        """Add up the batches' gradients and losses, always in the same order."""
        self._adam.zero_grad()  # Memory may have run out halfway through this step.
        device = self._network.runtime.device
        streams = self._streams(sum(batch.tokens for batch in batches))
        with seeded(seed, device) if self._settings.dropout else nullcontext():
            shares = list(map_on_cores(partial(self._share, batches, streams), range(streams)))
        found: dict[str, Tensor] = {}
        for losses, gradients in shares:
            for weight, gradient in gradients.items():
                weight.grad = _sum(weight.grad, gradient)
            for name, loss, tokens in losses:
                found[name] = found.get(name, 0) + loss
                self.tokens += tokens
        return found

    def _share(
        self, batches: list[Step], streams: int, stream: int
    ) -> tuple[list[tuple[str, Tensor, int]], dict[Tensor, Tensor]]:
        """Return one stream's losses and gradients. The first leaves the latter on the weights."""
        losses, gradients = [], dict[Tensor, Tensor]()
        for term, batch in zip(self._terms, batches, strict=True):
            for loss, tokens in batch.losses(slice(stream, None, streams)):
                losses.append((term.name, loss.detach(), tokens))
                scaled = self._scaler.scale(term.weight * loss)
                if not stream:
                    scaled.backward()
                    continue
                found = torch.autograd.grad(scaled, self._weights, allow_unused=True)
                for weight, gradient in zip(self._weights, found, strict=True):
                    if gradient is not None:
                        gradients[weight] = _sum(gradients.get(weight), gradient)
        return losses, gradients

    def state(self) -> dict[str, Any]:
        weights = [weight.detach() for weight in self._weights]
        parts = {"adam": self._adam.state_dict(), "scaler": self._scaler.state_dict()}
        return parts | {"weights": weights}

    @torch.no_grad()
    def resume(self, state: dict[str, Any], done: int) -> None:
        for weight, stored in zip(self._weights, state["weights"], strict=True):
            weight.copy_(stored)
        self._adam.load_state_dict(state["adam"])
        self._scaler.load_state_dict(state["scaler"])
        for term in self._terms:
            for _ in range(done):
                next(term.steps)


def train(
    network: Network,
    terms: Sequence[Term],
    settings: "Optimization",
    steps: int,
    seed: int,
    record: Training,
    observer: Observer,
    resumption: "CachedResumption | None" = None,
) -> None:
    """Minimise the weighted sum of `terms` with AdamW, for `steps` steps.

    Each step's losses are added to `record.history`, and the time and memory taken to
    `record.usage`. `seed` decides the dropout. With `resumption`, checkpoints are stored on the
    way, and a training that was killed goes on from its last one.
    """
    optimizer = _Optimizer(network, terms, settings)
    if state := resumption and resumption.load():
        record.history = state["history"]
        optimizer.resume(state, len(record.history))
        observer.note(f"Resumed {record.name} after step {len(record.history)}.")
    del state
    network.runtime.reset_memory()
    network.set_dropout(settings.dropout)
    awaited: deque[tuple[list[str], AsyncCopy]] = deque()
    remaining = range(len(record.history), steps)
    loss_weights = {term.name: term.weight for term in terms}

    def log_finished_steps(wait: bool) -> None:
        """Add the steps that the device has finished to the history; with `wait`, all steps."""
        while awaited and (wait or awaited[0][1].ready()):
            names, copied = awaited.popleft()
            losses = dict(zip(names, copied.values(), strict=True))
            norm = losses.pop("norm")
            step = len(record.history)
            total = sum(loss_weights[name] * loss for name, loss in losses.items())
            if not math.isfinite(total + norm):
                raise PetError(
                    f"The loss of {record.name} stopped being a number at step {step + 1}. "
                    "Lower its learning_rate, or set precision to fp32."
                )
            row = {"loss": total} | {f"loss_{name}": loss for name, loss in losses.items()}
            record.history.append(row | {"learning_rate": learning_rate(settings, step, steps)})
            report()
            advance(1)

    title = f"Training {record.name}"
    with observer.training(record) as report, observer.progress(title, len(remaining)) as advance:
        start = time.perf_counter()
        for step in remaining:
            found = optimizer.step(learning_rate(settings, step, steps), derive_seed(seed, step))
            awaited.append((list(found), AsyncCopy(torch.stack([*found.values()]))))
            log_finished_steps(wait=False)
            if resumption and resumption.due():
                log_finished_steps(wait=True)
                resumption.save(optimizer.state() | {"history": record.history})
        log_finished_steps(wait=True)
        seconds = time.perf_counter() - start
        record.usage = {"seconds": seconds, "tokens_per_second": optimizer.tokens / seconds}
        record.usage |= network.runtime.memory()
    network.set_dropout(False)
