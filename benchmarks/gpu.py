"""The GPU's tests, and then its speed against the original recipe on the same card.

    python -m benchmarks.gpu

It needs only torch and transformers, and downloads nothing: the model has RoBERTa-base's shape
and random weights, and its tokenizer is trained on the demo's texts.
"""

import sys
import unittest
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import RobertaConfig, RobertaForMaskedLM

from pet.config.patterns import Pattern
from pet.example import Example
from pet.models.device import Runtime

from .cloze import Workload, compare
from .synthetic import ONE_TOKEN, demo_tokenizer, demo_words

_ROOT = Path(__file__).parents[1]
_TEXTS, _TOKENS = 20_000, 56  # AG News has that many a text, with its pattern.


def _model() -> Any:
    torch.manual_seed(0)
    config = RobertaConfig(vocab_size=50265, max_position_embeddings=514, type_vocab_size=1)
    return RobertaForMaskedLM(config)


def workload() -> Workload:
    """Return texts of about AG News's lengths, cut from the demo's, and a random RoBERTa-base."""
    tokenizer = demo_tokenizer()
    words = demo_words()
    rng = np.random.default_rng(0)
    tokens_a_word = len(tokenizer.tokenize(" ".join(words))) / len(words)
    counts = ((_TOKENS - 4) / tokens_a_word * rng.gamma(10, 0.1, _TEXTS)).round().astype(int)
    rows = [
        Example("", {"text": " ".join(words[start : start + count])}, ONE_TOKEN[start % 4])
        for start, count in zip(rng.integers(len(words) - 200, size=_TEXTS), counts, strict=True)
    ]
    pattern = Pattern("news", "{mask}: {text}", {word: [word] for word in ONE_TOKEN})
    return Workload(_model, tokenizer, pattern, rows)


def main() -> None:
    """Run the tests and print the tables. The exit status is 1 if a test failed."""
    if not torch.cuda.is_available():
        print("Skipped: torch finds no CUDA GPU here.")
        return
    tests = unittest.defaultTestLoader.discover(str(_ROOT / "tests/models"), "test_gpu.py")
    passed = unittest.TextTestRunner().run(tests).wasSuccessful()
    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}")
    compare(workload(), list(dict.fromkeys(("fp32", Runtime.choose().precision))), 12)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
