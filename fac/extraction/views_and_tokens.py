"""What `extract` can cache beside an image's features: those of its augmented views, and its tokens."""

from collections.abc import Mapping
from pathlib import Path

from fac.core.arrays import MOST_VIEWS
from fac.core.errors import FacError
from fac.core.recipe import Recipe
from fac.core.text import counted
from fac.core.types import TEST, Item
from fac.extraction.embedder import Embedder
from fac.store.root import Store
from fac.store.shards import has_tokens, token_shards
from fac.store.spaces import Space

# By view: the images that lack its features, and those that lack its tokens.
Lacking = Mapping[int, tuple[list[Item], list[Item]]]


def checked_views(views: int | None) -> int:
    if views is not None and views not in range(MOST_VIEWS + 1):
        raise FacError(f"the number of views cannot be {views!r}; give 0 to {MOST_VIEWS}")
    return views or 0


def kept_tokens(store: Store, recipe: Recipe | None, *, asked: bool) -> Path | None:
    """Where tokens are kept, if they are asked for or the store has some of this backbone already."""
    return store.tokens if recipe and (asked or has_tokens(store.tokens, recipe)) else None


def _lacking(space: Space, views: int, tokens: Path | None) -> Lacking:
    """A space keeps as many views as it has ever been asked for. Test images need none."""
    recipe, views = space.origin().recipe, max(views, space.view_count)
    if not recipe or not (views or tokens):
        return {}
    listed = [(session.key, item) for session in space.sessions() for item in session.items()]
    lacking = {}
    for view in range(views + 1):
        items = {item.hash: item for key, item in listed if key != TEST or not view}.values()
        caches = (space.view(view) if view else None, token_shards(tokens, recipe, view) if tokens else None)
        features, trunk = ([item for item in items if cache and item.hash not in cache] for cache in caches)
        if features or trunk:
            lacking[view] = features, trunk
    return lacking


def fill_extras(embedder: Embedder, space: Space, views: int, kept: Path | None) -> list[str]:
    """Cache what is lacking, and return notes on that."""
    lacking, failures = _lacking(space, views, kept), dict[str, str]()
    for view, (without_features, without_tokens) in lacking.items():
        title = f"Embedding view {view}" if view else "Caching tokens"
        failures |= embedder.fill(None, without_tokens, title, view=view, kept=kept)
        failures |= embedder.fill(space.view(view), without_features, title, view=view, kept=kept)
    done = {item.hash for lists in lacking.values() for items in lists for item in items} - failures.keys()
    notes = [f"cached the views or tokens of {counted(len(done), 'image')}"] * bool(done)
    if failures:
        reason = next(iter(failures.values()))
        notes.append(f"the views or tokens of {counted(len(failures), 'image')} are missing ({reason})")
    return notes
