"""Renaming the tensors of a ViT that Transformers saved to their authors' names, which timm can read."""

import re

import torch

Tensors = dict[str, torch.Tensor]

_CLASS_TOKEN = "embeddings.cls_token"
_RENAMINGS = [
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.patch_embeddings(\.projection)?", "patch_embed.proj"),
    (r"^embeddings\.(\w+_tokens?)$", r"\1"),
    (r"^(encoder\.|model\.)?layers?\.", "blocks."),
    (r"^layernorm", "norm"),
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"attention\.(attention\.)?([qkv])(uery|ey|alue|_proj)", r"attn.\2"),
    (r"attention\.(output\.dense|o_proj)", "attn.proj"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
    (r"intermediate\.dense|mlp\.weights_in", "mlp.fc1"),
    (r"output\.dense|mlp\.weights_out|mlp\.down_proj", "mlp.fc2"),
    (r"mlp\.gate_proj", "mlp.w1"),
]
_SIGLIP_PROBE = "head.probe"
_SIGLIP_RENAMINGS = [
    (r"^embeddings\.position_embedding\.weight", "pos_embed"),
    (r"^embeddings\.patch_embedding", "patch_embed.proj"),
    (r"^encoder\.layers", "blocks"),
    (r"layer_norm|post_layernorm|layernorm", "norm"),
    (r"self_attn\.([qkv])_proj", r"attn.\1"),
    (r"self_attn\.out_proj", "attn.proj"),
    (r"^head\.probe", "attn_pool.latent"),
    (r"^head\.attention\.out_proj", "attn_pool.proj"),
    (r"^head", "attn_pool"),
]


def from_transformers(tensors: Tensors) -> Tensors:
    """Convert a checkpoint of ViT, MAE, DINOv2, DINOv3 or SigLIP. One in any other layout is returned as it is."""
    if probe := next((key for key in tensors if key.endswith(_SIGLIP_PROBE)), None):
        return _from_siglip(tensors, probe.removesuffix(_SIGLIP_PROBE))
    # A model with a head keeps its backbone under a prefix, such as "vit.".
    prefix = next((key.removesuffix(_CLASS_TOKEN) for key in tensors if key.endswith(_CLASS_TOKEN)), None)
    if prefix is None:
        return tensors
    is_gated = any("gate_proj" in key for key in tensors)
    renamed = _rename(tensors, prefix, [*_RENAMINGS, (r"mlp\.up_proj", "mlp.w2" if is_gated else "mlp.fc1")])
    if "register_tokens" in renamed and "pos_embed" not in renamed:  # DINOv3, whose positions are rotary
        renamed["storage_tokens"] = renamed.pop("register_tokens")
    return renamed


def _from_siglip(tensors: Tensors, prefix: str) -> Tensors:
    """Convert SigLIP's image tower, which pools by attention."""
    renamed = _rename({key: tensors[key] for key in tensors if key.startswith(prefix)}, prefix, _SIGLIP_RENAMINGS)
    renamed["pos_embed"] = renamed["pos_embed"][None]
    for kind in ("weight", "bias"):
        query, keys, values = renamed.pop(f"attn_pool.attention.in_proj_{kind}").chunk(3)
        renamed[f"attn_pool.q.{kind}"] = query
        renamed[f"attn_pool.kv.{kind}"] = torch.cat([keys, values])
    return renamed


def _rename(tensors: Tensors, prefix: str, renamings: list[tuple[str, str]]) -> Tensors:
    """Apply the renamings, and join each block's queries, keys and values into one tensor."""
    renamed = {}
    for key, tensor in tensors.items():
        key = key.removeprefix(prefix)
        for pattern, replacement in renamings:
            key = re.sub(pattern, replacement, key)
        renamed[key] = tensor

    for key in [key for key in renamed if ".attn.q." in key]:
        if key.endswith("bias"):  # DINOv3 has none for its keys
            renamed.setdefault(key.replace(".q.", ".k."), torch.zeros_like(renamed[key]))
        parts = [renamed.pop(key.replace(".q.", part)) for part in (".q.", ".k.", ".v.")]
        renamed[key.replace(".q.", ".qkv.")] = torch.cat(parts)
    return renamed
