"""What a result was made from: enough to make it again, and to tell whether two results can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fac.core.digests import digest
from fac.core.types import Item
from fac.core.version import __version__
from fac.store.spaces import Space


@dataclass(frozen=True)
class Provenance:
    version: str  # of fac
    features: str  # the backbone, its input and its adaptation, in words
    backbone_sha256: str | None  # of its weights; None for imported features
    data: str  # a digest of the images and their classes, whatever their sessions
    split: str  # a digest of which images are in each session and in the test set, and which are labelled
    sizes: list[int]  # of each session, and then of the test set
    method: str
    settings: Mapping[str, object]  # every one, defaults included
    seeds: list[int]


def record_provenance(
    space: Space, parts: Sequence[Sequence[Item]], method: str, settings: Mapping[str, object], seeds: Sequence[int]
) -> Provenance:
    """``parts`` are the sessions' images, and then the test set's."""
    origin = space.origin()
    return Provenance(
        version=__version__,
        features=str(origin),
        backbone_sha256=origin.recipe.weights_sha256 if origin.recipe else None,
        data=digest(sorted((item.hash, item.truth or item.label) for items in parts for item in items)),
        split=digest([sorted((item.hash, bool(item.label)) for item in items) for items in parts]),
        sizes=[len(items) for items in parts],
        method=method,
        settings=dict(settings),
        seeds=list(seeds),
    )
