"""The graph that is built from a student's weights, against plain transformers."""

import numpy as np
import onnx
import pytest
from support.networks import build, inputs, plain
from support.toy import tiny_tokenizer
from transformers import AutoModelForSequenceClassification

from pet.inference import session
from pet.inference.graph import serialized_graph, word_embeddings
from pet.models.blueprint import blueprint_of
from pet.models.pooling import keep_lowest_layers
from pet.text.encoding import Encoder


def parts(kind, depth=3):
    model = build(kind, AutoModelForSequenceClassification)
    keep_lowest_layers(model, depth)
    weights = {name: weight.numpy() for name, weight in model.state_dict().items()}
    return model, blueprint_of(model, Encoder(tiny_tokenizer(), 20)), weights


def logits(blueprint, weights, int8, rows):
    fixed = {"words": word_embeddings(blueprint, weights)}
    return np.array(session.Session(serialized_graph(blueprint, weights, int8), fixed).logits(rows))


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "camembert", "mpnet"])
def test_it_gives_the_logits_of_transformers(kind, depth):
    model, blueprint, weights = parts(kind, depth)
    rows = inputs((9, 2, 20), (1, 1, 1), typed=kind == "bert")
    expected = np.array([plain(model, tokens).detach().numpy() for tokens in rows])
    assert logits(blueprint, weights, False, rows) == pytest.approx(expected, abs=1e-5)
    assert logits(blueprint, weights, True, rows) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("int8", [False, True])
def test_the_library_onnx_accepts_the_encoding(int8):
    _, blueprint, weights = parts("mpnet")
    model = onnx.load_from_string(serialized_graph(blueprint, weights, int8))
    kinds = [node.op_type for node in model.graph.node]
    assert kinds.count("DynamicQuantizeMatMul") == (8 if int8 else 0)
    for tensor in model.graph.initializer:
        onnx.checker.check_tensor(tensor)


def test_unsigned_weights_give_the_same_logits(monkeypatch):
    _, blueprint, weights = parts("bert")
    here = logits(blueprint, weights, True, inputs())
    monkeypatch.setattr(session, "_signed_weights_overflow", lambda: True)
    assert logits(blueprint, weights, True, inputs()) == pytest.approx(here, abs=1e-5)


def test_a_model_cannot_read_its_weights_from_another_file(tmp_path, monkeypatch):
    _, blueprint, weights = parts("bert")
    model = onnx.load_from_string(serialized_graph(blueprint, weights, False))
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "model.onnx", save_as_external_data=True, location="other")
    with pytest.raises(Exception, match="other"):
        session.Session((tmp_path / "model.onnx").read_bytes())
