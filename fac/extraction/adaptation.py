"""Adapting a new space's backbone on the labelled photos of session 0. Imports torch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil, sqrt
from pathlib import Path

import numpy as np

from fac.backbone.adapt import tune_last_block
from fac.backbone.encoder import Encoder
from fac.compute.blocks import blocks
from fac.compute.partitions import group_sums, one_hot
from fac.compute.vectors import l2_normalise, leave_one_out_cosines
from fac.core.digests import array_digest, labels_digest
from fac.core.progress import Progress
from fac.core.recipe import Adaptation, AdaptSettings
from fac.core.types import Item
from fac.extraction.token_cache import TokenCache
from fac.methods.descent.losses import cosine_softmax, proxy_anchor
from fac.store.spaces import Origin, Space, hashes_by_label

# Chosen by how well later sessions' training rows cluster: birds, cars, CIFAR-100 and Tiny-ImageNet, on two backbones.
_SHARE_WITHOUT_ERRORS, _SHARE_AN_ERROR = 0.5, 1.5
_UNDAMPED_IMAGES = 1500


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
    batches = np.array_split(np.arange(len(classes)), ceil(len(classes) / settings.batch_size))
    untuned = l2_normalise(np.vstack([encoder.embed_tokens(read_tokens(0, batch)) for batch in batches]))
    if settings.keep is None:
        settings = replace(settings, keep=choose_share_to_keep(untuned, classes, settings.full_classes))
    directions = l2_normalise(group_sums(untuned, classes, len(names)))
    tune_last_block(encoder, read_tokens, classes, directions, settings, loss, progress)

    tuned = encoder.tuned_parameters()
    adaptation = Adaptation(settings, len(names), len(readable), labels_digest(readable), array_digest(*tuned.values()))
    space.record_adapted_on(hashes_by_label(readable))
    space.write_origin(Origin(encoder.network.width, replace(encoder.recipe, adaptation=adaptation)), tuned)


def choose_share_to_keep(features: np.ndarray, classes: np.ndarray, full_classes: int) -> float:
    """Return the share of the tuning that helps later classes: min(1, (C / full_classes)², (0.5 + 1.5 e) · damping).

    Tuning flattens the directions that the labelled classes do not need, on which new classes depend. That costs
    more than it gains where the classes are few, where the backbone tells them apart already, and where many images
    make the training long. The rule is this project's own.

    ``features`` is (n, d), L2-normalised, from before the tuning. e is the share of them that are nearer to another
    class's mean than to that of the rest of their own, and damping = min(1, √(1500 / n)).
    """
    count = int(classes.max()) + 1
    sums = group_sums(features, classes, count)
    mistakes = 0
    for block in blocks(len(classes)):
        cosines = leave_one_out_cosines(features[block], one_hot(classes[block], count), sums)
        mistakes += int((cosines.argmax(1) != classes[block]).sum())
    by_error = _SHARE_WITHOUT_ERRORS + _SHARE_AN_ERROR * mistakes / len(classes)
    damping = min(1, sqrt(_UNDAMPED_IMAGES / len(classes)))
    return min(1.0, (count / full_classes) ** 2, by_error * damping)
