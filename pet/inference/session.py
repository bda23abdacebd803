"""An ONNX model under onnxruntime, which runs each input alone, and one on each core at a time.

Inputs of one batch would share the range of their int8 activations and the rounding of their
sums. Alone, an input gets the same logits to the last bit, whatever its neighbours are.
"""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pet.arrays import Floats
from pet.inference.graph import overflow_probe
from pet.text.tokens import Tokens

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads it as it is imported.

_INPUTS_A_TASK = 8
_ONLY_FATAL_ERRORS = 4


def _threads() -> int:
    """Return the number of cores to use. OMP_NUM_THREADS limits it, as it does for torch."""
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(limit):
        return int(limit)
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _open(model: bytes, unsigned_weights: bool) -> Any:
    import onnxruntime  # Only now, when its telemetry is off.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every length.
    options.log_severity_level = _ONLY_FATAL_ERRORS  # The others are raised.
    options.add_session_config_entry("session.x64quantprecision", str(int(unsigned_weights)))
    # A model from elsewhere may not read its weights from other files.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


@cache
def _signed_weights_overflow() -> bool:
    """Return whether products with int8 weights saturate, as on x86 processors without VNNI.

    Unsigned weights give the right sums everywhere, but take longer where they are not needed.
    """
    [[mean]] = _open(overflow_probe(), unsigned_weights=False).run(None, {})[0]
    return bool(mean < 0.99)


class Session:
    """A model that takes a tokenizer's outputs, and gives logits."""

    def __init__(self, model: bytes, fixed: Mapping[str, NDArray[Any]] | None = None) -> None:
        """`fixed` holds any inputs that are the same in every call."""
        self._session = _open(model, _signed_weights_overflow())
        self._fixed = dict(fixed or {})
        self.inputs = [each.name for each in self._session.get_inputs()]

    def _run(self, inputs: Sequence[Tokens]) -> list[Floats]:
        found = []
        for tokens in inputs:
            ids = tokens.ids[None].astype(np.int64)
            known = self._fixed | {
                "input_ids": ids,
                "token_type_ids": tokens.types[None].astype(np.int64),
                "attention_mask": np.ones(ids.shape, np.int64),
                "positions": tokens.positions,
            }
            found.append(self._session.run(None, {name: known[name] for name in self.inputs})[0][0])
        return found

    def logits(self, inputs: Sequence[Tokens]) -> list[Floats]:
        """Return each input's logits."""
        tasks = [inputs[x : x + _INPUTS_A_TASK] for x in range(0, len(inputs), _INPUTS_A_TASK)]
        if (threads := min(_threads(), len(tasks))) < 2:
            return self._run(inputs)
        with ThreadPoolExecutor(threads) as pool:
            return [logits for found in pool.map(self._run, tasks) for logits in found]
