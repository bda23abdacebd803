"""The few messages of the ONNX format that graph.py needs, in the wire format of protobuf.

The package `onnx` could write them, but importing it takes half a second, which is longer than
all the rest of opening a classifier. The fields' numbers are those of onnx.proto.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_TYPES = {"float32": 1, "int8": 3, "int64": 7, "float16": 10}
_FLOAT_ATTRIBUTE, _INT_ATTRIBUTE = 1, 2
_IR_VERSION = 8


def _varint(number: int) -> bytes:
    rest, low = divmod(number % 2**64, 128)
    return bytes([low | 128]) + _varint(rest) if rest else bytes([low])


def _message(fields: Mapping[int, Any]) -> bytes:
    """Encode the value of each field by its number. A list is a repeated field."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value)]
            elif isinstance(value, float):
                parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
            else:
                content = value.encode() if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def element_type(dtype: DTypeLike) -> int:
    """Return the number by which ONNX knows a NumPy type."""
    return _TYPES[np.dtype(dtype).name]


def tensor(name: str, values: NDArray[Any]) -> bytes:
    """Return a `TensorProto`."""
    return _message(
        {1: [*values.shape], 2: element_type(values.dtype), 8: name, 9: values.tobytes()}
    )


def value_info(name: str, dtype: DTypeLike) -> bytes:
    """Return a `ValueInfoProto`, which declares an input or output of any shape."""
    return _message({1: name, 2: _message({1: _message({1: element_type(dtype)})})})


def node(
    kind: str, inputs: Iterable[str], outputs: Iterable[str], attributes: Mapping[str, float]
) -> bytes:
    """Return a `NodeProto`. `kind` is an operator's name, after its domain if it has one."""
    domain, _, operator = kind.rpartition(".")
    encoded = [
        _message({1: name, 3: value, 20: _INT_ATTRIBUTE})
        if isinstance(value, int)
        else _message({1: name, 2: value, 20: _FLOAT_ATTRIBUTE})
        for name, value in attributes.items()
    ]
    return _message({1: [*inputs], 2: [*outputs], 4: operator, 5: encoded, 7: domain})


def model(
    nodes: Sequence[bytes],
    constants: Sequence[bytes],
    inputs: Sequence[bytes],
    output: bytes,
    versions: Mapping[str, int],
) -> bytes:
    """Return a `ModelProto`. `versions` gives the operator set of each domain."""
    graph = _message({1: [*nodes], 2: "student", 5: [*constants], 11: [*inputs], 12: output})
    sets = [_message({1: domain, 2: version}) for domain, version in versions.items()]
    return _message({1: _IR_VERSION, 7: graph, 8: sets})
