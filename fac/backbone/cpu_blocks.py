"""A frozen ViT's blocks, rearranged to run faster on an x86 CPU.

The gain comes from torch's private oneDNN and MKL operators. They are tried first, and where they are
missing or have changed, the linear layers stay torch's public ones.
"""

import platform
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import fac.backbone.any_torchvision  # noqa: F401

import torch
from timm.layers import LayerScale, Mlp
from torch import nn
from torch.nn import functional

from fac.backbone.hardware import has_bfloat16_instructions
from fac.backbone.split import has_plain_attention

EXPECTED_ROWS = 1024  # oneDNN picks a layout for so many tokens: about a batch, 4 images of 257
# The relative error that is put down to rounding: a few times bfloat16's step of 2⁻⁸, and ample for float32.
_BFLOAT16_TOLERANCE, _TOLERANCE = 0.02, 1e-5

# Makes a layer from a weight, a bias, and whether a GELU follows.
_Packer = Callable[[torch.Tensor, torch.Tensor | None, bool], nn.Module]


def speed_up(network: nn.Module, dtype: torch.dtype) -> None:
    """Rearrange the blocks in place. The parameters must be float32, and be cast to ``dtype`` afterwards."""
    packer = next((packer for packer in _list_packers(dtype) if _passes_check(packer, dtype)), None)
    if dtype == torch.bfloat16:
        unfuse_attention(network)
    for block in list(network.modules()):
        if packer and has_plain_attention(block) and type(block.mlp) is Mlp:
            _pack_block(block, packer)


def unfuse_attention(network: nn.Module) -> None:
    """Turn off torch's fused attention, in place. In bfloat16, plain products are faster, above all for gradients."""
    for block in network.modules():
        if has_plain_attention(block):
            attention: Any = block.attn
            attention.fused_attn = False
            attention.k_norm.register_forward_hook(_centre_keys)


def is_exact_gelu(activation: nn.Module) -> bool:
    """Return whether it is the GELU that oneDNN can fuse into a linear layer."""
    return type(activation) is nn.GELU and activation.approximate == "none"


def reproduces(build_layer: Callable[[], nn.Module], inputs: torch.Tensor, expected: torch.Tensor) -> bool:
    """Return whether a layer of private operators can be built, and gives the expected output up to rounding."""
    try:
        error = (build_layer()(inputs) - expected).norm() / expected.norm()
    except Exception:  # a private operator promises nothing, not even how it fails
        return False
    return bool(error <= (_BFLOAT16_TOLERANCE if inputs.dtype == torch.bfloat16 else _TOLERANCE))


def _list_packers(dtype: torch.dtype) -> list[_Packer]:
    """List the implementations of a linear layer that suit this CPU, the fastest first."""
    if not _runs_on_onednn(dtype):
        return []
    onednn = partial(_PackedLinear, dtype=dtype)

    def mkl(weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool) -> nn.Module:
        """MKL's products are up to a tenth faster, but a GELU after them would cost more than that."""
        return onednn(weight, bias, gelu) if gelu else _MklLinear(weight, bias)

    return [mkl, onednn] if dtype == torch.float32 and _is_intel() else [onednn]


def _is_intel() -> bool:
    """MKL keeps its best code for Intel's CPUs. An older torch does not tell."""
    with suppress(AttributeError, KeyError, TypeError):
        return "Intel" in torch.cpu.get_capabilities()["cpu_name"]
    return False


def _runs_on_onednn(dtype: torch.dtype) -> bool:
    is_native = dtype == torch.float32 or (dtype == torch.bfloat16 and has_bfloat16_instructions())
    return is_native and platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()


def _passes_check(packer: _Packer, dtype: torch.dtype) -> bool:
    """Check that the private operators agree with the public ones, on a small example of each way to call them."""
    random = torch.Generator().manual_seed(0)
    tokens = torch.randn(2, 5, 16, generator=random)
    weight = torch.randn(32, 16, generator=random) / 4
    biases = torch.randn(32, generator=random)
    for bias, gelu in [(biases, True), (biases, False), (None, False)]:
        expected = functional.linear(tokens, weight, bias)
        if gelu:
            expected = functional.gelu(expected)
        if not reproduces(partial(packer, weight, bias, gelu), tokens.to(dtype), expected):
            return False
    return True


def _pack_block(block: Any, packer: _Packer) -> None:
    """Replace the block's four linear layers. Its two layer scales, and an exact GELU, are folded into them."""
    attention, mlp = block.attn, block.mlp
    is_gelu = is_exact_gelu(mlp.act)
    attention.qkv = _pack(attention.qkv, packer)
    attention.proj = _pack(attention.proj, packer, scale=block.ls1)
    mlp.fc1 = _pack(mlp.fc1, packer, gelu=is_gelu)
    mlp.fc2 = _pack(mlp.fc2, packer, scale=block.ls2)
    if is_gelu:
        mlp.act = nn.Identity()
    block.ls1 = block.ls2 = nn.Identity()


def _pack(linear: nn.Module, packer: _Packer, *, scale: nn.Module | None = None, gelu: bool = False) -> nn.Module:
    """Pack a linear layer, folding in any layer scale g after it: g ⊙ (W x + b) = (diag(g) W) x + g ⊙ b."""
    assert isinstance(linear, nn.Linear)
    if not isinstance(scale, LayerScale):
        return packer(linear.weight, linear.bias, gelu)
    bias = None if linear.bias is None else linear.bias * scale.gamma
    return packer(linear.weight * scale.gamma[:, None], bias, gelu)


def _centre_keys(_norm: nn.Module, _inputs: object, keys: torch.Tensor) -> torch.Tensor:
    """Subtract the mean key. That changes no softmax, and keeps the scores small enough for bfloat16."""
    return keys - keys.mean(-2, keepdim=True)


class _PackedLinear(nn.Module):
    """A linear layer, and perhaps a GELU, in one oneDNN call, on weights that are put into its layout once."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool, *, dtype: torch.dtype) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), EXPECTED_ROWS)
        self._bias = None if bias is None else bias.to(dtype)
        self._activation = "gelu" if gelu else "none"

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        # The last two are the activation's scalars, and GELU's approximation.
        return torch.ops.mkldnn._linear_pointwise(tokens, self._weight, self._bias, self._activation, [], "none")


class _MklLinear(nn.Module):
    """A linear layer in MKL. Its layout suits one number of tokens, so it is made for the largest batch so far."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._plain = weight.detach(), None if bias is None else bias.detach()
        self._packed = 0, weight.detach()  # the rows and their layout, as one value since threads share it

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        weight, bias = self._plain
        rows, packed = self._packed
        if (count := tokens.shape[:-1].numel()) > rows:
            rows, packed = self._packed = count, torch.ops.mkl._mkl_reorder_linear_weight(weight, count)
        return torch.ops.mkl._mkl_linear(tokens, packed, weight, bias, rows)
