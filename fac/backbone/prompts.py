"""A ViT that runs twice: a plain pass gives the query, and the query chooses the prompts of the second.

The arrays' names tell which method the prompts belong to. With L prompted blocks, M components and K Gaussians:

    CODA-Prompt   keys (L, M, d), attention (L, M, d), components (L, M, length, d)
    PromptCCD     means (K, d), variances (K, d), shares (K,), top ()
"""

from dataclasses import replace
from typing import Any

import fac.backbone.any_torchvision  # noqa: F401

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from fac.backbone.split import SplitNetwork, has_plain_attention
from fac.core.errors import FacError
from fac.core.types import State

PROMPT_PREFIX = "prompts."  # marks the prompts among a run's tuned parameters


def check_takes_prompts(model: nn.Module, backbone: str) -> None:
    if not isinstance(model, VisionTransformer) or not all(map(has_plain_attention, model.blocks)):
        raise FacError(f"this method prompts a plain ViT, and {backbone} is none; use another backbone or method")


def apply_prompts(network: SplitNetwork, stored: State, device: torch.device) -> SplitNetwork:
    """Put the network under a run's ``stored`` prompts. The whole of it becomes the trunk."""
    prompts = {name.removeprefix(PROMPT_PREFIX): torch.tensor(array, device=device) for name, array in stored.items()}
    return replace(network, trunk=PromptedVit(network.model, prompts), tail=nn.Identity(), tunable=None)


class PromptedVit(nn.Module):
    """Maps (n, 3, size, size) images to (n, d) features. Without prompts, those are the model's own."""

    def __init__(self, model: nn.Module, prompts: dict[str, Tensor]) -> None:
        super().__init__()
        self.model: Any = model
        self.prompts = prompts  # they are not the module's parameters, so they stay float32 when it is cast

    def forward(self, images: Tensor, queries: Tensor | None = None) -> Tensor:
        """Embed the images. If their (n, d) ``queries`` are given, the plain pass is skipped."""
        model, prompts = self.model, self.prompts
        tokens = model.norm_pre(model._pos_embed(model.patch_embed(images)))
        if not prompts:
            return self._pool(model.blocks(tokens))
        if queries is None:
            with torch.no_grad():
                queries = self._pool(model.blocks(tokens)).float()
        if "means" in prompts:
            with torch.autocast(queries.device.type, enabled=False):
                chosen = select_prompts(queries, prompts).to(tokens.dtype)
            first = model.num_prefix_tokens
            return self._pool(model.blocks(torch.cat([tokens[:, :first], chosen, tokens[:, first:]], 1)))

        prefixes = combine_components(queries, prompts)
        for block, prefix in zip(model.blocks, prefixes, strict=False):
            tokens = run_with_prefix(block, tokens, prefix)
        return self._pool(model.blocks[len(prefixes) :](tokens))

    def _pool(self, tokens: Tensor) -> Tensor:
        return self.model.forward_head(self.model.norm(tokens), pre_logits=True)


def combine_components(queries: Tensor, prompts: dict[str, Tensor]) -> Tensor:
    """Compute CODA-Prompt's (L, n, length, d) prompts for (n, d) queries: Σₘ cos(q ⊙ attentionₘ, keyₘ) · componentₘ."""
    attended = functional.normalize(queries[None, :, None] * prompts["attention"][:, None], dim=-1)  # (L, n, M, d)
    weights = torch.einsum("lnmd,lmd->lnm", attended, functional.normalize(prompts["keys"], dim=-1))
    return torch.einsum("lnm,lmpd->lnpd", weights, prompts["components"])


def select_prompts(queries: Tensor, prompts: dict[str, Tensor]) -> Tensor:
    """Choose PromptCCD's (n, top, d) prompts: the means of the most probable Gaussians for each normalised query."""
    means, variances = prompts["means"], prompts["variances"]
    offsets = functional.normalize(queries)[:, None] - means  # (n, K, d)
    log_joint = prompts["shares"].log() - (offsets.square() / variances + variances.log()).sum(2) / 2
    return means[log_joint.topk(min(int(prompts["top"]), len(means))).indices]


def run_with_prefix(block: Any, tokens: Tensor, prefix: Tensor) -> Tensor:
    """Run a block with an (n, length, d) prefix, whose first half joins the keys and whose second joins the values."""
    attention = block.attn
    count, _, width = tokens.shape

    def by_head(rows: Tensor, parts: int) -> Tensor:
        """Reshape (n, t, parts · d) to (parts, n, heads, t, d / heads)."""
        return rows.view(count, -1, parts, attention.num_heads, width // attention.num_heads).permute(2, 0, 3, 1, 4)

    queries, keys, values = by_head(attention.qkv(block.norm1(tokens)), 3)
    more_keys, more_values = by_head(torch.cat(prefix.to(keys.dtype).chunk(2, 1), 2), 2)
    keys = attention.k_norm(torch.cat([more_keys, keys], 2))
    values = torch.cat([more_values, values], 2)
    queries = attention.q_norm(queries)
    if attention.fused_attn:
        attended = functional.scaled_dot_product_attention(queries, keys, values)
    else:
        attended = (attention.scale * queries @ keys.mT).softmax(-1) @ values

    tokens = tokens + block.ls1(attention.proj(attended.transpose(1, 2).reshape(tokens.shape)))
    return tokens + block.ls2(block.mlp(block.norm2(tokens)))
