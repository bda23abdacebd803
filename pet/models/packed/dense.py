"""Matrix products, each through the library that is fastest at it on this machine."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.models.device import HALF, Runtime

Dense = Callable[[Tensor], Tensor]
"""A linear map, from [rows, inputs] to [rows, outputs]."""

_CPU = torch.cpu.get_capabilities()
ONEDNN_FP32 = (
    bool(_CPU.get("avx512_f"))
    and "AMD" in _CPU.get("cpu_name", "")
    and torch.backends.mkldnn.is_available()
)
"""MKL, torch's default, leaves an AMD processor's AVX-512 unused. With AVX2 alone it is faster."""


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return product


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        wanted = context.needs_input_grad
        return (
            _onednn(gradient, weight.T) if wanted[0] else None,
            _onednn(gradient.T, x.contiguous().T) if wanted[1] else None,
            gradient.sum(0) if wanted[2] else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Compute `functional.linear`, from [rows, inputs] to [rows, outputs]."""
    if ONEDNN_FP32 and x.is_cpu and not torch.is_autocast_enabled("cpu"):
        product: Tensor = _OneDnnLinear.apply(x, weight, bias)
        return product
    return functional.linear(x, weight, bias)


def stacked(linears: Sequence[nn.Linear]) -> tuple[Tensor, Tensor]:
    """Return the weight and bias of one map that gives the outputs of `linears` side by side."""
    biases = [x.weight.new_zeros(len(x.weight)) if x.bias is None else x.bias for x in linears]
    if len(linears) == 1:
        return linears[0].weight, biases[0]
    return torch.cat([x.weight for x in linears]), torch.cat([*biases])


def trained_dense(linears: Sequence[nn.Linear]) -> Dense:
    """Fuse `linears` into one product, which reads their current weights in each call."""
    return lambda x: linear(x, *stacked(linears))


def frozen_dense(linears: Sequence[nn.Linear], runtime: Runtime) -> Dense:
    """Fuse `linears` that never change into one product, prepared in the runtime's precision."""
    if runtime.precision == "int8":
        return Int8Dense(linears)
    weight, bias = (each.detach() for each in stacked(linears))
    if half := HALF.get(runtime.precision):
        weight, bias = weight.to(half), bias.to(half)
        return lambda x: functional.linear(x.to(half), weight, bias)
    return lambda x: linear(x, weight, bias)


class Int8Dense:
    """A linear map with dynamic int8 quantization, computed by oneDNN.

    It is twice as fast as fp32 with AVX2, and faster still with VNNI.
    Each token has its own range, so its result does not depend on the rest of the batch.
    With `x ≈ step * q + low`, the product is `step * (q @ W) + low * sum(W) + bias`.
    A few input channels are far larger than the rest (RoBERTa's reach 80x), and stay in fp32:
    those that are largest in the first input, which must therefore always be the same.
    """

    EXACT_CHANNELS = 15

    def __init__(self, linears: Sequence[nn.Linear]) -> None:
        """The first call quantizes them, so that no fp32 copy of a whole model is ever held."""
        self._unprepared = linears

    @torch.no_grad()
    def _prepare(self, sample: Tensor) -> None:
        weight, bias = stacked(self._unprepared)
        self._exact = sample.square().sum(0).topk(min(self.EXACT_CHANNELS, len(sample.T))).indices
        rest = weight.index_fill(1, self._exact, 0)
        # Without VNNI, the products of two neighbouring channels are summed in 16 bits, which
        # hold 255 * 128. So each weight, and each such pair's sum, stays within 127 levels.
        pairs = rest[:, :-1:2] + rest[:, 1::2]
        extremes = [x.amax(1) for x in (rest, pairs)] + [-x.amin(1) for x in (rest, pairs)]
        largest = torch.stack(extremes).amax(0)
        self._scales = largest.clamp_min(1e-12) / 127
        levels = rest.div_(self._scales[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        sums = levels.sum(1) * self._scales
        self._correction = torch.cat([sums[:, None], weight[:, self._exact]], dim=1), bias.detach()
        self._unprepared = ()

    def __call__(self, x: Tensor) -> Tensor:
        """Map [rows, inputs] to [rows, outputs] in fp32."""
        if self._unprepared:
            self._prepare(x)
        exact = x.index_select(1, self._exact)
        x.index_fill_(1, self._exact, 0)  # Put back below, which is cheaper than a copy of x.
        low, high = x.amin(1, keepdim=True), x.amax(1, keepdim=True)
        step = (high - low).clamp_min_(1e-12) / 255
        # Casting truncates, so adding a half rounds. Only the cast by way of int16 is vectorized.
        levels = (x - (low - step / 2)).mul_(1 / step).to(torch.int16).to(torch.uint8)
        x.index_copy_(1, self._exact, exact)
        rest = linear(torch.cat([low, exact], dim=1), *self._correction)
        return rest.addcmul_(self.product(levels), step)

    def product(self, levels: Tensor) -> Tensor:
        """Multiply quantized activations, [rows, inputs] in uint8, by the quantized weights."""
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._packed, self._scales, self._zeros, None,
            1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product
