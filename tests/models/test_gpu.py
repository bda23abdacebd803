"""What only a GPU can show. For unittest, so that it needs only torch and transformers."""

import copy
import os
import subprocess
import sys
import tempfile
import unittest
import warnings
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
import transformers
from torch.nn.attention import varlen

from pet.errors import PetError
from pet.models.batch import Batch
from pet.models.device import Runtime
from pet.models.instruction import InstructionModel
from pet.models.network import MaskedLm, Network
from pet.models.scorers.cloze import Cloze
from pet.runtime.observer import Observer, Training
from pet.text.masking import Masker
from pet.text.tokens import Tokens, Words, attach, flat, regroup
from pet.training.loop import train
from pet.training.objectives import Term, label_loss, mlm_loss

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
WORDS = Words.at_masks(np.array([[5], [6]]), np.eye(2, dtype=np.float32))
SETTINGS = SimpleNamespace(
    learning_rate=3e-4, warmup=0, weight_decay=0.01, max_grad_norm=1.0, dropout=False
)


class Vocabulary(list):
    mask_token_id, all_special_ids = 4, range(5)


def model(kind="roberta"):
    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "num_hidden_layers": 4, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 512, "vocab_size": 100, "initializer_range": 0.06}
    config = transformers.AutoConfig.for_model(kind, **sizes)
    return transformers.AutoModelForMaskedLM.from_config(config).eval()


def examples(count=32, longest=60):
    rng = np.random.default_rng(0)
    return [
        (Tokens(rng.integers(5, 100, length), np.zeros(length, int), np.array([2]), words=WORDS),)
        for length in rng.integers(longest // 4, longest, count)
    ]


def learn(network, rows, steps=4):
    """The history of a training on both losses."""
    cloze, rng = Cloze(network, 2, True), np.random.default_rng(0)
    truth, masker = torch.arange(len(rows)) % 2, Masker(Vocabulary(range(100)), "token")
    terms = [
        Term("ce", 0.9, label_loss(cloze, rows, truth, cloze.loss, len(rows), rng)),
        Term("mlm", 0.1, mlm_loss(network, rows, lambda chosen, _: flat(chosen), masker, 4, rng)),
    ]
    train(network, terms, SETTINGS, steps, 0, record := Training("m", "", {}), Observer())
    return record


def losses(record):
    return torch.tensor([row["loss"] for row in record.history])


@contextmanager
def counted_waits():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield (waits := [])
        finally:
            torch.cuda.set_sync_debug_mode("default")
    waits += [f"{x.filename}:{x.lineno}" for x in caught if "called a synchron" in str(x.message)]


@contextmanager
def spare_memory(mib):
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + mib * 2**20) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@unittest.skipUnless(torch.cuda.is_available(), "needs a CUDA GPU")
class OnAGpu(unittest.TestCase):
    def precisions(self):
        return ["fp32", "fp16", *["bf16"] * torch.cuda.is_bf16_supported(including_emulation=False)]

    def test_outputs_and_gradients_are_those_of_plain_transformers_on_the_cpu(self):
        inputs = flat(examples(8))
        for kind in ("roberta", "bert", "mpnet", "electra"):
            stock = model(kind)
            fresh = copy.deepcopy(stock)
            expected = torch.cat(
                [stock(torch.tensor(x.ids)[None]).logits[0, x.read] for x in inputs]
            )
            expected.square().sum().backward()
            for precision in self.precisions():
                with self.subTest(kind=kind, precision=precision):
                    network = MaskedLm(copy.deepcopy(fresh), 3, Runtime(CUDA, precision))
                    found = network.word_logits(Batch(inputs, CUDA))
                    found.square().sum().backward()
                    named = dict(stock.named_parameters())
                    pairs = [(w.grad, named[name].grad) for name, w in network.weights.items()]
                    pairs = [(a.cpu().flatten(), b.flatten()) for a, b in pairs if a is not None]
                    limit = {"fp32": 1e-4, "fp16": 5e-3, "bf16": 4e-2}[precision]
                    for ours, theirs in [
                        (found.cpu(), expected),
                        map(torch.cat, zip(*pairs, strict=True)),
                    ]:
                        assert (ours - theirs).norm() / theirs.norm() < limit

    def test_a_packed_t5_reads_as_it_does_on_the_cpu(self):
        sizes = {"d_model": 64, "d_kv": 16, "d_ff": 128, "num_layers": 2, "num_heads": 4}
        config = transformers.T5Config(vocab_size=100, feed_forward_proj="gated-gelu", **sizes)
        config.decoder_start_token_id = 0
        torch.manual_seed(0)
        stock = transformers.T5ForConditionalGeneration(config)
        prompt = SimpleNamespace(answers=3, forks={(): {5: [0, 1], 6: [2]}, (5,): {7: [0], 8: [1]}})

        def read(runtime):
            network = InstructionModel(copy.deepcopy(stock), runtime)
            return network.read(prompt, [x.ids for x in flat(examples())], lambda tokens: None)

        expected = read(Runtime(CPU, "fp32"))
        for precision in self.precisions():
            with self.subTest(precision=precision):
                error = np.linalg.norm(read(Runtime(CUDA, precision)) - expected)
                assert error / np.linalg.norm(expected) < (0.05 if precision == "bf16" else 1e-4)

    def test_attention_takes_no_padding_in_half_precision(self):
        if torch.cuda.get_device_capability() < (8, 0):
            self.skipTest("FlashAttention needs Ampere or later")
        with patch.object(varlen, "varlen_attn", wraps=varlen.varlen_attn) as attention:
            Cloze(MaskedLm(model(), 2, Runtime.choose()), 2, True).score(examples())
        assert attention.call_count == 3

    def test_training_follows_the_cpu_and_records_its_memory(self):
        expected = losses(learn(MaskedLm(model(), "all", Runtime(CPU, "fp32")), examples(), 12))
        for precision in self.precisions():
            with self.subTest(precision=precision):
                record = learn(MaskedLm(model(), "all", Runtime(CUDA, precision)), examples(), 12)
                limit = 1e-3 if precision == "fp32" else 0.05
                torch.testing.assert_close(losses(record), expected, atol=limit, rtol=0)
                assert 0 < record.usage["gpu_allocated_mib"] <= record.usage["gpu_reserved_mib"]

    def test_the_host_waits_once_to_score_and_never_to_train(self):
        """In fp16, each step waits to see whether it overflowed."""
        for precision in set(self.precisions()) - {"fp16"}:
            for layers in (1, "all"):
                with self.subTest(precision=precision, layers=layers):
                    network, rows = MaskedLm(model(), layers, Runtime(CUDA, precision)), examples()
                    kept = attach(flat(rows), network.run_frozen(flat(rows)).__getitem__)
                    rows = regroup(kept, rows) if layers == 1 else rows
                    with patch.object(Runtime, "token_budget", 200):
                        with counted_waits() as scoring:
                            Cloze(network, 2, True).score(rows)
                        with counted_waits() as training:
                            learn(network, rows)
                    assert (len(scoring), training) == (1, []), (scoring, training)

    def test_running_out_of_memory_gives_the_same_result_from_smaller_batches(self):
        rows, runtime = examples(64, 400), Runtime(CUDA, "fp32")
        roomy, tight = (MaskedLm(model(), "all", runtime) for _ in range(2))
        expected, scores = losses(learn(roomy, rows)), Cloze(roomy, 2, True).score(rows)
        before = len(list(tight.groups([100] * 1000)))
        with spare_memory(120):
            torch.testing.assert_close(losses(learn(tight, rows)), expected, atol=1e-4, rtol=0)
        assert len(list(tight.groups([100] * 1000))) > before
        with spare_memory(50):
            np.testing.assert_allclose(Cloze(roomy, 2, True).score(rows), scores, atol=1e-4)
        with self.assertRaisesRegex(PetError, "runs out of memory even with one text"):  # noqa: PT027
            Network(model(), 1, runtime).retry_on_out_of_memory(
                lambda: torch.empty(2**42, device=CUDA)
            )

    def test_a_stage_forked_from_the_warm_process_can_use_the_gpu(self):
        stage = (
            "import sys; from stages.warm import run; run(lambda: print('torch' in sys.modules,"
            "__import__('torch').ones(2).cuda().sum().item()))"
        )
        with tempfile.TemporaryFile("w+") as printed:
            options = {"cwd": Path(__file__).parents[2], "env": os.environ | {"DVC_STAGE": "train"}}
            subprocess.run(
                [sys.executable, "-c", stage, "train"], stdout=printed, check=True, **options
            )
            printed.seek(0)
            assert printed.read() == f"{sys.platform == 'linux'} 2.0\n"
