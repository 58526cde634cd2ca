"""One way from a backbone's name to a loaded network and the recipe that describes it."""

from difflib import get_close_matches
from pathlib import Path

import timm
from timm.models import PretrainedCfg, get_pretrained_cfg

from fac.backbone.catalogue import CATALOGUE, CROP, IMAGE_SIZE, CatalogueEntry
from fac.backbone.split import SplitNetwork, split
from fac.backbone.weights import download, load_weights
from fac.core.errors import FacError
from fac.core.files import file_digest
from fac.core.recipe import Recipe

_SIZES = range(16, 1025)  # pixels: from one ViT patch to a round number that bounds the memory


def load_backbone(name: str, weights: Path | None, image_size: int | None) -> tuple[SplitNetwork, Recipe]:
    entry = CATALOGUE.get(name, CatalogueEntry(name.removeprefix("timm/")))
    config = _timm_config(entry.timm_name, name)
    usual_size = IMAGE_SIZE if name in CATALOGUE else config.input_size[-1]
    crop = CROP if name in CATALOGUE else min(config.crop_pct, 1)
    size = usual_size if image_size is None else image_size
    if size not in _SIZES:
        raise FacError(f"the image size cannot be {size}; give {_SIZES[0]} to {_SIZES[-1]} pixels")
    path = weights or _published_weights(entry, config, name)
    if not path.is_file():
        raise FacError(f"the weights {path} are not there; pass --weights with the checkpoint's path")
    try:
        model = timm.create_model(entry.timm_name, num_classes=0, img_size=size if config.fixed_input_size else None)
        _check_patches(model, size, name)
        classifier = (config.classifier,) if isinstance(config.classifier, str) else tuple(config.classifier or ())
        load_weights(model, path, name=name, classifier=classifier)
        network = split(model.eval().requires_grad_(False), size)
    except (RuntimeError, AssertionError) as error:
        raise FacError(f"{name} does not run at {size} px ({error}); try --image-size {usual_size}") from error
    pooling = getattr(model, "global_pool", None)
    return network, Recipe(
        backbone=name,
        weights_path=str(weights.absolute()) if weights else None,
        weights_sha256=file_digest(path),
        image_size=size,
        crop=float(crop),
        mean=tuple(map(float, config.mean)),
        std=tuple(map(float, config.std)),
        pooling=pooling if isinstance(pooling, str) else getattr(pooling, "pool_type", "head"),
    )


def _timm_config(timm_name: str, name: str) -> PretrainedCfg:
    try:
        if timm.is_model(timm_name):
            return get_pretrained_cfg(timm_name) or PretrainedCfg()
    except RuntimeError:  # a known architecture with an unknown tag
        pass
    close = get_close_matches(name, [*CATALOGUE, *timm.list_models(), *timm.list_pretrained()], n=1, cutoff=0.8)
    fix = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(CATALOGUE)}, or give a timm name"
    raise FacError(f"unknown backbone {name!r}; {fix}")


def _published_weights(entry: CatalogueEntry, config: PretrainedCfg, name: str) -> Path:
    if not (repository := entry.repository or config.hf_hub_id):
        raise FacError(f"{name} has no published weights; pass --weights PATH")
    return download(repository, config.hf_hub_filename or "model.safetensors")


def _check_patches(model: object, size: int, name: str) -> None:
    patch = getattr(getattr(model, "patch_embed", None), "patch_size", None)
    if isinstance(patch, tuple) and size % patch[0]:
        nearest = max(round(size / patch[0]), 2) * patch[0]
        raise FacError(
            f"{name} cuts images into patches of {patch[0]} px; give a multiple, as in --image-size {nearest}"
        )
