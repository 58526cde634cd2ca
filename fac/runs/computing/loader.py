"""A space's images in the form that a method needs: features, their augmented views, and perhaps the backbone."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, get_args

import numpy as np

from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.types import Item
from fac.methods.inputs.images import Images
from fac.methods.protocols import PromptTune, Tune
from fac.store.root import Store
from fac.store.spaces import Space

if TYPE_CHECKING:
    from fac.backbone.adapt import Tokens
    from fac.backbone.tunable import Tunable, TunableOnImages


def check_tunable(space: Space, tune: Tune | PromptTune) -> None:
    if tune == "none":
        return
    recipe = space.origin().recipe
    if recipe is None:
        raise FacError(
            f"this method tunes the backbone, and the space {space.name!r} holds imported features; "
            "extract photos, or leave the backbone out with --set trainer.tune=none"
        )
    if space.has_patch_features:
        raise FacError(
            f"this method tunes the backbone, and the space {space.name!r} is for fixed cameras; "
            "run fac reembed first, or leave the backbone out with --set trainer.tune=none"
        )
    if recipe.precision == "int8" and tune != "last-block":
        raise FacError(
            f"this method trains through the whole backbone, and the space {space.name!r} is in int8; "
            "use a --space that was extracted without --precision int8"
        )


class Loader:
    """Loads images for a method that trains so much of the backbone. For "none", no photo and no torch is needed."""

    def __init__(self, store: Store, space: Space, tune: Tune | PromptTune, device: str, progress: Progress) -> None:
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
        cached = np.stack([features, *augmented]) if views else features[None]
        queries = cached if self._tune == "prefixes" else None
        return Images(cached, None if self._tune == "none" else self._network(items, 1 + views, queries))

    @cached_property
    def _tunable(self) -> "Tunable":
        from fac.backbone.prompts import check_takes_prompts
        from fac.backbone.tunable import Tunable
        from fac.extraction.encoders import open_space_encoder

        encoder = open_space_encoder(self._space, None, device=self._device, precision="auto")
        backbone = encoder.recipe.backbone
        if self._tune == "last-block" and encoder.network.tunable is None:
            raise FacError(f"no last block was found in {backbone}; use --set trainer.tune=all")
        if self._tune in get_args(PromptTune):
            check_takes_prompts(encoder.network.model, backbone)
        return Tunable(encoder, self._tune)

    def _network(self, items: Sequence[Item], views: int, queries: np.ndarray | None = None) -> "TunableOnImages":
        from fac.backbone.tunable import TunableOnImages

        hashes, pixels = [item.hash for item in items], self._pixels(items, views)
        if self._tune == "last-block":
            tokens = self._tokens(items, views)
            return TunableOnImages(self._tunable, tokens, hashes, self._load_exemplars, pixels=pixels)
        return TunableOnImages(self._tunable, pixels, hashes, self._load_exemplars, queries)

    def _load_exemplars(self, hashes: Sequence[str]) -> "TunableOnImages":
        items = {item.hash: item for item in self._space.items()}
        if lost := set(hashes) - items.keys():
            raise FacError(f"this run keeps exemplars, and {len(lost):,} have left the store; run fac discover again")
        return self._network([items[content] for content in hashes], 1)

    def _tokens(self, items: Sequence[Item], views: int) -> "Tokens":
        from fac.extraction.token_cache import TokenCache

        tokens = TokenCache(self._tunable.encoder, self._store.tokens)
        for view in range(views):
            failures = tokens.fill(items, view, "Caching tokens", self._progress)
            if lost := next((item for item in items if item.hash in failures), None):
                raise _unreadable(lost, failures[lost.hash])
        return tokens.reader([item.hash for item in items], views)

    def _pixels(self, items: Sequence[Item], views: int) -> "Tokens":
        """Decode each view once if all fit in a quarter of the free memory, and otherwise whenever it is read."""
        import psutil

        encoder = self._tunable.encoder

        def decode(chosen: Sequence[Item], view: int) -> np.ndarray:
            batches = list(encoder.read_pixels(chosen, view))
            if failure := next((failure for batch in batches for failure in batch.failures), None):
                raise _unreadable(*failure)
            return np.concatenate([batch.rows for batch in batches])

        if views * len(items) * 3 * encoder.recipe.image_size**2 > psutil.virtual_memory().available / 4:
            return lambda view, numbers: decode([items[number] for number in numbers], view)
        whole_view = cache(lambda view: encoder.hardware.preload(decode(items, view)))
        return lambda view, numbers: whole_view(view)[numbers]


def _unreadable(item: Item, reason: str) -> FacError:
    return FacError(f"tuning the backbone needs {item.path}: {reason}; put it back, or run fac relink")
