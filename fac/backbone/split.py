"""Splitting a timm model into a trunk that stays frozen and a tail that can be tuned."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import fac.backbone.any_torchvision  # noqa: F401

import torch
from timm.layers import Attention
from timm.models.beit import Beit
from timm.models.eva import Eva
from timm.models.vision_transformer import Block, VisionTransformer
from torch import nn
from torch.nn import functional

# What timm's architectures call their list of stages or, where they have no list, their last stage.
_STAGE_LISTS = ("blocks", "stages", "layers")
_LAST_STAGES = ("layer4", "s4")
_TOLERANCE = 1e-4  # relative; a round number well above float32's rounding

# ViTs whose blocks take the tokens' positions as an argument. timm builds DINOv3 and Perception Encoder as `Eva`.
RelativeVit = Eva | Beit


@dataclass(frozen=True)
class SplitNetwork:
    """``tail(trunk(images))`` is the model's pooled features. Both share its parameters."""

    model: nn.Module
    trunk: nn.Module
    tail: nn.Module
    tunable: nn.Module | None  # the last block, within the tail; None where the model could not be split
    width: int
    token_values: int  # how many numbers the trunk gives for an image

    @property
    def is_vit(self) -> bool:
        return isinstance(self.tail, VitTail | ClassTokenTail)


class VitTrunk(nn.Module):
    """A ViT up to its last block. It maps (n, 3, size, size) images to (n, t, d) tokens."""

    def __init__(self, model: VisionTransformer | RelativeVit) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        (tokens,) = self.model.forward_intermediates(
            images,
            indices=[len(self.model.blocks) - 2],
            return_prefix_tokens=True,
            stop_early=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        if not self.model.num_prefix_tokens:
            return tokens
        patches, prefix = tokens
        return torch.cat([prefix, patches], dim=1)


class VitTail(nn.Module):
    """A ViT's last block and pooling. It maps (n, t, d) tokens to (n, d) features."""

    def __init__(self, model: VisionTransformer | RelativeVit) -> None:
        super().__init__()
        self.block = model.blocks[-1]
        self.model = model

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model.forward_head(self.model.norm(self.block(tokens)), pre_logits=True)


class ClassTokenTail(nn.Module):
    """The last block of a ViT, worked out for the class token alone.

    One query needs no keys or values. For a head, q·(W_k x) = (W_kᵀ q)·x and Σ a W_v x = W_v Σ a x,
    so each projection is applied once, not to every token. The first norm's scale and shift move
    the same way, which leaves nothing of the size of the tokens to be differentiated. The shift and
    the key bias add one number to all of a head's scores, and drop out of the softmax.
    """

    def __init__(self, model: VisionTransformer) -> None:
        super().__init__()
        self.block: Any = model.blocks[-1]
        self.norm = nn.Sequential(model.norm, model.fc_norm)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Map (n, t, d) tokens to (n, d) features, with h heads of e = d / h columns."""
        block = self.block
        attention = block.attn
        norm = block.norm1
        count, _, width = tokens.shape
        plain = functional.layer_norm(tokens, (width,), eps=norm.eps)  # (n, t, d), before the scale and shift
        to_query, to_key, to_value = attention.qkv.weight.view(3, attention.num_heads, -1, width)  # (h, e, d) each
        bias = to_query.new_zeros(3 * width) if attention.qkv.bias is None else attention.qkv.bias
        query_bias, _, value_bias = bias.view(3, attention.num_heads, -1)

        query = torch.einsum("nd,hed->nhe", plain[:, 0] * norm.weight + norm.bias, to_query) + query_bias
        probe = torch.einsum("nhe,hed->nhd", query * attention.scale, to_key) * norm.weight  # W_kᵀ q
        weights = (probe @ plain.mT).softmax(-1)  # (n, h, t): a
        attended = weights @ plain  # (n, h, d): Σ a x
        values = torch.einsum("nhd,hed->nhe", attended * norm.weight + norm.bias, to_value) + value_bias

        token = tokens[:, 0] + block.ls1(attention.proj(values.reshape(count, width)))
        token = token + block.ls2(block.mlp(block.norm2(token)))
        return self.norm(token)


def has_plain_attention(block: nn.Module) -> bool:
    """Return whether it is timm's standard ViT block with standard attention. A subclass may compute anything."""
    return type(block) is Block and type(block.attn) is Attention


def split(model: nn.Module, image_size: int, *, uncut: bool = False) -> SplitNetwork:
    """Find the cheapest split that reproduces the model on a test image. If none does, the trunk is the whole model."""
    image = torch.randn(1, 3, image_size, image_size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = model(image)
        for trunk, tail, tunable in () if uncut else _list_splits(model):
            try:
                tokens = trunk(image)
                features = tail(tokens)
            except (RuntimeError, TypeError, ValueError, AttributeError):
                continue
            if features.shape == expected.shape and (features - expected).norm() <= _TOLERANCE * expected.norm():
                return SplitNetwork(model, trunk, tail, tunable, expected.shape[1], tokens.numel())
    return SplitNetwork(model, model, nn.Identity(), None, expected.shape[1], expected.numel())


def _list_splits(model: nn.Module) -> Iterator[tuple[nn.Module, nn.Module, nn.Module]]:
    """Yield candidates for the trunk, the tail and the last block, the cheapest first."""
    if isinstance(model, VisionTransformer):
        last = model.blocks[-1]
        if has_plain_attention(last) and model.global_pool == "token":
            yield VitTrunk(model), ClassTokenTail(model), last
        yield VitTrunk(model), VitTail(model), last
    if isinstance(model, RelativeVit):
        last = model.blocks[-1]
        last.register_forward_pre_hook(partial(_add_positions, model), with_kwargs=True)
        yield VitTrunk(model), VitTail(model), last
    # Any other model is taken for a chain of its children, and split before its last stage.
    layers: list[nn.Module] = []
    last_stage = None
    for name, child in model.named_children():
        is_list = name in _STAGE_LISTS and isinstance(child, nn.Sequential | nn.ModuleList)
        layers += child.children() if is_list else [child]
        if is_list or name in _LAST_STAGES:
            last_stage = len(layers) - 1
    if last_stage:
        yield nn.Sequential(*layers[:last_stage]), nn.Sequential(*layers[last_stage:]), layers[last_stage]


def _add_positions(
    model: Any, _block: nn.Module, tokens: tuple[torch.Tensor], arguments: dict[str, Any]
) -> tuple[tuple[torch.Tensor], dict[str, Any]]:
    """Add the positions to a call of the last block, so that it takes tokens alone, as a plain ViT's does.

    The positions are worked out at each call, since some are learnt, and all follow the model to its device.
    """
    if arguments:  # the model itself is calling
        return tokens, arguments
    if isinstance(model, Beit):
        return tokens, {"shared_rel_pos_bias": model.rel_pos_bias() if model.rel_pos_bias else None}
    rope = model.rope.get_embed(shape=model.patch_embed.grid_size) if model.rope else None
    return tokens, {"rope": rope[-1] if rope is not None and model.rope_mixed else rope}  # mixed: one for each block
