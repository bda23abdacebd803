"""Tiny networks and their inputs, for comparing our paths with plain transformers."""

import numpy as np
import torch
from transformers import AutoModelForMaskedLM

from pet.models.device import Runtime
from pet.text.tokens import Tokens
from support.toy import tiny_config

CPU = torch.device("cpu")

FP32 = Runtime(CPU, "fp32")

STOCK = {  # What each family's tiny config needs besides the usual sizes.
    "albert": {"embedding_size": 16},
    "distilbert": {"hidden_dim": 64},
    "deberta-v2": {},
    "electra": {"embedding_size": 16},
    "modernbert": {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    | {"local_attention": 8, "classifier_pooling": "mean", "initializer_range": 0.2},
}


def build(kind, auto=AutoModelForMaskedLM):
    torch.manual_seed(0)
    model = auto.from_config(tiny_config(kind, **STOCK.get(kind, {}))).eval()
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim == 1:  # Biases start at zero, which would hide a dropped one.
                weight.add_(0.1 * torch.randn_like(weight))
    return model


def inputs(lengths=(9, 4, 17, 9), reads=(1, 2, 3, 1), typed=True):
    rng = np.random.default_rng(0)
    return [
        Tokens(
            rng.integers(5, 30, length),
            (np.arange(length) > 2) * int(typed),
            np.sort(rng.choice(length, count, replace=False)),
        )
        for length, count in zip(lengths, reads, strict=True)
    ]


def plain(model, tokens):
    types = {"token_type_ids": torch.tensor(tokens.types)[None]} if tokens.types.any() else {}
    return model(input_ids=torch.tensor(tokens.ids)[None], **types).logits[0]


def assert_same_with_gradients(network, ours, reference, expected):
    torch.testing.assert_close(ours, expected, atol=2e-5, rtol=1e-4)
    direction = torch.randn_like(ours)
    (ours * direction).sum().backward()
    (expected * direction).sum().backward()
    stock = dict(reference.named_parameters())
    for name, weight in network.weights.items():
        gradients = [
            torch.zeros_like(w) if w.grad is None else w.grad for w in (weight, stock[name])
        ]
        torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-3, msg=name)
