"""Matrix products for weights that never change, prepared once in the runtime's precision."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from pet.values.params import Precision

Dense = Callable[[Tensor], Tensor]


def frozen_dense(linears: list[nn.Linear], precision: Precision, exact: Tensor | None) -> Dense:
    """One product that gives the outputs of all `linears` side by side.

    `exact` names input channels that are too large to share a scale with the others.
    """
    if precision == "bf16":
        weight, bias = (t.bfloat16() for t in _stacked(linears))
        return lambda x: functional.linear(x.bfloat16(), weight, bias)
    weight, bias = _stacked(linears)
    if precision == "int8":
        return Int8Dense(weight, bias, exact)
    return lambda x: functional.linear(x, weight, bias)


def _stacked(linears: list[nn.Linear]) -> tuple[Tensor, Tensor]:
    if len(linears) == 1:
        return linears[0].weight.detach(), linears[0].bias.detach()
    return (
        torch.cat([linear.weight.detach() for linear in linears]),
        torch.cat([linear.bias.detach() for linear in linears]),
    )


class Int8Dense:
    """An integer product through oneDNN: twice as fast as fp32 with AVX2, and more with VNNI.

    Each token has its own range, so its result does not depend on the rest of the batch.
    With `x ≈ step * q + low`, the product is `step * (q @ W) + low * sum(W) + bias`.
    """

    # Without VNNI, pairs of products are summed in 16 bits, which 8-bit weights would overflow.
    WEIGHT_LEVELS = 63

    def __init__(self, weight: Tensor, bias: Tensor, exact: Tensor | None) -> None:
        self._exact = torch.zeros(0, dtype=torch.long) if exact is None else exact
        rest = weight.index_fill(1, self._exact, 0)
        self._scales = rest.abs().amax(1).clamp_min(1e-12) / self.WEIGHT_LEVELS
        levels = rest.div_(self._scales[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._others = torch.ones(weight.shape[1]).index_fill_(0, self._exact, 0)
        sums = levels.sum(1) * self._scales
        self._correction = torch.cat([bias[None], sums[None], weight[:, self._exact].T])

    def __call__(self, x: Tensor) -> Tensor:
        rest = x * self._others if len(self._exact) else x
        low, high = rest.amin(1, keepdim=True), rest.amax(1, keepdim=True)
        step = (high - low).clamp_min_(1e-12) / 255
        # Casting truncates, so adding a half rounds.
        levels = (rest - (low - step / 2)).div_(step).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._packed, self._scales, self._zeros, None,
            1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        terms = torch.cat([torch.ones_like(low), low, x[:, self._exact]], dim=1)
        return product.mul_(step).addmm_(terms, self._correction)
