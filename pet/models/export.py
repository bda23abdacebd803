"""The classifier as ONNX, in fp32 and int8, checked against torch under onnxruntime."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from pet.data.label_space import LabelSpace
from pet.errors import PetError
from pet.example import Example
from pet.inference.folder import FP32, INT8
from pet.inference.student import OnnxStudent
from pet.models.batch import Batch
from pet.models.checkpoint import quiet
from pet.models.device import CPU
from pet.models.student import Student
from pet.text.tokens import Tokens, flat

_FP32_TOLERANCE = 1e-3
_INT8_MEAN_TOLERANCE = 0.1


@dataclass(frozen=True)
class Agreement:
    """How often an ONNX model gives torch's answer, and how far their probabilities differ."""

    same_label: float
    largest_gap: float
    mean_gap: float


class _Logits(torch.nn.Module):
    """A classifier that returns its logits alone, and takes its inputs by position."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True))).logits


def _feed(student: Student, inputs: Sequence[Tokens]) -> dict[str, torch.Tensor]:
    """Return the inputs that the saved tokenizer gives."""
    tokenizer = student.encoder.tokenizer
    padded = Batch(inputs, CPU).padded(tokenizer.pad_token_id)
    return {name: padded[name] for name in tokenizer.model_input_names}


def _trace(student: Student) -> onnx.ModelProto:
    texts = [dict.fromkeys(student.fields, "a " * length) for length in (2, 3, 5)]
    traced = flat(student.encode([Example("", each, candidates=["a"]) for each in texts]))
    feed = _feed(student, traced)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Logits(student.model.cpu(), list(feed)).eval(),
            tuple(feed.values()),
            input_names=list(feed),
            output_names=["logits"],
            dynamic_shapes=(({0: "batch", 1: "tokens"},) * len(feed),),
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    return model


def quantize_weights(graph: onnx.GraphProto) -> None:
    """Store each weight matrix in int8, with a scale for each output channel or embedding.

    Activations stay in fp32. onnxruntime's dynamic quantization takes their range over the whole
    batch, so a row's answer would depend on its neighbours. Even with a range for each token,
    rounding would magnify any last digit that changes with the amount of padding.

    The weights are restored by Cast and Mul, which a runtime computes once as it loads the model.
    onnxruntime would run a DequantizeLinear again in every call.
    """
    multiplied = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
    for tensor in list(graph.initializer):
        if tensor.data_type != onnx.TensorProto.FLOAT or len(tensor.dims) != 2:
            continue
        name = tensor.name
        weight = numpy_helper.to_array(tensor)
        largest = np.abs(weight).max(axis=0 if name in multiplied else 1, keepdims=True)
        scale = np.maximum(largest, 1e-12) / 127
        levels = np.rint(weight / scale).astype(np.int8)
        tensor.CopyFrom(numpy_helper.from_array(levels, f"{name}.int8"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        cast = helper.make_node("Cast", [tensor.name], [f"{name}.cast"], to=onnx.TensorProto.FLOAT)
        graph.node.insert(0, cast)
        graph.node.insert(1, helper.make_node("Mul", [f"{name}.cast", f"{name}.scale"], [name]))


def export(
    student: Student,
    folder: Path,
    rows: Sequence[Example],
    space: LabelSpace,
    threshold: float,
) -> dict[str, Agreement]:
    """Write both models, the tokenizer and the config, and compare each model with torch's."""
    width = space.width(rows)
    expected = space.probabilities(student.score(rows, width)[0])
    with quiet():
        model = _trace(student)
        student.model.config.save_pretrained(folder)
        student.encoder.tokenizer.save_pretrained(folder)
    onnx.save(model, folder / FP32)
    quantize_weights(model.graph)
    onnx.save(model, folder / INT8)

    found = {}
    for name in (FP32, INT8):
        exported = OnnxStudent(folder, student.segments, student.max_length, folder / name)
        actual = space.probabilities(exported.score(rows, width)[0])
        gaps = np.abs(actual - expected).max(axis=1)
        same = (space.decide(actual, threshold) == space.decide(expected, threshold)).all(axis=1)
        found[name] = Agreement(float(same.mean()), float(gaps.max()), float(gaps.mean()))
    fp32_gap, int8_gap = found[FP32].largest_gap, found[INT8].mean_gap
    if not (fp32_gap < _FP32_TOLERANCE and int8_gap < _INT8_MEAN_TOLERANCE):
        raise PetError(
            "The ONNX models do not match the classifier, so nothing was written: probabilities "
            f"differ by up to {fp32_gap:.2g} in fp32, and by {int8_gap:.2g} on average in int8. "
            "Try another distill.model."
        )
    return found
