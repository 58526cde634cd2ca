"""Making a session's lost features again from what they were made from. Its rows and labels are not touched."""

from contextlib import suppress
from pathlib import Path

from fac.core.errors import FacError
from fac.core.fingerprints import is_unchanged
from fac.core.progress import Progress
from fac.core.types import Item, distinct_images
from fac.extraction.embedder import BackboneSetup, Embedder
from fac.sources.feature_files import read_features
from fac.store.sessions import Session
from fac.store.spaces import Space


def list_lost_items(session: Session) -> list[Item]:
    return [item for item in session.items() if item.hash not in session.shards]


def rebuild_features(space: Space, session: Session, progress: Progress) -> None:
    """Use only the photos and rows that still have the hash that the session records. The others stay lost."""
    lost = list_lost_items(session)
    if space.origin().recipe:
        photos = distinct_images(filter(is_unchanged, lost))
        embedder = Embedder(BackboneSetup(space.folder, None, "auto", "auto"), None, progress)
        embedder.fill(session.shards, photos, "Rebuilding", kept_tokens=None)
        return
    for source in dict.fromkeys(item.source for item in lost):
        wanted = {item.hash for item in lost if item.hash not in session.shards}
        with suppress(FacError):
            items, (features, *_) = read_features(Path(source))
            if rows := {item.hash: row for row, item in enumerate(items) if item.hash in wanted}:
                session.shards.add(list(rows), features[list(rows.values())])
