"""Finding a checkpoint, and loading all of it or failing: no parameter is ever left random."""

import argparse
import logging
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from timm.models import vision_transformer

from fac.core.errors import FacError

Tensors = dict[str, torch.Tensor]

_WRAPPERS = ("teacher", "state_dict", "model")  # DINO and iBOT evaluate the teacher
_TRANSFORMERS_TO_TIMM = [
    (r"^embeddings\.cls_token", "cls_token"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^encoder\.layer", "blocks"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
    (r"^layernorm", "norm"),
]


def download(repository: str, filename: str) -> Path:
    """A file from the Hugging Face Hub. Once it is cached, the network is not asked again."""
    if isinstance(cached := try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    # The hub logs each retry, and advice about tokens, where one clear line is wanted.
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(repository, filename))
    except Exception as error:  # the hub passes on whatever its HTTP library raises
        raise FacError(
            f"could not download {filename} from huggingface.co/{repository} ({type(error).__name__}); "
            "check the connection, or fetch that file on another machine and pass --weights PATH"
        ) from error
    finally:
        log.setLevel(level)


def load_weights(model: torch.nn.Module, path: Path, *, name: str, classifier: tuple[str, ...]) -> None:
    """Load a checkpoint in timm's, its authors' or (DINOv2) transformers' layout. Heads are left out."""

    def mismatch(detail: str) -> FacError:
        return FacError(f"{path} does not fit {name}: {detail}; pass the --backbone that it was trained as")

    tensors = _read(path)
    expected = model.state_dict()
    try:
        tensors = _for_model(tensors, model)
    except (KeyError, RuntimeError, AssertionError, ValueError, AttributeError) as error:
        raise mismatch("its layout or shapes are of another architecture") from error
    if missing := [key for key in expected if key not in tensors and not key.endswith("num_batches_tracked")]:
        raise mismatch(f"{len(missing)} of {len(expected)} tensors are missing, such as {missing[0]}")
    body = {key.partition(".")[0] for key in expected} | {"reg_token"}
    for key, tensor in tensors.items():
        if key in expected and tensor.shape != expected[key].shape:
            raise mismatch(f"{key} has shape {tuple(tensor.shape)}, not {tuple(expected[key].shape)}")
        if key not in expected and key.partition(".")[0] in body and not key.startswith(classifier):
            raise mismatch(f"it has {key}, which that architecture lacks")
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


def _for_model(tensors: Tensors, model: torch.nn.Module) -> Tensors:
    if "embeddings.cls_token" in tensors:
        tensors = _from_transformers(tensors)
    if isinstance(model, vision_transformer.VisionTransformer):
        # DINO and DINOv2 resample their position grid without the antialiasing that timm adds.
        return vision_transformer.checkpoint_filter_fn(tensors, model, adapt_layer_scale=True, antialias=False)
    convert = getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None)
    return convert(tensors, model) if convert else tensors


def _from_transformers(tensors: Tensors) -> Tensors:
    """In timm's names, with the separate query, key and value projections stacked into one."""
    renamed = {}
    for key, tensor in tensors.items():
        for pattern, replacement in _TRANSFORMERS_TO_TIMM:
            key = re.sub(pattern, replacement, key)
        renamed[key] = tensor
    for key in [key for key in renamed if "attention.attention.query" in key]:
        parts = [renamed.pop(key.replace("query", part)) for part in ("query", "key", "value")]
        renamed[key.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    return renamed
