"""Loading a backbone by name, with the recipe that describes its features."""

from pathlib import Path
from typing import Any

import fac.backbone.any_torchvision  # noqa: F401

import timm

from fac.backbone.blueprints import Blueprint, find_blueprint
from fac.backbone.catalogue import CATALOGUE, CROP, IMAGE_SIZE
from fac.backbone.hub import download, sort_cached_first
from fac.backbone.split import RelativeVit, SplitNetwork, split
from fac.backbone.weights import load_weights
from fac.core.errors import FacError
from fac.core.files import file_digest
from fac.core.recipe import Recipe

_SIZES = range(16, 1025)  # pixels: from one ViT patch to a round number that bounds the memory


def load_backbone(
    name: str, weights: Path | None, image_size: int | None, *, earlier: Recipe | None = None
) -> tuple[SplitNetwork, Recipe]:
    """Load a network. Given an ``earlier`` recipe, it is built as it was then, so that new and stored features agree.

    A recipe has revision 2 only if that builds the network differently from revision 1: a `RelativeVit` is split
    before its last block, which changes the cached tokens, and DINOv2 with registers antialiases its position grid.
    """
    blueprint = find_blueprint(name)
    config: Any = blueprint.config
    default_size = IMAGE_SIZE if name in CATALOGUE else config.input_size[-1]
    crop = CROP if name in CATALOGUE else min(config.crop_pct, 1)
    size = default_size if image_size is None else image_size
    if size not in _SIZES:
        raise FacError(f"the image size cannot be {size}; give {_SIZES[0]} to {_SIZES[-1]} pixels")
    if weights and not weights.is_file():
        raise FacError(f"the weights {weights} are not there; pass --weights with the checkpoint's path")
    path, sha256 = (weights, file_digest(weights)) if weights else _fetch_weights(blueprint, name, earlier)

    is_revised = earlier is None or earlier.revision > 1
    # As their authors do: DINO, and DINOv2 without registers, go without the antialiasing that timm adds.
    antialias = is_revised and "reg4_dinov2" in blueprint.architecture
    # Weights that made features stay in use, and timm vouches for those that it lists under a name.
    strict = earlier is None and (weights is not None or name.startswith("hf-hub:"))
    classifier = (config.classifier,) if isinstance(config.classifier, str) else tuple(config.classifier or ())
    try:
        model = _build(blueprint, size, name, earlier)
        _check_patches(model, size, name)
        load_weights(model, path, name=name, classifier=classifier, antialias=antialias, strict=strict)
        is_relative = isinstance(model, RelativeVit)
        network = split(model.eval().requires_grad_(False), size, uncut=is_relative and not is_revised)
    except (RuntimeError, AssertionError) as error:
        raise FacError(f"{name} does not run at {size} px ({error}); try --image-size {default_size}") from error
    return network, Recipe(
        backbone=name,
        weights_path=str(weights.absolute()) if weights else None,
        weights_sha256=sha256,
        image_size=size,
        crop=float(crop),
        mean=tuple(map(float, config.mean)),
        std=tuple(map(float, config.std)),
        pooling=_pooling(model),
        crop_mode=config.crop_mode,
        interpolation=config.interpolation,
        revision=2 if is_revised and (is_relative or antialias) else 1,
    )


def _build(blueprint: Blueprint, size: int, name: str, earlier: Recipe | None) -> Any:
    img_size = size if blueprint.config.fixed_input_size else None
    arguments = dict(blueprint.arguments)
    if timm.models.is_model_in_modules(blueprint.architecture, ["vision_transformer"]):
        arguments["weight_init"] = "skip"  # it takes as long as loading, which must fill every parameter
    try:
        model: Any = timm.create_model(blueprint.timm_name, num_classes=0, img_size=img_size, **arguments)
    except (TypeError, ValueError) as error:  # a repository's configuration may have been written by a later timm
        raise FacError(f"timm cannot build {name} at {size} px ({error}); check the size, or upgrade timm") from error
    keeps_timm_pooling = earlier is not None and earlier.pooling == _pooling(model) != "head"  # which names no pooling
    if blueprint.pooling and not keeps_timm_pooling:
        model.reset_classifier(0, blueprint.pooling)
    return model


def _pooling(model: Any) -> str:
    pooling = getattr(model, "global_pool", None)
    return pooling if isinstance(pooling, str) else getattr(pooling, "pool_type", "head")


def _fetch_weights(blueprint: Blueprint, name: str, earlier: Recipe | None) -> tuple[Path, str]:
    """Return a published checkpoint and its SHA-256. Of several, prefer the one that made the earlier features."""
    if not blueprint.weights:
        raise FacError(f"{name} has no published weights; pass --weights PATH")
    found = []
    errors = []
    for file in sort_cached_first(blueprint.weights):
        try:
            path = download(file)
        except FacError as error:
            errors.append(error)
            continue
        sha256 = file_digest(path)
        if earlier is None or sha256 == earlier.weights_sha256:
            return path, sha256
        found.append((path, sha256))
    if not found:
        raise errors[0]
    return found[0]  # the caller says that they have changed


def _check_patches(model: object, size: int, name: str) -> None:
    patch = getattr(getattr(model, "patch_embed", None), "patch_size", None)
    if isinstance(patch, tuple) and size % patch[0]:
        nearest = max(round(size / patch[0]), 2) * patch[0]
        raise FacError(
            f"{name} cuts images into patches of {patch[0]} px; give a multiple, as in --image-size {nearest}"
        )
