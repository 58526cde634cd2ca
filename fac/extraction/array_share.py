"""One job of an array: it embeds its share of the photos, and leaves listing them to a last, plain `extract`."""

from collections.abc import Mapping

from fac.compute.job_array import ArrayJob
from fac.core.progress import Progress
from fac.core.text import counted
from fac.core.types import Item, SessionKey, session_title
from fac.extraction.embedder import Embedder
from fac.extraction.plan import PhotoPlan
from fac.extraction.session_changes import ImportResult
from fac.extraction.views_and_tokens import kept_tokens
from fac.sources.hashing import hash_files
from fac.store.root import Store
from fac.store.spaces import Space


def extract_shard(
    store: Store,
    space: Space,
    listed: Mapping[SessionKey, list[Item]],
    shard: ArrayJob,
    embedder: Embedder,
    *,
    views: int,
    keep_tokens: bool,
    progress: Progress,
) -> ImportResult:
    """It takes no lock, since it only adds files under names of their own."""
    kept, embedded, unread = kept_tokens(store, space.origin().recipe, asked=keep_tokens), 0, 0
    for key, items in listed.items():
        session = space.session(key)
        hashed, skipped = hash_files(shard.of(items), session.items() + session.hashed_ahead(), progress)
        session.note_hashed(hashed)
        lacking = PhotoPlan(session, hashed, [], []).lacking()
        failures = embedder.fill(session.shards, lacking, f"Embedding {session_title(key)}", kept=kept)
        embedded, unread = embedded + len(lacking) - len(failures), unread + len(skipped) + len(failures)
        for view in range(1, 1 + max(views, space.view_count) * (key != "test")):
            shards = space.view(view)
            wanted = {item.hash: item for item in hashed if item.hash not in shards and item.hash not in failures}
            embedder.fill(shards, list(wanted.values()), f"Embedding view {view}", view=view, kept=kept)
    notes = [f"{counted(unread, 'file')} could not be read"] * bool(unread)
    notes.append(f"shard {shard} is done; once all are, run the same command without --shard to add their images")
    return ImportResult(space.name, str(space.origin()), [], notes, embedded, embedder.hardware)
