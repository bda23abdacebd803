"""A student's network as an ONNX graph, written straight from its weights.

The graph takes one input at a time, so it needs neither padding nor an attention mask. It uses
the fused operators of onnxruntime, and is built anew each time that a classifier is opened.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pet.arrays import Floats
from pet.inference import protobuf
from pet.inference.blueprint import Blueprint, LayerNames

Weights = Mapping[str, NDArray[Any]]
_FUSED = "com.microsoft"


class _Graph:
    """Collects nodes. A method takes values by their names, and returns the name of its result."""

    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def _name(self, value: str | NDArray[Any] | list[int]) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self._constants)}"
        self._constants.append(protobuf.tensor(name, np.asarray(value)))
        return name

    def _node(self, kind: str, *inputs: Any, results: int = 1, **attributes: Any) -> list[str]:
        outputs = [f"{kind}{len(self._nodes)}.{number}" for number in range(results)]
        names = list(map(self._name, inputs))
        self._nodes.append(protobuf.node(kind, names, outputs, attributes))
        return outputs

    def _op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self._node(kind, *inputs, **attributes)[0]

    def linear(self, x: str | Floats, weight: Floats, bias: Floats, int8: bool) -> str:
        """Apply a linear map. In int8, the input's scale is found anew in each call."""
        if not int8:
            return self._op("Add", self._op(f"{_FUSED}.FusedMatMul", x, weight, transB=1), bias)
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 127
        levels = np.rint(weight / scale[:, None]).astype(np.int8).T
        zero = np.zeros(len(scale), np.int8)
        return self._op(f"{_FUSED}.DynamicQuantizeMatMul", x, levels, scale, zero, bias)

    def serialized(self, inputs: Mapping[str, DTypeLike], output: str) -> bytes:
        """Return the model that computes `output` from inputs of these types."""
        declared = [protobuf.value_info(name, kind) for name, kind in inputs.items()]
        result = protobuf.value_info(output, np.float32)
        return protobuf.model(self._nodes, self._constants, declared, result, {"": 18, _FUSED: 1})


class _Network(_Graph):
    """The graph of the network that a blueprint describes."""

    def __init__(self, blueprint: Blueprint, weights: Weights, int8: bool) -> None:
        super().__init__()
        self._plan, self._weights, self._int8 = blueprint, weights, int8

    def _weight(self, module: str, part: str = "weight") -> Floats:
        return self._weights[f"{module}.{part}"].astype(np.float32)

    def _dense(self, x: str, modules: Sequence[str], int8: bool = False) -> str:
        """Apply linear maps side by side, in one product."""
        weight, bias = (
            np.concatenate([self._weight(module, part) for module in modules])
            for part in ("weight", "bias")
        )
        return self.linear(x, weight, bias, int8)

    def _add_and_norm(self, x: str, update: str, module: str) -> str:
        gain, bias = self._weight(module), self._weight(module, "bias")
        total = self._op("Add", x, update)
        return self._op("LayerNormalization", total, gain, bias, epsilon=self._plan.epsilon)

    def _embed(self) -> str:
        plan = self._plan
        x = self._op("Gather", "words", "input_ids")
        x = self._op("Cast", x, to=protobuf.element_type(np.float32))
        if plan.types:
            x = self._op("Add", x, self._op("Gather", self._weight(plan.types), "token_type_ids"))
        table = self._weight(plan.positions)[plan.first_position :]
        return self._add_and_norm(x, self._op("Gather", table, "positions"), plan.embedding_norm)

    def _distance_bias(self) -> str | None:
        """Return what every layer adds to its attention scores, [1, heads, tokens, tokens]."""
        if self._plan.distance_bias is None:
            return None
        table = np.array(self._plan.distance_bias, np.float32)[None]
        queries = self._op("Unsqueeze", "positions", [1])
        places = self._op("Add", self._op("Sub", "positions", queries), [table.shape[2] // 2])
        return self._op("Gather", table, places, axis=2)

    def _layer(self, x: str, layer: LayerNames, bias: str | None) -> str:
        """Apply a layer at every token, from [1, tokens, hidden] to the same shape."""
        qkv = self._dense(x, layer.projections, self._int8)
        inputs = self._node("Split", qkv, results=3, axis=2, num_outputs=3)
        inputs += ["", "", bias] if bias else []
        context = self._op(f"{_FUSED}.MultiHeadAttention", *inputs, num_heads=self._plan.heads)
        return self._after_attention(context, x, layer, self._int8)

    def _top_layer(self, x: str, layer: LayerNames, bias: str | None) -> str:
        """Apply a layer at the first token only, as `Layer.at_reads` does: [1, 1, hidden].

        It stays in fp32, since its errors would not average out over the tokens.
        """
        heads, (to_query, to_key, to_value) = self._plan.heads, layer.projections
        key, value = (
            weight.reshape(heads, -1, weight.shape[1])
            for weight in map(self._weight, (to_key, to_value))
        )
        first = self._op("Gather", x, [0], axis=1)
        query = self._op("Reshape", self._dense(first, [to_query]), [0, heads, 1, -1])
        query = self._op("Squeeze", self._op("MatMul", query, key * key.shape[1] ** -0.5), [2])
        scores = self._op(f"{_FUSED}.FusedMatMul", query, x, transB=1)
        if bias:
            scores = self._op("Add", scores, self._op("Gather", bias, np.array(0), axis=2))
        mixed = self._op("Unsqueeze", self._op("MatMul", self._op("Softmax", scores), x), [2])
        context = self._op("Reshape", self._op("MatMul", mixed, value.mT), [0, 1, -1])
        context = self._op("Add", context, self._weight(to_value, "bias"))
        return self._after_attention(context, first, layer, int8=False)

    def _after_attention(self, context: str, x: str, layer: LayerNames, int8: bool) -> str:
        update = self._dense(context, [layer.attention_output], int8)
        x = self._add_and_norm(x, update, layer.attention_norm)
        wide = self._op(f"{_FUSED}.Gelu", self._dense(x, [layer.intermediate], int8))
        return self._add_and_norm(x, self._dense(wide, [layer.output], int8), layer.output_norm)

    def logits(self) -> str:
        """Add the whole network, whose result is [1, outputs]."""
        *lower, top = self._plan.layers
        x, bias = self._embed(), self._distance_bias()
        for layer in lower:
            x = self._layer(x, layer, bias)
        inner, outer = self._plan.head
        pooled = self._op("Tanh", self._dense(self._top_layer(x, top, bias), [inner]))
        return self._op("Squeeze", self._dense(pooled, [outer]), [1])


def word_embeddings(blueprint: Blueprint, weights: Weights) -> NDArray[Any]:
    """Return the graph's input `words`. As an input, this large table is never copied."""
    return weights[f"{blueprint.words}.weight"]


def serialized_graph(blueprint: Blueprint, weights: Weights, int8: bool) -> bytes:
    """Return the model, which gives the logits. With `int8`, its lower layers are quantized.

    It takes `words`, `positions` as [tokens], and `input_ids` and `token_type_ids` as [1, tokens].
    """
    network = _Network(blueprint, weights, int8)
    inputs = dict.fromkeys(("input_ids", "token_type_ids", "positions"), np.dtype(np.int64))
    words = word_embeddings(blueprint, weights)
    return network.serialized(inputs | {"words": words.dtype}, network.logits())


def overflow_probe() -> bytes:
    """Return a model that takes the mean of many ones in int8, where each is the largest byte."""
    graph, ones = _Graph(), np.ones((1, 64), np.float32)
    return graph.serialized({}, graph.linear(ones, ones / ones.size, np.zeros(1, np.float32), True))
