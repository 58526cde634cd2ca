"""Loading a checkpoint in full or not at all: no parameter stays random, and no part of its backbone is left out."""

import argparse
import re
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import fac.backbone.any_torchvision  # noqa: F401

import torch
from safetensors.torch import load_file
from timm.models import vision_transformer

from fac.backbone.transformers_layout import Tensors, from_transformers
from fac.core.errors import FacError

_WRAPPERS = ("teacher", "state_dict", "model")  # DINO and iBOT evaluate the teacher
_REGISTERS = ("reg_token", "register_tokens", "storage_tokens")  # in timm, DINOv2 and DINOv3
_DINO_SIZES = {384: "small", 768: "base", 1024: "large", 1536: "giant"}  # by width
# Parts that change the features, and that an architecture without them may have no attribute for.
_OPTIONAL_PARTS = ("cls_token", "dist_token", "pos_embed", "rel_pos_bias", "rope", "embeddings", "encoder")
# Words in the names of parts that come after the features, or serve training alone.
_NOT_BACKBONE = re.compile(
    r"head|classifier|^fc$|pooler|proj|pred|decoder|mask|masked_embed|prototype|loss|criterion|queue|text|logit|aux",
    re.IGNORECASE,
)


class _FitError(Exception):
    """Says how a checkpoint does not fit the model, and what to do."""

    def __init__(self, detail: str, fix: str = "pass the --backbone that it was trained as") -> None:
        super().__init__(f"{detail}; {fix}")


def load_weights(
    model: torch.nn.Module, path: Path, *, name: str, classifier: tuple[str, ...], antialias: bool, strict: bool
) -> None:
    """Load a checkpoint in timm's layout, its authors', OpenCLIP's or Transformers'. Heads are left out.

    ``antialias`` is for a ViT's grid of positions, where it must be resampled. Unless ``strict``, any tensor
    that the model has no place for is left out too.
    """
    try:
        tensors = _convert(_read(path), model, antialias=antialias, strict=strict)
        _check_filled(tensors, model)
        unknown = _check_extras(tensors, model, classifier) if strict else []
    except _FitError as error:
        raise FacError(f"{path} does not fit {name}: {error}") from error
    if unknown:
        warnings.warn(
            f"{name} has no place for {', '.join(unknown)} in {path}, and runs without; "
            "unless that is a head, pass the --backbone that it was trained as",
            stacklevel=1,
        )
    model.load_state_dict(tensors, strict=False)


def _read(path: Path) -> Tensors:
    try:
        # Training checkpoints carry their arguments, which are plain data.
        with torch.serialization.safe_globals([argparse.Namespace]):
            is_safetensors = path.suffix == ".safetensors"
            content: Any = load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
        for wrapper in _WRAPPERS:
            if isinstance(content.get(wrapper), Mapping):
                content = content[wrapper]
        tensors = {key: value for key, value in content.items() if torch.is_tensor(value)}
        return {re.sub(r"^(module\.|backbone\.)+", "", key): tensor for key, tensor in tensors.items()}
    except Exception as error:  # a file that is no checkpoint can fail anywhere in the unpickler
        raise FacError(
            f"{path} is damaged, or holds more than tensors; give a .safetensors file or a saved state_dict"
        ) from error


def _convert(tensors: Tensors, model: torch.nn.Module, *, antialias: bool, strict: bool) -> Tensors:
    """Convert a checkpoint's tensors to the model's layout."""
    try:
        tensors = from_transformers(tensors)
        unsupported = _find_unsupported(tensors, model)
        if strict:
            _check_unneeded(unsupported, has_positions="pos_embed" in tensors)
        tensors = {key: tensor for key, tensor in tensors.items() if key not in unsupported}
        if not isinstance(model, vision_transformer.VisionTransformer):
            convert = getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None)
            return convert(tensors, model) if convert else tensors
        if "register_tokens" in tensors:
            tensors.setdefault("mask_token", torch.empty(0))  # by which timm knows DINOv2's layout
        return vision_transformer.checkpoint_filter_fn(tensors, model, adapt_layer_scale=True, antialias=antialias)
    except (KeyError, RuntimeError, AssertionError, ValueError, AttributeError) as error:
        raise _FitError("its layout or shapes are of another architecture") from error


def _find_unsupported(tensors: Tensors, model: torch.nn.Module) -> Tensors:
    """Find registers and DINOv3's biases that the model lacks. timm's conversions would drop them, or fail on them."""
    parts = {key.rpartition(".")[2] for key in model.state_dict()}
    is_dinov3 = "storage_tokens" in tensors
    if parts.isdisjoint(_REGISTERS):
        return {key: tensors[key] for key in _REGISTERS if key in tensors}
    if is_dinov3 and "q_bias" not in parts:
        return {key: tensor for key, tensor in tensors.items() if key.endswith("qkv.bias")}
    return {}


def _check_unneeded(unsupported: Tensors, *, has_positions: bool) -> None:
    """Refuse unsupported tensors that would change the features, and name a backbone that has them."""
    for key, tensor in unsupported.items():
        if key in _REGISTERS:
            size = _DINO_SIZES.get(tensor.shape[-1], "small")
            fitting = f"vit_{size}_patch14_reg4_dinov2" if has_positions else f"vit_{size}_patch16_dinov3"
            raise _FitError("it has register tokens", f"pass a backbone with registers, as in --backbone {fitting}")
        query_bias, _, value_bias = tensor.chunk(3)  # DINOv3 masks out that of the keys
        if query_bias.any() or value_bias.any():
            fitting = f"vit_{_DINO_SIZES.get(len(query_bias), 'small')}_patch16_dinov3_qkvb"
            raise _FitError(f"it has {key}", f"pass a backbone with such biases, as in --backbone {fitting}")


def _check_filled(tensors: Tensors, model: torch.nn.Module) -> None:
    expected = model.state_dict()
    if missing := [key for key in expected if key not in tensors and not key.endswith("num_batches_tracked")]:
        raise _FitError(f"{len(missing)} of {len(expected)} tensors are missing, such as {missing[0]}")
    for key, tensor in tensors.items():
        if key in expected and tensor.shape != expected[key].shape:
            raise _FitError(f"{key} has shape {tuple(tensor.shape)}, not {tuple(expected[key].shape)}")


def _check_extras(tensors: Tensors, model: torch.nn.Module, classifier: tuple[str, ...]) -> list[str]:
    """Refuse left-over tensors of a backbone. Return the left-over parts that are neither backbone nor head."""
    expected = model.state_dict()
    filled = {key.partition(".")[0] for key in expected}
    unknown = set()
    for key in tensors:
        if key in expected or key.startswith(classifier):
            continue
        part = key.partition(".")[0]
        if part not in filled and _NOT_BACKBONE.search(part):
            continue
        # timm leaves None or an identity where a variant goes without a part.
        is_switched_off = isinstance(getattr(model, part, model), torch.nn.Identity | None)
        if part in filled or is_switched_off or part in _OPTIONAL_PARTS:
            raise _FitError(f"it has {key}, which that architecture lacks")
        unknown.add(part)
    return sorted(unknown)
