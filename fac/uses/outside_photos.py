"""Embedding photos that are not to be added to a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.recipe import Recipe
from fac.core.types import Item, Skipped, State, StrPath
from fac.sources.hashing import hash_files
from fac.store.sessions import Session, donors


@dataclass(frozen=True)
class Backbone:
    """How to open one, should any photo need it."""

    owner: str  # for messages
    recipe: Recipe | None
    adapter: State
    tuned: State  # by a run, since
    weights: StrPath | None
    device: str
    precision: str


def embed_outside(
    listed: Sequence[Item], backbone: Backbone, cached: Sequence[Session], progress: Progress
) -> tuple[list[Item], np.ndarray, list[Skipped]]:
    """The photos that can be read, their features, and the others. Those that ``cached`` has are not embedded again."""
    hashed, skipped = hash_files(listed, [], progress)
    rows: dict[str, np.ndarray] = {}

    def keep(hashes: Sequence[str], features: np.ndarray) -> None:
        rows.update(zip(hashes, features, strict=True))

    for holder, hashes in donors(cached, hashed).items():
        keep(hashes, holder.shards.read(hashes))
    if unseen := list({item.hash: item for item in hashed if item.hash not in rows}.values()):
        if backbone.recipe is None:
            raise FacError(f"{backbone.owner} holds imported features and has no backbone; give a feature file")
        from fac.uses import embedding

        weights = None if backbone.weights is None else Path(backbone.weights)
        encoder = embedding.reopened_encoder(
            backbone.recipe, backbone.adapter, backbone.tuned, weights, backbone.device, backbone.precision
        )
        failures = embedding.embed(encoder, unseen, keep, "Embedding", progress)
        skipped += [Skipped(item.path, failures[item.hash]) for item in hashed if item.hash in failures]
    if not (items := [item for item in hashed if item.hash in rows]):
        raise FacError(f"no image can be read ({skipped[0].path}: {skipped[0].reason}); check the files")
    return items, np.stack([rows[item.hash] for item in items]), skipped
