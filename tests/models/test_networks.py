"""Each fast path against plain transformers, one unpadded input at a time."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.networks import CPU, FP32, STOCK, assert_same_with_gradients, build, inputs, plain
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoModelForSequenceClassification

from pet.models.architectures import ARCHITECTURES, Architecture, supported_names
from pet.models.batch import Batch
from pet.models.device import Runtime
from pet.models.network import MaskedLm, Network, SequenceClassifier
from pet.models.packed.dense import Int8Dense
from pet.models.pooling import add_pooling_layer, keep_lowest_layers
from pet.models.scorers.base import Head
from pet.models.scorers.cloze import Cloze
from pet.text.tokens import Words
from pet.training.head_initialization import initialize_head

PACKED = ["bert", "roberta", "xlm-roberta", "camembert", "mpnet", "modernbert"]
needs_int8 = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs x86")


@pytest.mark.parametrize("layers", [1, 2, "all"])
@pytest.mark.parametrize("kind", dict.fromkeys([*PACKED, *STOCK]))
def test_masked_lm_outputs_and_gradients(kind, layers):
    reference, batch = build(kind), inputs(typed=kind in ("bert", "albert", "electra"))
    network = MaskedLm(copy.deepcopy(reference), layers, FP32)
    assert (network.packed is not None) == (kind in PACKED)
    expected = torch.cat([plain(reference, tokens)[tokens.read] for tokens in batch])
    assert_same_with_gradients(network, network.word_logits(Batch(batch, CPU)), reference, expected)


@pytest.mark.parametrize("lengths", [(9, 4, 17), (6, 6, 6)])
@pytest.mark.parametrize("kind", ["bert", "roberta", "mpnet", "modernbert", "distilbert"])
def test_classifier_outputs_and_gradients(kind, lengths):
    reference = build(kind, AutoModelForSequenceClassification)
    batch = [replace(t, read=np.array([0])) for t in inputs(lengths, (1, 1, 1), kind == "bert")]
    network = SequenceClassifier(copy.deepcopy(reference), "all", FP32)
    expected = torch.stack([plain(reference, tokens) for tokens in batch])
    assert_same_with_gradients(
        network, Head(network, 2)([(t,) for t in batch]), reference, expected
    )


class Electra(Architecture):
    """An adapter from outside the package. ELECTRA projects its embeddings to the layers' width."""

    def embed(self, base, batch):
        embedded = super().embed(base, batch)
        return getattr(base, "embeddings_project", torch.nn.Identity())(embedded)

    def shared_modules(self, base):
        return [base.embeddings_project] if hasattr(base, "embeddings_project") else []

    def masked_lm_transform(self, model, hidden):
        return model.generator_predictions(hidden)

    def classify(self, model, hidden):
        return model.classifier(hidden)

    def classification_head(self, model):
        return model.classifier.dense, model.classifier.activation, model.classifier.out_proj


@pytest.fixture
def _electra(monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "electra", Electra("ELECTRA"))


@pytest.mark.usefixtures("_electra")
@pytest.mark.parametrize("layers", [1, 2, "all"])
def test_an_adapter_from_outside_gives_the_stock_outputs_and_gradients(layers):
    assert supported_names().endswith("MPNet or ELECTRA")
    reference, batch = build("electra"), inputs()
    network = MaskedLm(copy.deepcopy(reference), layers, FP32)
    assert network.packed.frozen_layers == (0 if layers == "all" else 3 - layers)
    assert any("embeddings_project" in name for name in network.weights) == (layers == "all")
    expected = torch.cat([plain(reference, tokens)[tokens.read] for tokens in batch])
    assert_same_with_gradients(network, network.word_logits(Batch(batch, CPU)), reference, expected)

    reference = build("electra", AutoModelForSequenceClassification)
    network = SequenceClassifier(copy.deepcopy(reference), layers, FP32)
    firsts = Batch([replace(tokens, read=np.array([0])) for tokens in batch], CPU)
    expected = torch.stack([plain(reference, tokens) for tokens in batch])
    assert_same_with_gradients(network, network.label_logits(firsts), reference, expected)


@pytest.mark.usefixtures("_electra")
@pytest.mark.parametrize("kind", ["bert", "roberta", "mpnet", "electra"])
def test_a_shortened_student_starts_near_the_wanted_logits_and_is_a_stock_model(kind):
    model = build(kind, AutoModelForSequenceClassification)
    keep_lowest_layers(model, 1)
    network = SequenceClassifier(add_pooling_layer(model), 1, FP32)
    batch = [replace(t, read=np.array([0])) for t in inputs([6] * 200, [1] * 200, typed=False)]
    states = network.pooled_states(batch)
    wanted = states @ np.random.default_rng(0).normal(size=(32, 2)) + 3
    initialize_head(network, states, wanted)
    stock = AutoModelForSequenceClassification.from_config(model.config).eval()
    stock.load_state_dict(model.state_dict())
    found = stock(torch.tensor(np.array([tokens.ids for tokens in batch]))).logits.detach().numpy()
    assert stock.config.num_hidden_layers == 2
    assert np.abs(found - wanted).mean() < 0.25 * wanted.std(axis=0).mean()
    assert found.mean(axis=0) == pytest.approx(wanted.mean(axis=0), abs=1e-3)


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "modernbert"])
def test_only_the_top_layers_and_the_head_train(kind):
    names = " ".join(MaskedLm(build(kind), 1, FP32).weights)
    assert ".2." in names
    assert not any(part in names for part in (".0.", ".1.", "embeddings"))


@pytest.mark.parametrize("kind", ["bert", "mpnet", "modernbert", "distilbert"])
def test_embeddings_are_the_mean_of_the_stock_outputs(kind):
    model = build(kind).base_model
    batch = [replace(t, read=np.arange(len(t))) for t in inputs(typed=False)]
    expected = [model(torch.tensor(t.ids)[None]).last_hidden_state[0].mean(0) for t in batch]
    found = Network(model, 0, FP32).pooled_states(batch)
    torch.testing.assert_close(torch.tensor(found), torch.stack(expected), atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_the_pooling_layer_puts_the_mean_at_the_first_token(kind):
    model, ids = build(kind, AutoModelForSequenceClassification), torch.arange(5, 20)[None]
    mean = model.base_model(ids).last_hidden_state[0].mean(0)
    first = add_pooling_layer(model).base_model(ids).last_hidden_state[0, 0]
    assert torch.corrcoef(torch.stack([first, mean]))[0, 1] > 0.98


def test_micro_batches_on_several_threads_give_what_one_thread_gives(monkeypatch):
    monkeypatch.setattr(Runtime, "token_budget", 20)
    network, batch = MaskedLm(build("bert"), 1, FP32), inputs([9, 4, 17, 9] * 3, [1] * 12)
    before, found = torch.get_num_threads(), []
    try:
        for threads in (3, 1):
            torch.set_num_threads(threads)
            found.append((network.pooled_states(batch), network.run_frozen(batch)))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert all(map(np.array_equal, *found))


@pytest.mark.parametrize("kind", ["bert", "modernbert"])
def test_kept_frozen_outputs_give_the_same_logits(kind):
    network, batch = MaskedLm(build(kind), 1, FP32), inputs()
    parts = np.split(network.run_frozen(batch, lambda _: None), [9, 13, 30])
    # The ids are wiped, so only the kept outputs can give the right answer.
    kept = [replace(t, ids=t.ids * 0, frozen=part) for t, part in zip(batch, parts, strict=True)]
    expected = network.word_logits(Batch(batch, CPU))
    torch.testing.assert_close(network.word_logits(Batch(kept, CPU)), expected, atol=3e-3, rtol=0)


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
@pytest.mark.parametrize("precision", ["bf16", pytest.param("int8", marks=needs_int8)])
def test_low_precision_stays_close_to_fp32(kind, precision):
    results, batch = [], Batch(inputs(typed=False), CPU)
    for runtime in (FP32, Runtime(CPU, precision)):
        network = MaskedLm(build(kind), 2, runtime)
        logits = network.word_logits(batch, torch.tensor([0, 7, 9]))
        logits.square().sum().backward()
        gradient = torch.cat(
            [w.grad.flatten() for w in network.weights.values() if w.grad is not None]
        )
        assert logits.dtype == gradient.dtype == torch.float32
        results.append((logits, gradient))
    torch.testing.assert_close(results[0][0], results[1][0], atol=0.05, rtol=0)
    assert torch.cosine_similarity(results[0][1], results[1][1], dim=0) > 0.995


def int8_dense(weight, bias):
    linear = torch.nn.Linear(*weight.T.shape)
    linear.load_state_dict({"weight": weight, "bias": bias})
    return Int8Dense([linear])


@needs_int8
def test_int8_products_survive_outliers_and_ignore_the_rest_of_the_batch():
    torch.manual_seed(0)
    weight, bias, x = torch.randn(48, 256), torch.randn(48), torch.randn(20, 256)
    x[:, 7] *= 80
    dense, given = int8_dense(weight, bias), x.clone()
    assert (dense(x) - (x @ weight.T + bias)).std() < 0.015 * 256**0.5
    assert torch.equal(x, given)
    torch.testing.assert_close(dense(x[3:5]), dense(x)[3:5], atol=1e-3, rtol=0)


@needs_int8
@pytest.mark.parametrize("width", [255, 384, 3072])
@pytest.mark.parametrize("signs", [(1, 1), (-1, -1), (1, 0), (0, 1), (0, 1, 1, 0), (1, -1, -1, 1)])
def test_the_largest_int8_levels_overflow_no_sum(width, signs):
    weight = torch.tensor(signs * width)[:width].float().expand(32, -1)
    x = torch.ones(70, width).index_fill(1, torch.tensor([0]), 0)
    found = int8_dense(weight, torch.zeros(32))(x)
    torch.testing.assert_close(found, x @ weight.T, rtol=0.01, atol=0.05)


@needs_int8
@pytest.mark.parametrize("layers", [1, "all"])
def test_fp32_through_onednn_gives_the_stock_outputs_and_gradients(monkeypatch, layers):
    monkeypatch.setattr("pet.models.packed.dense.ONEDNN_FP32", True)
    test_masked_lm_outputs_and_gradients("bert", layers)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_attention_without_padding_gets_each_input_alone(monkeypatch, kind):
    """The GPU's kernel is replaced by what its documentation says that it computes."""

    def attention(query, key, value, bounds, key_bounds, longest, longest_key):
        assert (bounds.dtype, longest) == (torch.int32, bounds.diff().max())
        each = (x.split(bounds.diff().tolist()) for x in (query, key, value))
        alone = ((x.transpose(0, 1) for x in own) for own in zip(*each, strict=True))
        return torch.cat([scaled_dot_product_attention(*own).transpose(0, 1) for own in alone])

    monkeypatch.setattr("torch.nn.attention.varlen.varlen_attn", attention)
    reference, batch = build(kind), inputs(typed=False)
    network = MaskedLm(copy.deepcopy(reference), 2, FP32)
    network.packed._varlen = True
    expected = torch.cat([plain(reference, tokens)[tokens.read] for tokens in batch])
    assert_same_with_gradients(network, network.word_logits(Batch(batch, CPU)), reference, expected)


def test_a_label_is_the_mean_of_its_words_and_token_zero_is_a_word():
    model, batch = build("bert"), inputs(reads=(1, 1, 1, 1))
    group = Words.at_masks(
        np.array([[0], [8], [9]]), np.array([[0.5, 0], [0.5, 0], [0, 1]], np.float32)
    )
    scores = Cloze(MaskedLm(model, 1, FP32), 2, True).score(
        [(replace(t, words=group),) for t in batch]
    )
    for row, tokens in zip(scores, batch, strict=True):
        at = plain(model, tokens)[tokens.read[0]].tolist()
        assert row == pytest.approx([(at[0] + at[8]) / 2, at[9]], abs=1e-4)


def test_words_of_mixed_lengths_score_their_mean_log_probability():
    model = build("bert")
    views = list(zip(inputs((5, 8), (1, 1)), inputs((6, 9), (2, 2)), strict=True))
    groups = [
        Words.at_masks(np.array([[7]]), np.array([[1, 0, 0]], np.float32)),
        Words.at_masks(np.array([[6, 7], [8, 9]]), np.array([[0, 1, 0], [0, 0, 1]], np.float32)),
    ]
    views = [(replace(a, words=groups[0]), replace(b, words=groups[1])) for a, b in views]
    scores = Cloze(MaskedLm(model, 1, FP32), 3).score(views)
    for row, (short, long) in zip(scores, views, strict=True):
        [only] = plain(model, short).log_softmax(-1)[short.read].tolist()
        first, second = plain(model, long).log_softmax(-1)[long.read].tolist()
        expected = [only[7], (first[6] + second[7]) / 2, (first[8] + second[9]) / 2]
        assert row == pytest.approx(expected, abs=1e-4)


@pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's GPU")
@pytest.mark.parametrize("kind", ["roberta", "distilbert"])
def test_mps_agrees_with_the_cpu(kind):
    reference, batch, gpu = build(kind), inputs(typed=False), Runtime.choose("fp32")
    network = MaskedLm(copy.deepcopy(reference), 2, gpu)
    expected = torch.cat([plain(reference, tokens)[tokens.read] for tokens in batch])
    ours = network.word_logits(Batch(batch, gpu.device))
    torch.testing.assert_close(ours.cpu(), expected, atol=1e-3, rtol=0)
    assert gpu.memory()["gpu_allocated_mib"] > 0
