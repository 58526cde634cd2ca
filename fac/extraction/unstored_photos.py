"""Embedding photos that are not to be added to a store."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from fac.compute.blocks import blocks
from fac.core.errors import FacError
from fac.core.patch_features import check_whole_frames, with_subjects
from fac.core.progress import Advance, Progress
from fac.core.recipe import Recipe
from fac.core.types import Item, Skipped, State, StrPath, distinct_images
from fac.extraction.subjects import SubjectFinder, list_processed
from fac.sources.bursts import group_bursts
from fac.sources.hashing import hash_files
from fac.store.sessions import SessionFiles, find_features

if TYPE_CHECKING:
    from fac.backbone.encoder import Encoder, Sink

PHOTOS_AT_ONCE = 16_384  # a round number that bounds the features in memory


@dataclass(frozen=True)
class BackboneSpec:
    """How to open a backbone, should any photo need it."""

    owner: str  # for messages
    recipe: Recipe | None
    adapter: State
    backgrounds: Mapping[str, np.ndarray]  # of fixed cameras
    tuned: State  # by a run, since
    weights: StrPath | None
    device: str
    precision: str


class UnstoredPhotos:
    def __init__(self, backbone: BackboneSpec, cached: Sequence[SessionFiles], progress: Progress) -> None:
        """Photos that the ``cached`` sessions have are not embedded again."""
        self._backbone = backbone
        self._cached = cached
        self._progress = progress
        self._has_patch_features = backbone.recipe is not None and backbone.recipe.fixed_camera
        self._renewed: dict[str, np.ndarray] = {}  # backgrounds, for this call alone
        self.skipped: list[Skipped] = []

    def features(self, listed: Sequence[Item]) -> Iterator[tuple[list[Item], np.ndarray]]:
        """Yield the readable photos and their features a part at a time, so that not all are held together."""
        hashed, self.skipped = hash_files(listed, [], self._progress)
        hashed = group_bursts(hashed, fixed_camera=self._has_patch_features)
        if self._has_patch_features:
            check_whole_frames(hashed)
        elif (recipe := self._backbone.recipe) and recipe.subjects:
            processed = list_processed(find_features(self._cached, hashed))
            finder = SubjectFinder(recipe.subjects, self._backbone.backgrounds, processed, self._progress)
            (hashed,) = finder.find([hashed])
        with self._progress("Embedding", len(hashed), "images") as advance:
            for block in blocks(len(hashed), PHOTOS_AT_ONCE):
                part = hashed[block]
                rows = self._features_by_hash(part, advance)
                if items := [item for item in part if item.hash in rows]:
                    features = np.stack([rows[item.hash] for item in items])
                    yield with_subjects(items, features) if self._has_patch_features else items, features
        if listed and len(self.skipped) == len(listed):
            raise FacError(f"no image can be read ({self.skipped[0].path}: {self.skipped[0].reason}); check the files")

    def _features_by_hash(self, items: Sequence[Item], advance: Advance) -> dict[str, np.ndarray]:
        rows: dict[str, np.ndarray] = {}

        def keep(hashes: Sequence[str], features: np.ndarray) -> None:
            rows.update(zip(hashes, features, strict=True))

        for holder, hashes in find_features(self._cached, items).items():
            keep(hashes, holder.shards.read(hashes))
        unseen = distinct_images(item for item in items if item.hash not in rows)
        advance(len(items) - len(unseen))
        if unseen:
            failures = self._embed(unseen, keep, advance)
            self.skipped += [Skipped(item.path, failures[item.hash]) for item in items if item.hash in failures]
        return rows

    def _embed(self, items: Sequence[Item], sink: "Sink", advance: Advance) -> dict[str, str]:
        encoder = self._encoder
        from fac.backbone.encoder import drain
        from fac.extraction.patch_features import embed_scenes

        if not self._has_patch_features:
            return drain(encoder.features(items), sink, nullcontext(advance))
        backgrounds = ChainMap(self._renewed, cast(dict[str, np.ndarray], self._backbone.backgrounds))
        return embed_scenes(encoder, items, backgrounds, self._renewed.__setitem__, sink, advance)

    @cached_property
    def _encoder(self) -> "Encoder":
        spec = self._backbone
        if spec.recipe is None:
            raise FacError(f"{spec.owner} holds imported features and has no backbone; give a feature file")
        from fac.extraction.encoders import reopen_encoder

        weights = None if spec.weights is None else Path(spec.weights)
        return reopen_encoder(spec.recipe, spec.adapter, spec.tuned, weights, spec.device, spec.precision)
