"""The training loop, against plain torch."""

import copy
import math
from dataclasses import replace
from itertools import repeat

import numpy as np
import pytest
import torch
from support.networks import FP32, build, inputs, plain
from support.toy import (
    tiny_tokenizer,
)

from pet import PetError
from pet.config.params import Params
from pet.models.device import Runtime
from pet.models.network import MaskedLm
from pet.models.scorers.base import cross_entropy
from pet.models.scorers.cloze import Cloze
from pet.runtime.observer import Observer, Training
from pet.text.masking import Masker
from pet.text.tokens import Words
from pet.training.loop import learning_rate, train
from pet.training.objectives import Step, Term, label_loss, mlm_loss

WORDS = Words.at_masks(np.array([[5], [6]]), np.eye(2, dtype=np.float32))

BATCH, TRUTH = inputs((19, 24, 37, 29), (1, 1, 1, 1)), torch.tensor([0, 1, 1, 0])


def settings(**changes):
    return Params.from_preset("quick", {f"train.{k}": v for k, v in changes.items()}).train


def test_the_learning_rate_rises_then_falls():
    rates = [learning_rate(settings(learning_rate=6.0, warmup=0.4), step, 5) for step in range(5)]
    assert rates == pytest.approx([2, 4, 6, 4, 2])


def test_a_length_is_steps_or_epochs_whichever_is_longer():
    assert settings(steps=10, epochs=1).length(610) == 39
    assert settings(steps=10, epochs=1).length(20) == 10


@pytest.mark.parametrize(("budget", "memory"), [(1024, 1024), (45, 45), (1024, 43), (70, 60)])
@pytest.mark.parametrize("streams", [1, 2])
def test_the_loop_equals_plain_training_however_batches_are_cut(
    monkeypatch, budget, memory, streams
):
    """Also when memory runs out at more than `memory` tokens, before or partway through a step."""
    monkeypatch.setattr(Runtime, "token_budget", budget)
    monkeypatch.setattr("pet.training.loop._Optimizer._streams", lambda self, tokens: streams)

    def hidden(self, batch, real=MaskedLm.hidden):
        if len(batch.ids) > memory:
            raise torch.OutOfMemoryError
        return real(self, batch)

    monkeypatch.setattr(MaskedLm, "hidden", hidden)
    reference, alpha, steps = build("bert"), 0.7, 3
    network = MaskedLm(copy.deepcopy(reference), "all", FP32)
    masker, seen = Masker(tiny_tokenizer(), "token"), []

    def recording_masker(tokens, rng):
        seen.append(masker(tokens, rng))
        return seen[-1]

    recording_masker.needs_starts = False

    rng, examples = np.random.default_rng(0), [(replace(tokens, words=WORDS),) for tokens in BATCH]
    terms = [
        Term(
            "ce", alpha, label_loss(Cloze(network, 2, True), examples, TRUTH, cross_entropy, 4, rng)
        ),
        Term(
            "mlm",
            1 - alpha,
            mlm_loss(network, BATCH, lambda rows, _: rows, recording_masker, 3, rng),
        ),
    ]
    record, chosen = (
        Training("m", "", {}),
        settings(learning_rate=1e-3, warmup=0.0, weight_decay=0.5),
    )
    train(network, terms, chosen, steps, 0, record, Observer())

    named = dict(reference.named_parameters())
    spared = [name for name in named if "bias" in name or "LayerNorm" in name]
    groups = [
        {"params": [named[name] for name in named if name not in spared], "weight_decay": 0.5},
        {"params": [named[name] for name in spared], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=1e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for step, row in enumerate(record.history):
        labels = torch.stack([plain(reference, t)[t.read[0], [5, 6]] for t in BATCH])
        ce = torch.nn.functional.cross_entropy(labels, TRUTH)
        masked = seen[3 * step : 3 * step + 3]
        mlm = torch.nn.functional.cross_entropy(
            torch.cat([plain(reference, t)[t.read] for t, _ in masked]),
            torch.tensor(np.concatenate([truth for _, truth in masked])),
        )
        loss = alpha * ce + (1 - alpha) * mlm
        expected = {"loss": loss.item(), "loss_ce": ce.item(), "loss_mlm": mlm.item()}
        assert row == pytest.approx(
            expected | {"learning_rate": schedule.get_last_lr()[0]}, rel=1e-4
        )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    assert len(record.history) == steps
    assert record.usage["peak_ram_mib"] > 0


def test_two_streams_give_the_same_bytes_each_time_and_dropout_takes_one(monkeypatch):
    monkeypatch.setattr("pet.training.loop._DIVIDED_WORK", 1)
    examples, shares = [(replace(tokens, words=WORDS),) for tokens in BATCH], set()

    def trained(**changes):
        network = MaskedLm(build("bert"), "all", FP32)
        rng = np.random.default_rng(0)
        steps = label_loss(Cloze(network, 2, True), examples, TRUTH, cross_entropy, 4, rng)
        noted = (
            Step(x.tokens, lambda own, x=x: shares.add(own.step) or x.losses(own)) for x in steps
        )
        term, record = Term("ce", 1, noted), Training("m", "", {})
        train(network, [term], settings(**changes), 5, 0, record, Observer())
        return torch.cat([weight.detach().flatten() for weight in network.weights.values()])

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert torch.equal(trained(), trained())
        assert (shares.pop(), torch.get_num_threads()) == (2, 2)
        trained(dropout=True)
        assert shares == {1}
    finally:
        torch.set_num_threads(threads)


def test_a_loss_that_is_not_a_number_stops_training():
    network = MaskedLm(build("bert"), 1, FP32)
    weight = next(iter(network.weights.values()))
    term = Term("bad", 1, repeat(Step(1, lambda share: iter([(weight.sum() * math.nan, 1)]))))
    with pytest.raises(PetError, match="stopped being a number at step 1"):
        train(network, [term], settings(), 2, 0, Training("m", "", {}), Observer())
