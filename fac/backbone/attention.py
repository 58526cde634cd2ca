import torch
from timm.layers import Attention
from torch import nn


class _Centre(nn.Module):
    def forward(self, keys: torch.Tensor) -> torch.Tensor:
        return keys - keys.mean(-2, keepdim=True)


def unfuse_attention(network: nn.Module) -> None:
    """Use plain products, which in bfloat16 on a CPU are faster than torch's fused attention.

    They round the scores. Taking the mean key from every key changes no softmax, and keeps the
    scores small enough that little is lost.
    """
    for module in list(network.modules()):
        if type(module) is Attention:
            module.fused_attn = False  # type: ignore[misc]
            module.k_norm = nn.Sequential(module.k_norm, _Centre())
