"""Looking up a backbone by name: how timm builds it, its preprocessing, and where its weights are published."""

import json
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import fac.backbone.any_torchvision  # noqa: F401

import timm
from timm.data import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD
from timm.models import PretrainedCfg, get_pretrained_cfg, split_model_name_tag

from fac.backbone.catalogue import CATALOGUE, CatalogueEntry
from fac.backbone.hub import HubFile, download, sort_cached_first
from fac.core.errors import FacError
from fac.core.recipe import CropMode, Interpolation

_HUB = "hf-hub:"
_TIMM_CONFIG, _OPEN_CLIP_CONFIG = "config.json", "open_clip_config.json"
_TIMM_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_OPEN_CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
_BY_ARCHITECTURE = "give its architecture's name in timm as --backbone, and its checkpoint as --weights"

# OpenCLIP's own ViT, where its configuration does not say otherwise.
_CLIP_VIT: dict[str, Any] = {"layers": 12, "width": 768, "head_width": 64, "mlp_ratio": 4, "patch_size": 16}
# Its other options are off unless they are given, except for these.
_CLIP_DEFAULTS = {"pool_type": "tok", "pos_embed_type": "learnable"}
# Those that leave the class token as it is, or are read elsewhere.
_CLIP_IGNORED = ("image_size", "patch_dropout", "output_tokens", "final_ln_after_pool", "attn_pooler_", "timm_")


@dataclass(frozen=True)
class Blueprint:
    timm_name: str  # for `timm.create_model`
    architecture: str
    config: PretrainedCfg
    weights: list[HubFile]  # alternatives, of which any one will do
    arguments: dict[str, Any] = field(default_factory=dict)
    pooling: str | None = None  # its authors' pooling, if that differs from timm's


def find_blueprint(name: str) -> Blueprint:
    """Look up a name from the catalogue, a name in timm, or ``hf-hub:OWNER/NAME``."""
    if name.startswith(_HUB):
        return _from_hub(name)
    entry = CATALOGUE.get(name, CatalogueEntry(name.removeprefix("timm/")))
    config = _find_timm_config(entry.timm_name, name)
    if entry.repository:
        repositories = filter(None, [entry.repository, entry.earlier_repository])
        weights = [HubFile(repository, _TIMM_WEIGHTS[0]) for repository in repositories]
    else:
        weights = _list_timm_weights(config.hf_hub_id, config) if config.hf_hub_id else []
    architecture, _ = split_model_name_tag(entry.timm_name)
    return Blueprint(entry.timm_name, architecture, config, weights, pooling=_find_authors_pooling(architecture))


def _find_timm_config(timm_name: str, name: str) -> PretrainedCfg:
    try:
        if timm.is_model(timm_name):
            return get_pretrained_cfg(timm_name) or PretrainedCfg()
    except RuntimeError:  # a known architecture with an unknown tag
        pass
    if close := get_close_matches(name, [*CATALOGUE, *timm.list_models(), *timm.list_pretrained()], n=1, cutoff=0.8):
        fix = f"did you mean {close[0]!r}?"
    else:
        fix = f"choose from {', '.join(CATALOGUE)}, or give a timm name or {_HUB}OWNER/NAME"
    raise FacError(f"unknown backbone {name!r}; {fix}")


def _list_timm_weights(repository: str, config: PretrainedCfg) -> list[HubFile]:
    filenames = [config.hf_hub_filename] if config.hf_hub_filename else _TIMM_WEIGHTS
    return [HubFile(repository, filename) for filename in filenames]


def _find_authors_pooling(architecture: str) -> str | None:
    """timm takes the mean of DINOv3's patches, whereas its authors take the class token."""
    return "token" if "_dinov3" in architecture else None


def _from_hub(name: str) -> Blueprint:
    repository = name.removeprefix(_HUB)
    problem = f"could not download a configuration from huggingface.co/{repository}; check the name and the connection"
    for file in sort_cached_first(HubFile(repository, filename) for filename in (_TIMM_CONFIG, _OPEN_CLIP_CONFIG)):
        try:
            path = download(file)
        except FacError:
            continue
        try:
            content = json.loads(path.read_bytes())
            if file.filename == _OPEN_CLIP_CONFIG:
                return _check_supported(_from_open_clip(content, repository))
            if "architecture" in content:
                return _check_supported(_from_timm(content, repository, path.parent))
        except (ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise FacError(f"the {file.filename} of {name} cannot be used ({error}); {_BY_ARCHITECTURE}") from error
        problem = f"{name} is in the layout of neither timm nor OpenCLIP; {_BY_ARCHITECTURE}"
    raise FacError(problem)


def _check_supported(blueprint: Blueprint) -> Blueprint:
    config = blueprint.config
    if not timm.is_model(blueprint.architecture):
        raise FacError(f"timm {timm.__version__} has no architecture {blueprint.architecture!r}; upgrade timm")
    if config.crop_mode not in get_args(CropMode) or config.interpolation not in get_args(Interpolation):
        raise ValueError(f"it resizes by {config.crop_mode}, {config.interpolation}")
    return blueprint


def _from_timm(content: dict[str, Any], repository: str, folder: Path) -> Blueprint:
    """Read a repository in timm's layout. timm takes the architecture's arguments from the cached folder itself."""
    given = content.get("pretrained_cfg", content)  # older repositories have it at the top
    config = PretrainedCfg(**{key.name: given[key.name] for key in fields(PretrainedCfg) if key.name in given})
    architecture = content["architecture"]
    has_own_pooling = content.get("num_classes") or "global_pool" in (content.get("model_args") or {})
    pooling = None if has_own_pooling else _find_authors_pooling(architecture)
    weights = _list_timm_weights(repository, config)
    return Blueprint(f"local-dir:{folder}", architecture, config, weights, pooling=pooling)


def _from_open_clip(content: dict[str, Any], repository: str) -> Blueprint:
    """Describe the image tower of an OpenCLIP model. As in timm's own CLIP models, its projection is left out."""
    model = content["model_cfg"]
    tower = model["vision_cfg"]
    pooling = None
    if architecture := tower.get("timm_model_name"):
        arguments = {}
        if tower.get("timm_model_kwargs"):
            raise ValueError("it sets timm_model_kwargs")
        pool = tower.get("timm_pool", "avg")
        if pool in ("abs_attn", "rot_attn"):
            raise ValueError(f"it pools by {pool}")
        # OpenCLIP changes the pooling afterwards where it adds a projection, which leaves the last norm in place.
        if tower.get("timm_proj", "linear") in ("linear", "mlp"):
            pooling = pool or None
        else:
            arguments["global_pool"] = pool
    else:
        architecture = "vit_base_patch16_clip_224"
        arguments = _clip_vit_arguments(tower) | {"act_layer": "quick_gelu" if model.get("quick_gelu") else "gelu"}

    preprocessing = content.get("preprocess_cfg", {})
    resize_mode = preprocessing.get("resize_mode", "shortest")
    size = tower.get("image_size", 224)
    side = size[-1] if isinstance(size, list) else size
    config = replace(
        get_pretrained_cfg(architecture) or PretrainedCfg(),
        input_size=(3, side, side),
        crop_pct=1,
        crop_mode="center" if resize_mode == "shortest" else resize_mode,
        interpolation="bilinear" if preprocessing.get("interpolation") == "bilinear" else "bicubic",
        mean=preprocessing.get("mean") or OPENAI_CLIP_MEAN,
        std=preprocessing.get("std") or OPENAI_CLIP_STD,
    )
    weights = [HubFile(repository, filename) for filename in _OPEN_CLIP_WEIGHTS]
    return Blueprint(architecture, architecture, config, weights, arguments, pooling)


def _clip_vit_arguments(tower: dict[str, Any]) -> dict[str, Any]:
    """Translate the configuration of OpenCLIP's ViT into timm's arguments, and refuse options that timm lacks."""
    for option, value in tower.items():
        if value and value != _CLIP_DEFAULTS.get(option) and not option.startswith((*_CLIP_VIT, *_CLIP_IGNORED)):
            raise ValueError(f"it sets {option}")
    shape = _CLIP_VIT | tower
    if isinstance(shape["layers"], list):
        raise ValueError("its image tower is a ResNet")
    return {
        "depth": shape["layers"],
        "embed_dim": shape["width"],
        "num_heads": shape["width"] // shape["head_width"],
        "mlp_ratio": shape["mlp_ratio"],
        "patch_size": shape["patch_size"],
    }
