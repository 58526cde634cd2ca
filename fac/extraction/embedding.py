"""The backbone at work for a store: opening it, adapting it once, and embedding. Imports torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from fac.backbone.adapt import tune_last_block
from fac.backbone.catalogue import DEFAULT_BACKBONE
from fac.backbone.encoder import Encoder, Failures, Sink, drain
from fac.backbone.hardware import choose_hardware
from fac.backbone.loading import load_backbone
from fac.core.digests import array_digest, labels_digest
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.recipe import Adaptation, AdaptSettings, Recipe
from fac.core.types import Item, State
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.token_cache import TokenCache
from fac.methods.trainers.losses import cosine_softmax, proxy_anchor
from fac.store.spaces import Origin, Space


def new_encoder(choice: BackboneChoice, *, adapt: bool, device: str, precision: str) -> Encoder:
    hardware = choose_hardware(device, precision)
    network, recipe = load_backbone(choice.name or DEFAULT_BACKBONE, choice.weights, choice.image_size)
    if adapt and network.tunable is None:
        raise FacError(f"no last block to tune was found in {recipe.backbone}; pass --no-adapt")
    return Encoder(network, replace(recipe, fit=choice.fit or "crop"), hardware)


def stored_encoder(space: Space, weights: Path | None, *, device: str, precision: str) -> Encoder:
    """The backbone that made the space's features. ``weights`` is where its checkpoint lies now, if it moved."""
    recipe = space.origin().recipe
    assert recipe is not None
    return reopened_encoder(recipe, space.adapter(), {}, weights, device, precision)


def reopened_encoder(
    recipe: Recipe, adapter: State, tuned: State, weights: Path | None, device: str, precision: str
) -> Encoder:
    """With its adapted last block, and the parameters that a run has ``tuned`` since."""
    hardware = choose_hardware(device, precision)
    weights = weights or (Path(recipe.weights_path) if recipe.weights_path else None)
    network, loaded = load_backbone(recipe.backbone, weights, recipe.image_size)
    if loaded.weights_sha256 != recipe.weights_sha256:
        raise FacError(
            f"the weights of {weights or recipe.backbone} have changed since the features were made; "
            "pass the earlier ones with --weights, or extract into another --space"
        )
    for module, parameters in [(network.tunable, adapter), (network.model, tuned)]:
        if module is not None and parameters:
            module.load_state_dict({name: torch.tensor(array) for name, array in parameters.items()}, strict=False)
    return Encoder(network, replace(recipe, weights_path=loaded.weights_path), hardware)


def embed(
    encoder: Encoder,
    items: Sequence[Item],
    sink: Sink,
    description: str,
    progress: Progress,
    *,
    view: int = 0,
    tokens: Path | None = None,
    keep: bool = False,
) -> Failures:
    """From the ``tokens`` in that folder where there are any. With ``keep``, those of the others are added to it."""
    if tokens:
        cache = TokenCache(encoder, tokens)
        failures = cache.fill(items, view, description, progress) if keep else {}
        items = cache.finish(items, view, sink)
        if keep:
            return failures
    return drain(encoder.features(items, view=view), sink, progress(description, len(items), "images"))


def adapt_once(
    encoder: Encoder, space: Space, labelled: Sequence[Item], settings: AdaptSettings, tokens: Path, progress: Progress
) -> None:
    """Tune the encoder's last block, and make it the backbone of the new ``space``."""
    cache, views = TokenCache(encoder, tokens, settings.seed), range(settings.views)
    for view in views:
        cache.fill(labelled, view, f"Embedding view {view}" if view else "Embedding session 0", progress)
    usable = [item for item in labelled if all(item.hash in cache.view(view) for view in views)]
    names, classes = np.unique([item.label for item in usable], return_inverse=True)
    loss = proxy_anchor if settings.loss == "proxy-anchor" else partial(cosine_softmax, scale=settings.scale)
    tune_last_block(
        encoder, cache.reader([item.hash for item in usable], len(views)), classes, settings, loss, progress
    )
    tuned = encoder.tuned_parameters()
    adaptation = Adaptation(settings, len(names), len(usable), labels_digest(usable), array_digest(*tuned.values()))
    space.describe(Origin(encoder.network.width, replace(encoder.recipe, adaptation=adaptation)), tuned)
