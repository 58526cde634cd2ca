"""A space's images in the form that a method needs: features, their augmented views, and perhaps the backbone."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.subjects import seems_empty
from fac.core.types import Item
from fac.methods.protocols import Tune
from fac.methods.trainers.images import Images, Network
from fac.store.root import Store
from fac.store.spaces import Space

if TYPE_CHECKING:
    from fac.backbone.tunable import Tunable


def check_tunable(space: Space, tune: Tune) -> None:
    if tune != "none" and space.origin().recipe is None:
        raise FacError(
            f"this method tunes the backbone, and the space {space.name!r} holds imported features; "
            "extract photos, or leave the backbone out with --set trainer.tune=none"
        )
    if tune != "none" and space.has_fixed_cameras:
        raise FacError(
            f"this method tunes the backbone, and the space {space.name!r} is for fixed cameras; "
            "use another --space, or leave the backbone out with --set trainer.tune=none"
        )


class Loader:
    """``tune`` is how much of the backbone the method trains. For "none", no photo and no torch is needed."""

    def __init__(self, store: Store, space: Space, tune: Tune, device: str, progress: Progress) -> None:
        check_tunable(space, tune)
        self._store = store
        self._space = space
        self._tune = tune
        self._device = device
        self._progress = progress

    def images(self, items: Sequence[Item], features: np.ndarray, views: int = 0) -> Images:
        if views and self._space.views_of(items) < views:
            raise FacError(f"augmented views that this run used are gone; run fac extract --views {views} again")
        augmented = [self._space.view(view).read([item.hash for item in items]) for view in range(1, views + 1)]
        network = None if self._tune == "none" else self._network(items, 1 + views)
        return Images(np.stack([features, *augmented]) if views else features[None], network)

    def empty_frames(self, images: Images) -> np.ndarray | None:
        """(n,) for fixed cameras."""
        return seems_empty(images.features) if self._space.has_fixed_cameras else None

    @cached_property
    def _tunable(self) -> "Tunable":
        from fac.backbone.tunable import Tunable
        from fac.extraction.encoders import stored_encoder

        encoder = stored_encoder(self._space, None, device=self._device, precision="auto")
        if self._tune == "last-block" and encoder.network.tunable is None:
            raise FacError(f"no last block was found in {encoder.recipe.backbone}; use --set trainer.tune=all")
        return Tunable(encoder, whole=self._tune == "all")

    def _network(self, items: Sequence[Item], views: int) -> Network:
        from fac.backbone.images import UnreadableImageError
        from fac.extraction.token_cache import TokenCache

        encoder = self._tunable.encoder

        def pixels(view: int, numbers: np.ndarray) -> np.ndarray:
            def one(item: Item) -> np.ndarray:
                try:
                    return encoder.pixels(item, view)
                except UnreadableImageError as error:
                    raise _unreadable(item, str(error)) from error

            return np.stack([one(items[number]) for number in numbers])

        if self._tune == "all":
            return self._tunable.on(pixels)
        cache = TokenCache(encoder, self._store.tokens)
        for view in range(views):
            failures = cache.fill(items, view, "Caching tokens", self._progress)
            if lost := next((item for item in items if item.hash in failures), None):
                raise _unreadable(lost, failures[lost.hash])
        return self._tunable.on(cache.reader([item.hash for item in items], views))


def _unreadable(item: Item, reason: str) -> FacError:
    return FacError(f"tuning the backbone needs {item.path}: {reason}; put it back, or extract from where it is now")
