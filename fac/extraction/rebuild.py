"""Making a session's lost features again from what they were made from. Its rows and labels are not touched."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fac.core.errors import FacError
from fac.core.fingerprints import is_unchanged
from fac.core.progress import Progress
from fac.core.types import Item
from fac.extraction.embedder import BackboneSetup, Embedder
from fac.sources.feature_files import read_features
from fac.store.sessions import Session
from fac.store.spaces import Space


def lost_items(session: Session) -> list[Item]:
    return [item for item in session.items() if item.hash not in session.shards]


def rebuild_features(space: Space, session: Session, progress: Progress) -> None:
    """Only from photos and rows that still have the hash that the session records. The others stay lost."""
    lost = lost_items(session)
    if space.origin().recipe:
        photos = {item.hash: item for item in lost if is_unchanged(item)}
        embedder = Embedder(BackboneSetup(space.folder, None, "auto", "auto"), None, progress)
        embedder.fill(session.shards, list(photos.values()), "Rebuilding", kept_tokens=None)
    else:
        for source in dict.fromkeys(item.source for item in lost):
            with suppress(FacError):
                _import_again(session, Path(source), lost)


def _import_again(session: Session, source: Path, lost: Sequence[Item]) -> None:
    wanted = {item.hash for item in lost if item.hash not in session.shards}
    items, (features, *_) = read_features(source)
    rows = {item.hash: row for row, item in enumerate(items) if item.hash in wanted}
    if rows:
        session.shards.add(list(rows), features[list(rows.values())])
