"""What `extract` can cache beside an image's features: those of its augmented views, and its tokens."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fac.core.arrays import MOST_VIEWS
from fac.core.errors import FacError
from fac.core.recipe import Recipe
from fac.core.text import counted
from fac.core.types import TEST
from fac.extraction.embedder import Embedder, find_uncached
from fac.store.root import Store
from fac.store.shards import has_tokens, token_shards
from fac.store.spaces import Space


@dataclass(frozen=True)
class ViewsAndTokens:
    """The options ``--views`` and ``--keep-tokens``. What an earlier call asked for is kept up as well."""

    views: int
    keep_tokens: bool

    @classmethod
    def parse(cls, views: int | None, keep_tokens: bool) -> Self:
        if views is not None and views not in range(MOST_VIEWS + 1):
            raise FacError(f"the number of views cannot be {views!r}; give 0 to {MOST_VIEWS}")
        return cls(views or 0, keep_tokens)

    def token_folder(self, store: Store, recipe: Recipe | None) -> Path | None:
        """Return where tokens are kept, if they are asked for or the store has some of this backbone already."""
        if recipe and (self.keep_tokens or has_tokens(store.tokens, recipe)):
            return store.tokens
        return None


def cache_views_and_tokens(embedder: Embedder, space: Space, views: int, kept_tokens: Path | None) -> list[str]:
    """Cache what any session of the space lacks, and return notes on that.

    A space keeps as many augmented views as it has ever been asked for. Test images need none.
    """
    views = max(views, space.view_count)
    if not (views or kept_tokens):
        return []
    listed = [(session.key, item) for session in space.sessions() for item in session.items()]
    tried: set[str] = set()
    failures: dict[str, str] = {}
    for view in range(views + 1):  # view 0 is the plain image, whose features are in its session
        items = [item for key, item in listed if key != TEST or view == 0]
        title = f"Embedding view {view}" if view else "Caching tokens"
        no_tokens = find_uncached(items, token_shards(kept_tokens, space.recipe(), view)) if kept_tokens else []
        no_features = find_uncached(items, space.view(view)) if view else []
        failures |= embedder.fill(None, no_tokens, title, view=view, kept_tokens=kept_tokens)
        failures |= embedder.fill(space.view(view), no_features, title, view=view, kept_tokens=kept_tokens)
        tried.update(item.hash for item in no_tokens + no_features)

    notes = []
    if cached := tried - failures.keys():
        notes.append(f"cached the views or tokens of {counted(len(cached), 'image')}")
    if failures:
        reason = next(iter(failures.values()))
        notes.append(f"the views or tokens of {counted(len(failures), 'image')} are missing ({reason})")
    return notes
