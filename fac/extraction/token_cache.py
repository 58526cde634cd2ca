"""The frozen trunk's output on disk, from which the last block can be run and tuned. Imports torch."""

import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import psutil

from fac.backbone.adapt import Tokens
from fac.backbone.encoder import Encoder, Failures, Sink, drain
from fac.compute.blocks import blocks
from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.types import Item
from fac.store.shards import token_shards

_FINISHED_AT_ONCE = 64  # images; a round number that bounds the tokens in memory
_BYTES_A_VALUE = 2  # tokens are float16


class TokenCache:
    """View 0 is the plain image. The others are augmented, in a way that ``seed`` and the image decide."""

    def __init__(self, encoder: Encoder, folder: Path, seed: int = 0) -> None:
        self._encoder = encoder
        self._folder = folder
        self._seed = seed
        self._image_bytes = _BYTES_A_VALUE * encoder.network.token_values
        self.view = cache(lambda view: token_shards(folder, encoder.recipe, view, seed))

    def fill(self, items: Sequence[Item], view: int, description: str, progress: Progress) -> Failures:
        """Run the trunk on those of the items that it has not seen."""
        shards = self.view(view)
        pending = shards.lacking(items)
        self._check_room(len(pending))
        with shards.appending() as append:
            batches = self._encoder.tokens(pending, view=view, seed=self._seed)
            return drain(batches, append, progress(description, len(pending), "images"))

    def finish(self, items: Sequence[Item], view: int, sink: Sink) -> list[Item]:
        """Embed the items whose tokens are here, and return the others."""
        shards = self.view(view)
        cached = [item.hash for item in items if item.hash in shards]
        for block in blocks(len(cached), _FINISHED_AT_ONCE):
            sink(cached[block], self._encoder.embed_tokens(shards.read(cached[block])))
        return [item for item in items if item.hash not in shards]

    def reader(self, hashes: Sequence[str], views: int) -> Tokens:
        """Return a reader of so many views: from memory if they fit in half of what is free, or else from disk."""
        if self._image_bytes * len(hashes) * views > psutil.virtual_memory().available / 2:
            return lambda view, images: self.view(view).read([hashes[image] for image in images])
        loaded = [self._encoder.hardware.preload(self.view(view).read(hashes)) for view in range(views)]
        return lambda view, images: loaded[view][images]

    def _check_room(self, images: int) -> None:
        nearest = next(folder for folder in (self._folder, *self._folder.parents) if folder.exists())
        needed = images * self._image_bytes
        free = shutil.disk_usage(nearest).free
        if needed > free:
            raise FacError(
                f"tuning the last block needs {needed / 1e9:.1f} GB in {nearest}, which has {free / 1e9:.1f} GB; "
                "free some, lower --image-size, or extract with --no-adapt and without --keep-tokens"
            )
