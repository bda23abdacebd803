"""The classifier as ONNX, in fp32 and int8, checked against torch under onnxruntime."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from pet.neural.batch import Batch
from pet.neural.checkpoint import quiet
from pet.neural.student import Student
from pet.numeric.tokens import Tokens, Views, flat
from pet.values.errors import PetError
from pet.values.example import Example
from pet.values.logits import ABSENT, Floats, softmax

FP32, INT8 = "model.onnx", "model.int8.onnx"
_FP32_TOLERANCE = 1e-3
_INT8_MEAN_TOLERANCE = 0.1
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Agreement:
    same_label: float
    largest_gap: float
    """Between the two models' probabilities."""
    mean_gap: float


class _Logits(torch.nn.Module):
    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True))).logits


def _feed(student: Student, inputs: Sequence[Tokens]) -> dict[str, torch.Tensor]:
    """The inputs that the saved tokenizer gives."""
    tokenizer = student.encoder.tokenizer
    padded = Batch(inputs, _CPU).padded(tokenizer.pad_token_id)
    return {name: padded[name] for name in tokenizer.model_input_names}


def _run(path: Path, student: Student, examples: Sequence[Views], labels: int) -> Floats:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    logits = np.full((len(examples), labels), ABSENT)
    for row, views in zip(logits, examples, strict=True):
        # Either one input gives every label's logit, or each candidate's input gives its own.
        feed = {name: value.numpy() for name, value in _feed(student, views).items()}
        found = session.run(None, feed)[0].ravel()
        row[: len(found)] = found
    return softmax(logits)


def export(
    student: Student, folder: Path, rows: Sequence[Example], labels: int
) -> dict[str, Agreement]:
    """Write both models, the tokenizer and the config into `folder`, which must exist."""
    expected, examples = softmax(student.score(rows, labels)[0]), student.encode(rows)
    texts = [dict.fromkeys(student.fields, "a " * length) for length in (2, 3, 5)]
    traced = flat(student.encode([Example("", each, candidates=["a"]) for each in texts]))
    feed, free = _feed(student, traced), {0: "batch", 1: "tokens"}
    logging.disable(logging.WARNING)  # The exporters warn of much that the check below settles.
    try:
        with warnings.catch_warnings(action="ignore"), quiet():
            program = torch.onnx.export(
                _Logits(student.model.cpu(), list(feed)).eval(),
                tuple(feed.values()),
                input_names=list(feed),
                output_names=["logits"],
                dynamic_shapes=((free,) * len(feed),),
                verbose=False,
            )
            assert program
            graph = program.model_proto
            for node in graph.graph.node:
                del node.metadata_props[:]  # Stack traces, with this machine's paths.
            del graph.graph.value_info[:]  # The quantizer infers shapes anew.
            onnx.save(graph, folder / FP32)
            # Seven bits: on processors without VNNI, full-range products overflow.
            quantize_dynamic(
                folder / FP32, folder / INT8, per_channel=True, reduce_range=True,
                weight_type=QuantType.QInt8,
            )  # fmt: skip
            student.model.config.save_pretrained(folder)
            student.encoder.tokenizer.save_pretrained(folder)
    finally:
        logging.disable(logging.NOTSET)
    found = {}
    for name in (FP32, INT8):
        shares = _run(folder / name, student, examples, labels)
        gaps = np.abs(shares - expected).max(axis=1)
        same = np.mean(shares.argmax(axis=1) == expected.argmax(axis=1))
        found[name] = Agreement(float(same), float(gaps.max()), float(gaps.mean()))
    if not (
        found[FP32].largest_gap < _FP32_TOLERANCE and found[INT8].mean_gap < _INT8_MEAN_TOLERANCE
    ):
        raise PetError(
            "The ONNX models do not match the classifier, so nothing was written: probabilities "
            f"differ by up to {found[FP32].largest_gap:.2g} in fp32, and by "
            f"{found[INT8].mean_gap:.2g} on average in int8. Try another distill.model."
        )
    return found
