"""A frozen ViT's blocks, rearranged to run faster on an x86 CPU."""

import platform
from typing import Any

import torch
from timm.layers import Attention, LayerScale, Mlp
from timm.models.vision_transformer import Block
from torch import nn


def speed_up(network: nn.Module, dtype: torch.dtype) -> None:
    """In place, on float32 parameters that are about to be cast to ``dtype``."""
    is_native = dtype == torch.float32 or (dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported())
    can_pack = is_native and platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()
    for block in list(network.modules()):
        if type(block) is not Block or type(block.attn) is not Attention or type(block.mlp) is not Mlp:
            continue
        attention: Any = block.attn
        mlp: Any = block.mlp
        if dtype == torch.bfloat16:  # where plain products are faster than torch's fused attention
            attention.fused_attn = False
            attention.k_norm = nn.Sequential(attention.k_norm, _Centre())
        if can_pack:
            is_gelu = type(mlp.act) is nn.GELU and mlp.act.approximate == "none"
            attention.qkv, attention.proj = _Packed(attention.qkv, dtype), _Packed(attention.proj, dtype, block.ls1)
            mlp.fc1, mlp.fc2 = _Packed(mlp.fc1, dtype, gelu=is_gelu), _Packed(mlp.fc2, dtype, block.ls2)
            mlp.act = nn.Identity() if is_gelu else mlp.act
            block.ls1 = block.ls2 = nn.Identity()


class _Centre(nn.Module):
    """Taking the mean key from every key changes no softmax, and keeps the scores small enough to round."""

    def forward(self, keys: torch.Tensor) -> torch.Tensor:
        return keys - keys.mean(-2, keepdim=True)


class _Packed(nn.Module):
    """A linear layer and what follows it in one oneDNN call, on weights that are put into its layout once."""

    def __init__(self, linear: nn.Module, dtype: torch.dtype, scale: nn.Module | None = None, gelu: bool = False):
        super().__init__()
        assert isinstance(linear, nn.Linear)
        gains = scale.gamma if isinstance(scale, LayerScale) else torch.ones(linear.out_features)
        self._weight = torch.ops.mkldnn._reorder_linear_weight((linear.weight * gains[:, None]).to(dtype), 1024)
        self._bias = None if linear.bias is None else (linear.bias * gains).to(dtype)
        self._then = "gelu" if gelu else "none"

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(tokens, self._weight, self._bias, self._then, [], "none")
