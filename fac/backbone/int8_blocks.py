"""A frozen ViT's blocks with 8-bit products. The rest is float32, except attention on a CPU with bfloat16.

A few of a token's columns are far larger than the rest, and would take up all of a byte's range. So the tokens
are rotated on the way in and back on the way out, and the weights to match, as in QuaRot (Ashkboos et al., 2024).
Nothing is calibrated on photos, and each token is scaled alone, so no photo depends on another.

Stores hold features that this code made, so a change to its quantisation needs a new ``precision`` in the recipe.
"""

import copy
from collections.abc import Callable
from typing import Any

import fac.backbone.any_torchvision  # noqa: F401

import numpy as np
import torch
from timm.layers import Attention, GELUTanh, LayerScale, Mlp, QuickGELU
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from fac.backbone.cpu_blocks import is_exact_gelu
from fac.backbone.hardware import has_bfloat16_instructions
from fac.backbone.int8_linear import ROUNDER, Int8Linear, has_fast_products, take_lowest_bytes
from fac.backbone.split import SplitNetwork, has_plain_attention

_SIGNED_ZERO = 128  # the byte that stands for 0, where inputs are as often negative as positive
_NORMED_STEP = 4 / 127  # a rotated, normed token is close to a standard Gaussian, and is cut off at 4
# GELUs are at least -0.17 and mostly peak at 1 to 2, so about a ninth of the bytes are kept for negative values.
_GELUS = (nn.GELU, GELUTanh, QuickGELU)
_GELU_ZERO = 28
_MIN_GELU_STEP = 0.171 / _GELU_ZERO
_MIN_STEP = 1e-12  # so that a token of zeros is not divided by 0
_LAYERS = {"norm1", "attn.qkv", "attn.proj", "ls1", "norm2", "mlp.fc1", "mlp.act", "mlp.fc2", "ls2"}


def can_quantise(network: SplitNetwork) -> bool:
    model: Any = network.model
    return network.is_vit and len(model.blocks) > 1 and all(map(_is_plain, model.blocks[:-1]))


def quantise_trunk(network: SplitNetwork, device: torch.device) -> nn.Module:
    """Make an int8 copy of the trunk, which is to run on ``device``."""
    model: Any = network.model
    blocks = model.blocks[:-1]
    rotation = _make_rotation(model.embed_dim)
    packed = has_fast_products(device)
    attend = _attend_in_bfloat16 if device.type == "cpu" and has_bfloat16_instructions() else _attend
    replacements = [nn.Sequential(_Int8Block(block, rotation, attend, packed=packed)) for block in blocks]
    replacements[0].insert(0, _Rotate(rotation))
    replacements[-1].append(_Rotate(rotation.T))
    # Told that the blocks have been copied already, deepcopy puts these wherever the trunk refers to them.
    return copy.deepcopy(network.trunk, {id(old): new for old, new in zip(blocks, replacements, strict=True)})


def _is_plain(block: Any) -> bool:
    """Return whether `_Int8Block` does all that the block does."""
    if not has_plain_attention(block) or type(block.mlp) is not Mlp:
        return False
    ignored = nn.Identity | nn.Dropout | Block | Attention | Mlp
    layers = {name for name, layer in block.named_modules() if not isinstance(layer, ignored)}
    has_layer_norms = all(isinstance(norm, nn.LayerNorm) for norm in (block.norm1, block.norm2))
    return layers <= _LAYERS and has_layer_norms and isinstance(block.mlp.act, _GELUS)


def _make_rotation(width: int) -> Tensor:
    """Make the circulant matrix R whose spectrum is exp(2πi k² / d): a chirp, which spreads any column over all.

    The spectrum's modulus is 1, so R is orthogonal. It is 1 at k = 0, so R keeps a token's mean, and a layer norm
    without scale and shift gives the same before R as after it.
    """
    frequencies = np.arange(width // 2 + 1)
    chirp = np.fft.irfft(np.exp(2j * np.pi * frequencies**2 / width), width)
    return torch.tensor(np.stack([np.roll(chirp, shift) for shift in range(width)]), dtype=torch.float32)


class _Rotate(nn.Module):
    """Multiplies by a circulant matrix. That is a convolution with its first row, which the FFT does in less time."""

    def __init__(self, rotation: Tensor) -> None:
        super().__init__()
        self.row = nn.Buffer(rotation[0].contiguous())

    def forward(self, tokens: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(self.row)
        # One image at a time, as rounding may depend on the size of a batch, and the bytes would magnify that.
        return torch.stack([torch.fft.irfft(torch.fft.rfft(image) * spectrum, len(self.row)) for image in tokens])


class _Int8Block(nn.Module):
    """A transformer block on rotated (n, t, d) tokens, which it overwrites."""

    def __init__(self, block: Any, rotation: Tensor, attend: Callable[[Tensor], Tensor], *, packed: bool) -> None:
        super().__init__()
        attention, mlp = block.attn, block.mlp
        is_exact = is_exact_gelu(mlp.act)
        self.heads = attention.num_heads
        self.attend = attend
        self.qkv = _NormedLinear(block.norm1, attention.qkv, rotation, packed=packed)
        self.proj = _ResidualLinear(attention.proj, block.ls1, rotation, zero=_SIGNED_ZERO, packed=packed)
        self.fc1 = _NormedLinear(block.norm2, mlp.fc1, rotation, packed=packed, gelu=is_exact)
        self.activation = nn.Identity() if is_exact else mlp.act
        self.fc2 = _ResidualLinear(mlp.fc2, block.ls2, rotation, zero=_GELU_ZERO, packed=packed)

    def forward(self, tokens: Tensor) -> Tensor:
        return self._add_mlp(self._add_attention(tokens))

    def _add_attention(self, tokens: Tensor) -> Tensor:
        projected = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = self.attend(projected).flatten(2)
        steps = attended.abs().amax(2, keepdim=True) / (255 - _SIGNED_ZERO)
        return self.proj(tokens, attended, steps.clamp_(min=_MIN_STEP))

    def _add_mlp(self, tokens: Tensor) -> Tensor:
        hidden = self.activation(self.fc1(tokens))
        steps = hidden.amax(2, keepdim=True) / (255 - _GELU_ZERO)
        return self.fc2(tokens, hidden, steps.clamp_(min=_MIN_GELU_STEP))


def _attend(projected: Tensor) -> Tensor:
    """Compute (n, t, heads, e) attention from the (3, n, heads, t, e) queries, keys and values."""
    return functional.scaled_dot_product_attention(*projected).transpose(1, 2)


def _attend_in_bfloat16(projected: Tensor) -> Tensor:
    """Compute `_attend` in bfloat16, which takes half the time. It overwrites its input."""
    projected[1] -= projected[1].mean(2, keepdim=True)  # which changes no softmax, and leaves scores that round well
    queries, keys, values = projected.to(torch.bfloat16, memory_format=torch.contiguous_format)
    queries *= queries.shape[-1] ** -0.5
    # One image's scores fit in the processor's cache.
    attended = [(query @ key.mT).softmax(-1) @ value for query, key, value in zip(queries, keys, values, strict=True)]
    return torch.stack(attended).transpose(1, 2).to(torch.float32, memory_format=torch.contiguous_format)


class _NormedLinear(nn.Module):
    """A layer norm and the layer after it: W (g ⊙ z + h) + b = (W diag(g) R) (Rᵀ z) + W h + b, for the normed z."""

    def __init__(self, norm: Any, linear: Any, rotation: Tensor, *, packed: bool, gelu: bool = False) -> None:
        super().__init__()
        weight = (linear.weight * (norm.weight * _NORMED_STEP)) @ rotation
        bias = linear.bias if norm.bias is None else functional.linear(norm.bias, linear.weight, linear.bias)
        self.linear = Int8Linear(weight, bias, zero=_SIGNED_ZERO, packed=packed, gelu=gelu)
        self.eps = norm.eps
        # The norm's own scale and shift are free to make the bytes.
        self.scale = nn.Buffer(torch.full([len(rotation)], 1 / _NORMED_STEP))
        self.shift = nn.Buffer(torch.full([len(rotation)], ROUNDER + _SIGNED_ZERO))

    def forward(self, tokens: Tensor) -> Tensor:
        rounded = functional.layer_norm(tokens, self.scale.shape, self.scale, self.shift, self.eps)
        return self.linear(take_lowest_bytes(rounded.clamp_(ROUNDER, ROUNDER + 255)))


class _ResidualLinear(nn.Module):
    """A layer and its layer scale g, added to the tokens: s (Rᵀ diag(g) W) round(x / s) + Rᵀ (g ⊙ b), for steps s."""

    def __init__(self, linear: Any, scale: nn.Module, rotation: Tensor, *, zero: int, packed: bool) -> None:
        super().__init__()
        onto_tokens = rotation.T * scale.gamma if isinstance(scale, LayerScale) else rotation.T
        self.linear = Int8Linear(onto_tokens @ linear.weight, None, zero=zero, packed=packed)
        self.bias = nn.Buffer(torch.zeros(len(rotation)) if linear.bias is None else onto_tokens @ linear.bias)
        self.shift = nn.Buffer(torch.full([linear.in_features], ROUNDER + zero))

    def forward(self, tokens: Tensor, inputs: Tensor, steps: Tensor) -> Tensor:
        """Add the layer's output to the tokens. The (n, t, 1) ``steps`` scale ``inputs`` to bytes, in place."""
        rounded = torch.addcmul(self.shift, inputs, steps.reciprocal(), out=inputs)
        return tokens.addcmul_(self.linear(take_lowest_bytes(rounded)), steps).add_(self.bias)
