"""Embedding photos that are not to be added to a store."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fac.core.errors import FacError
from fac.core.progress import Advance, Progress
from fac.core.recipe import Recipe
from fac.core.types import Item, Skipped, State, StrPath
from fac.sources.hashing import hash_files
from fac.store.sessions import Session, donors

if TYPE_CHECKING:
    from fac.backbone.encoder import Encoder

_PHOTOS_AT_ONCE = 16_384


@dataclass(frozen=True)
class BackboneSpec:
    """How to open one, should any photo need it."""

    owner: str  # for messages
    recipe: Recipe | None
    adapter: State
    tuned: State  # by a run, since
    weights: StrPath | None
    device: str
    precision: str


class UnstoredPhotos:
    def __init__(self, backbone: BackboneSpec, cached: Sequence[Session], progress: Progress) -> None:
        """Photos that the ``cached`` sessions have are not embedded again."""
        self._backbone, self._cached, self._progress = backbone, cached, progress
        self.skipped: list[Skipped] = []

    def features(self, listed: Sequence[Item]) -> Iterator[tuple[list[Item], np.ndarray]]:
        """The photos that can be read, a part at a time, so that the features of all are never held together."""
        hashed, self.skipped = hash_files(listed, [], self._progress)
        with self._progress("Embedding", len(hashed), "images") as advance:
            for start in range(0, len(hashed), _PHOTOS_AT_ONCE):
                rows = self._rows(part := hashed[start : start + _PHOTOS_AT_ONCE], advance)
                if items := [item for item in part if item.hash in rows]:
                    yield items, np.stack([rows[item.hash] for item in items])
        if len(self.skipped) == len(listed):
            raise FacError(f"no image can be read ({self.skipped[0].path}: {self.skipped[0].reason}); check the files")

    def _rows(self, items: Sequence[Item], advance: Advance) -> dict[str, np.ndarray]:
        rows: dict[str, np.ndarray] = {}

        def keep(hashes: Sequence[str], features: np.ndarray) -> None:
            rows.update(zip(hashes, features, strict=True))

        for holder, hashes in donors(self._cached, items).items():
            keep(hashes, holder.shards.read(hashes))
        unseen = list({item.hash: item for item in items if item.hash not in rows}.values())
        advance(len(items) - len(unseen))
        if unseen:
            batches = self._encoder.features(unseen)
            from fac.backbone.encoder import drain

            failures = drain(batches, keep, nullcontext(advance))
            self.skipped += [Skipped(item.path, failures[item.hash]) for item in items if item.hash in failures]
        return rows

    @cached_property
    def _encoder(self) -> "Encoder":
        if (own := self._backbone).recipe is None:
            raise FacError(f"{own.owner} holds imported features and has no backbone; give a feature file")
        from fac.extraction.embedding import reopened_encoder

        weights = None if own.weights is None else Path(own.weights)
        return reopened_encoder(own.recipe, own.adapter, own.tuned, weights, own.device, own.precision)
