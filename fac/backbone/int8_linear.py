"""A linear layer on bytes: inputs from 0 to 255, weights from -127 to 127, and float32 out.

On an x86 CPU it is two of torch's private oneDNN operators. Anywhere else, and where those are missing or have
changed, the same integers are multiplied as floats, which gives the same features and gains no time.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from fac.backbone.cpu_blocks import EXPECTED_ROWS, reproduces

# A float32 this large has steps of 1, so adding it rounds a number, and leaves the result in the lowest byte.
# That is twice as fast as torch's own rounding and cast.
ROUNDER = 1.5 * 2**23
_MAX_WEIGHT = 127


def take_lowest_bytes(rounded: Tensor) -> Tensor:
    """Turn the float32 values ``ROUNDER + q`` into the bytes q."""
    return rounded.view(torch.int32).to(torch.int8).view(torch.uint8)


def has_fast_products(device: torch.device) -> bool:
    """Check that the private operators agree with floats, on the inputs that are most likely to overflow."""
    if device.type != "cpu" or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    random = torch.Generator().manual_seed(0)
    weight, bias = torch.randn(32, 64, generator=random), torch.randn(32, generator=random)
    inputs = torch.randint(240, 256, (2, 5, 64), generator=random, dtype=torch.uint8)
    for gelu in (False, True):
        layer = partial(Int8Linear, weight, bias, zero=128, gelu=gelu)
        if not reproduces(partial(layer, packed=True), inputs, layer(packed=False)(inputs)):
            return False
    return True


class Int8Linear(nn.Module):
    """Computes W (q - zero) + b for bytes q, and perhaps an exact GELU. Each row of W has its own quantisation step."""

    def __init__(self, weight: Tensor, bias: Tensor | None, *, zero: int, packed: bool, gelu: bool = False) -> None:
        super().__init__()
        steps = _choose_steps(weight)
        integer_weight = (weight / steps[:, None]).round_()
        offset = -zero * steps * integer_weight.sum(1)
        self.steps = nn.Buffer(steps)
        self.bias = nn.Buffer(offset if bias is None else offset + bias)
        self.integer_weight = None if packed else nn.Buffer(integer_weight)
        self._gelu = gelu
        if packed:
            input_shape = [EXPECTED_ROWS, weight.shape[1]]
            self._packed = torch.ops.onednn.qlinear_prepack(integer_weight.to(torch.int8), input_shape)
            self._zeros = torch.zeros(len(weight), dtype=torch.int64)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.integer_weight is not None:
            products = functional.linear(inputs.float(), self.integer_weight)
            outputs = torch.addcmul(self.bias, products, self.steps)
            return functional.gelu(outputs) if self._gelu else outputs
        unscaled = 1.0, 0  # a step and a zero, for the inputs and for the outputs
        activation: tuple[str, list[float], str] = ("gelu", [], "none") if self._gelu else ("none", [], "")
        return torch.ops.onednn.qlinear_pointwise(
            inputs, *unscaled, self._packed, self.steps, self._zeros, self.bias, *unscaled, torch.float32, *activation
        )


def _choose_steps(weight: Tensor) -> Tensor:
    """Choose each row's quantisation step: max(|a|, |b|, |a + b|) / 127 over its neighbouring pairs (a, b).

    Without VNNI instructions, a CPU adds such a pair's products in 16 bits. Rounded, |a + b| ≤ 128, and
    255 · 128 < 2¹⁵, so that never saturates. It costs less than the usual remedy of 7-bit weights.
    """
    pairs = weight[:, :-1:2] + weight[:, 1::2]
    largest = torch.maximum(weight.abs().amax(1), pairs.abs_().amax(1))
    return largest.clamp(min=torch.finfo().eps ** 2) / _MAX_WEIGHT
