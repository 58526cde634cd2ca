"""Embedding frames for a space or model of format 2 that is for fixed cameras. Imports torch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from math import ceil

import numpy as np

from fac.backbone.anomaly import Scene
from fac.backbone.encoder import Encoder, Failures, Sink
from fac.core.groups import item_groups
from fac.core.progress import Advance
from fac.core.times import without_zone
from fac.core.types import Item
from fac.store.backgrounds import background_key

_WINDOW = 256  # frames; a round number that bounds the tokens in memory, and is short enough to follow the seasons


def embed_scenes(
    encoder: Encoder,
    items: Sequence[Item],
    backgrounds: Mapping[str, np.ndarray],
    keep: Callable[[str, np.ndarray], None],
    sink: Sink,
    advance: Advance,
) -> Failures:
    """A frame is compared with the others of its window, and with its site's background, which ``keep`` then renews.

    A site that has no background is given the most similar of the others.
    """
    failures: Failures = {}
    for key, window in _split_windows(items):
        read, tokens = [], []
        for batch in encoder.patches(window):
            read += batch.items
            tokens += [batch.rows] if batch.items else []
            failures |= {item.hash: reason for item, reason in batch.failures}
            advance(len(batch.items) + len(batch.failures))
        if read:
            names = [group or item.hash for item, group in zip(read, item_groups(read), strict=True)]
            scene = Scene(np.concatenate(tokens), np.unique(names, return_inverse=True)[1])
            candidates = [backgrounds[key]] if key in backgrounds else list(backgrounds.values())
            features, background = scene.compute_features(candidates)
            sink([item.hash for item in read], features)
            keep(key, background)
    return failures


def _split_windows(items: Sequence[Item]) -> Iterator[tuple[str, list[Item]]]:
    """Yield each site's frames in the order of their times, or else of their ids, in parts of equal length."""
    by_site: dict[str, list[Item]] = {}
    for item in items:
        by_site.setdefault(item.site, []).append(item)
    for site, frames in by_site.items():
        frames.sort(key=lambda frame: (without_zone(frame.time or datetime.min), frame.id))
        length = ceil(len(frames) / ceil(len(frames) / _WINDOW))
        for start in range(0, len(frames), length):
            yield background_key(site), frames[start : start + length]
