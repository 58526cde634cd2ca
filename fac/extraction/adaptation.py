"""Adapting a new space's backbone on the labelled photos of session 0. Imports torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fac.backbone.adapt import tune_last_block
from fac.backbone.encoder import Encoder
from fac.core.digests import array_digest, labels_digest
from fac.core.progress import Progress
from fac.core.recipe import Adaptation, AdaptSettings
from fac.core.types import Item
from fac.extraction.token_cache import TokenCache
from fac.methods.trainers.losses import cosine_softmax, proxy_anchor
from fac.store.spaces import Origin, Space


def adapt_once(
    encoder: Encoder, space: Space, labelled: Sequence[Item], settings: AdaptSettings, tokens: Path, progress: Progress
) -> None:
    """Tune the encoder's last block, and make it the backbone of the new ``space``.

    The frozen trunk runs once for each photo and view, into the folder ``tokens``; the epochs read that.
    """
    cache = TokenCache(encoder, tokens, settings.seed)
    views = range(settings.views)
    for view in views:
        cache.fill(labelled, view, f"Embedding view {view}" if view else "Embedding session 0", progress)
    readable = [item for item in labelled if all(item.hash in cache.view(view) for view in views)]

    names, classes = np.unique([item.label for item in readable], return_inverse=True)
    loss = proxy_anchor if settings.loss == "proxy-anchor" else partial(cosine_softmax, scale=settings.scale)
    read_tokens = cache.reader([item.hash for item in readable], settings.views)
    settings = replace(settings, keep=tune_last_block(encoder, read_tokens, classes, settings, loss, progress))

    tuned = encoder.tuned_parameters()
    adaptation = Adaptation(settings, len(names), len(readable), labels_digest(readable), array_digest(*tuned.values()))
    space.describe(Origin(encoder.network.width, replace(encoder.recipe, adaptation=adaptation)), tuned)
