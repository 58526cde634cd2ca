"""The backbone at work for a store: opening it, adapting it once, and embedding. Imports torch."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from fac.backbone.adapt import Tokens, tune_last_block
from fac.backbone.catalogue import DEFAULT_BACKBONE
from fac.backbone.encoder import Batch, Encoder
from fac.backbone.hardware import choose_hardware
from fac.backbone.loading import load_backbone
from fac.core.digests import array_digest, digest, labels_digest
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.recipe import Adaptation, AdaptSettings
from fac.core.types import Item
from fac.store.shards import Shards
from fac.store.spaces import Origin, Space
from fac.uses.backbone_choice import BackboneChoice

# Called with the hashes of some images and a row for each.
Sink = Callable[[Sequence[str], np.ndarray], None]
# Why each image that could not be read failed, by hash.
Failures = dict[str, str]

_FINISHED_AT_ONCE = 64


def new_encoder(choice: BackboneChoice, *, adapt: bool, device: str, precision: str) -> Encoder:
    hardware = choose_hardware(device, precision)
    network, recipe = load_backbone(choice.name or DEFAULT_BACKBONE, choice.weights, choice.image_size)
    if adapt and network.tunable is None:
        raise FacError(f"no last block to tune was found in {recipe.backbone}; pass --no-adapt")
    return Encoder(network, recipe, hardware)


def stored_encoder(space: Space, weights: Path | None, *, device: str, precision: str) -> Encoder:
    """The backbone that made the space's features. ``weights`` is where its checkpoint lies now, if it moved."""
    hardware, recipe = choose_hardware(device, precision), space.origin().recipe
    if recipe is None:
        raise FacError(f"the space {space.name!r} holds imported features and has no backbone; give a feature file")
    weights = weights or (Path(recipe.weights_path) if recipe.weights_path else None)
    network, loaded = load_backbone(recipe.backbone, weights, recipe.image_size)
    if loaded.weights_sha256 != recipe.weights_sha256:
        raise FacError(
            f"the weights of {weights or recipe.backbone} have changed since the space {space.name!r} was made; "
            "pass the earlier ones with --weights, or extract into another --space"
        )
    encoder = Encoder(network, replace(recipe, weights_path=loaded.weights_path), hardware)
    if recipe.adaptation:
        encoder.load_tuned_parameters(space.adapter())
    return encoder


def embed(encoder: Encoder, items: Sequence[Item], sink: Sink, description: str, progress: Progress) -> Failures:
    return _drain(encoder.features(items), sink, progress(description, len(items), "images"))


def finish_from_tokens(encoder: Encoder, space: Space, items: Sequence[Item], sink: Sink) -> list[Item]:
    """Embed the items whose trunk output adapting left behind. Returns the others."""
    cache = _token_cache(encoder, space, view=0, seed=0)
    cached = [item.hash for item in items if item.hash in cache]
    for start in range(0, len(cached), _FINISHED_AT_ONCE):
        hashes = cached[start : start + _FINISHED_AT_ONCE]
        sink(hashes, encoder.finish(cache.read(hashes)))
    return [item for item in items if item.hash not in cache]


def adapt_once(
    encoder: Encoder, space: Space, labelled: Sequence[Item], settings: AdaptSettings, progress: Progress
) -> Origin:
    """Tune the encoder's last block, and make it the backbone of the new ``space``."""
    caches = [_token_cache(encoder, space, view=view, seed=settings.seed) for view in range(settings.views)]
    distinct = list({item.hash: item for item in labelled}.values())
    image_bytes = 2 * encoder.network.token_values
    _check_room(space, image_bytes * sum(item.hash not in cache for cache in caches for item in distinct))
    for view, cache in enumerate(caches):
        pending = [item for item in distinct if item.hash not in cache]
        bar = progress(f"Embedding view {view + 1}" if view else "Embedding session 0", len(pending), "images")
        with cache.appending() as append:
            _drain(encoder.tokens(pending, view=view, seed=settings.seed), append, bar)
    usable = [item for item in labelled if all(item.hash in cache for cache in caches)]
    names, classes = np.unique([item.label for item in usable], return_inverse=True)
    tokens = _token_reader(caches, [item.hash for item in usable], image_bytes)
    tune_last_block(encoder, tokens, classes, settings, progress)
    tuned = encoder.tuned_parameters()
    adaptation = Adaptation(settings, len(names), len(usable), labels_digest(usable), array_digest(*tuned.values()))
    origin = Origin(encoder.network.width, replace(encoder.recipe, adaptation=adaptation))
    space.describe(origin, tuned)
    return origin


def _drain(batches: Iterable[Batch], sink: Sink, bar: AbstractContextManager[Callable[[int], None]]) -> Failures:
    failures: Failures = {}
    with bar as advance:
        for batch in batches:
            if batch.items:
                sink([item.hash for item in batch.items], batch.rows)
            failures |= {item.hash: reason for item, reason in batch.failures}
            advance(len(batch.items) + len(batch.failures))
    return failures


def _token_cache(encoder: Encoder, space: Space, *, view: int, seed: int) -> Shards:
    trunk = replace(encoder.recipe, adaptation=None).digest()
    return space.tokens(digest(trunk, view, seed if view else 0))


def _token_reader(caches: Sequence[Shards], hashes: Sequence[str], image_bytes: int) -> Tokens:
    if image_bytes * len(hashes) * len(caches) > psutil.virtual_memory().available / 2:
        return lambda view, images: caches[view].read([hashes[image] for image in images])
    loaded = [cache.read(hashes) for cache in caches]
    return lambda view, images: loaded[view][images]


def _check_room(space: Space, needed: int) -> None:
    nearest = next(folder for folder in (space.folder, *space.folder.parents) if folder.exists())
    if needed > (free := shutil.disk_usage(nearest).free):
        raise FacError(
            f"adapting needs {needed / 1e9:.1f} GB of scratch space in {nearest}, which has {free / 1e9:.1f} GB; "
            "free some, lower --image-size, or pass --no-adapt"
        )
