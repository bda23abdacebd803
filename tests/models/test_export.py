"""`pet export`, for each kind of student, and what its int8 model promises."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support.toy import TOPICS, toy_rows, write_rows
from transformers import AutoTokenizer

from pet import Classifier

UNTAUGHT = {"ipet.generations": 0, "train.steps": 1, "distill.steps": 1}
PATTERN = 'patterns: {first: "{mask} : {text}"}\n'
KINDS = {
    "listed": "  label_column: label\ncandidates: options\n" + PATTERN,
    "columns": '  label_column: place\nverbalizer: {one: "{a}", two: "{b}"}\n' + PATTERN,
    "a derived pair with several labels": (
        "  label_column: tags\n  multi_label: true\n  derive: {second: {from: a, clause: true}}\n"
        'patterns: {pair: "{mask} : {text} {sep} {second}"}\n'
    ),
}


@pytest.mark.parametrize("kind", list(KINDS))
def test_each_kind_of_student_is_exported_without_data(pet, fit, kind):
    rows = [
        row
        | {"options": list(TOPICS), "a": "fruit", "b": "tool", "place": ["one", "two"][number % 2]}
        | {"tags": [row["label"], *["tool"] * (number % 4 == 0)]}
        for number, row in enumerate(toy_rows(30))
    ]
    write_rows(Path("rows.jsonl"), rows)
    Path("tasks/toy.yaml").write_text("data:\n  labeled: rows.jsonl\n" + KINDS[kind])
    fit(UNTAUGHT | {"distill.depth": 1})
    printed = pet("export", "out/classifier")
    assert "the same label for 100.0%" in printed.out.splitlines()[1]
    assert not printed.err
    onnx.checker.check_model("onnx/model.int8.onnx")
    assert (
        pet("predict", "onnx", "rows.jsonl").out
        == pet("predict", "out/classifier", "rows.jsonl").out
    )
    exact = Classifier.load("out/classifier", "fp32").predict_proba(rows)
    for name in ("weights.safetensors", "inference.json"):
        Path("onnx", name).unlink()
    assert Classifier.load("onnx").predict_proba(rows) == pytest.approx(exact, abs=1e-4)
    Path("onnx/model.onnx").unlink()
    assert np.abs(Classifier.load("onnx").predict_proba(rows) - exact).mean() < 0.05
    assert "an export already" in pet("export", "onnx", "-o", "again", status=2).err


def test_int8_is_small_and_answers_each_row_by_itself(pet, fit):
    fit(UNTAUGHT)
    Path("texts.csv").write_text("text\ncafé plum\n", encoding="cp1252")
    pet("export", "out/classifier", "--data=texts.csv", "--encoding=cp1252")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    tokenizer = AutoTokenizer.from_pretrained("onnx")

    def load(name):
        options.optimized_model_filepath = "loaded.onnx"
        session = onnxruntime.InferenceSession(f"onnx/{name}", options)
        stored = onnx.load(f"onnx/{name}").graph.initializer
        operations = sorted(node.op_type for node in onnx.load("loaded.onnx").graph.node)
        return session, sum(len(tensor.raw_data) for tensor in stored), operations

    (_, full_size, full_work), (session, size, work) = load("model.onnx"), load("model.int8.onnx")

    def logits(texts):
        return session.run(None, dict(tokenizer(texts, padding=True, return_tensors="np")))[0]

    texts = ["a cat", "the old red plum is here " * 15, "saw", "[ ] : . " * 9]
    alone = np.concatenate([logits([text]) for text in texts])
    assert logits(texts) == pytest.approx(alone, abs=2e-6)
    assert size < full_size / 3
    assert work == full_work  # The weights are restored once, so a call costs what fp32's does.

    config = Path("onnx/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"mine": 1}))
    assert "--force" in pet("export", "out/classifier", status=2).err
    assert "mine" in config.read_text()


def test_telemetry_is_off_before_onnxruntime_is_imported():
    # Importing onnxruntime is made to fail, so that nothing is sent if it comes too early.
    code = "import os, sys; sys.modules['onnxruntime'] = None; import pet.models.export; "
    code += "print(os.environ['ORT_DISABLE_TELEMETRY'])"
    variables = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=variables) == b"1\n"
