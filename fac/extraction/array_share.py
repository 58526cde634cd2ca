"""``extract --shard``: one job of an array embeds its share, and leaves the tables to a last, plain `extract`."""

from collections.abc import Sequence
from pathlib import Path

from fac.compute.job_array import ArrayJob
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import TEST, Item, distinct_images, session_title
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.embedder import Embedder
from fac.extraction.plan import PhotoListing
from fac.extraction.session_changes import ImportResult
from fac.extraction.space_backbone import starts_afresh
from fac.extraction.subjects import finder_for
from fac.extraction.views_and_tokens import ViewsAndTokens
from fac.sources.bursts import with_bursts
from fac.sources.hashing import hash_files
from fac.store.root import Store
from fac.store.spaces import Space


def check_backbone_is_fixed(store: Store, space: Space, choice: BackboneChoice) -> None:
    if starts_afresh(store, space, choice):
        raise FacError("--shard needs the backbone to be fixed; first extract session 0, or any one photo, without it")


def embed_share(
    store: Store,
    space: Space,
    listing: PhotoListing,
    job: ArrayJob,
    embedder: Embedder,
    extras: ViewsAndTokens,
    fixed_camera: bool | None,
) -> ImportResult:
    """It takes no lock, since it only adds files under names of their own, and any job's background will serve."""
    kept_tokens = extras.token_folder(store, space.origin().recipe)
    finder = finder_for(store, space, space.recipe(), fixed_camera, embedder.progress, None)
    embedded = 0
    unread = 0
    for key, items in listing.sessions.items():
        session = space.session(key)
        hashed, skipped = hash_files(job.of(items), session.items() + session.hashed_ahead(), embedder.progress)
        (hashed,) = finder.framed([with_bursts(hashed, one_camera=False)])
        session.note_hashed(hashed)

        lacking = distinct_images(item for item in hashed if item.hash not in session.shards)
        failures = embedder.fill(session.shards, lacking, f"Embedding {session_title(key)}", kept_tokens=kept_tokens)
        embedded += len(lacking) - len(failures)
        unread += len(skipped) + len(failures)

        if key != TEST:
            readable = [item for item in hashed if item.hash not in failures]
            _embed_views(embedder, space, readable, extras.views, kept_tokens)

    for site, scenes in finder.renewed.items():
        space.backgrounds.keep(site, scenes)
    notes = finder.notes + ([f"{counted(unread, 'file')} could not be read"] if unread else [])
    notes.append(f"shard {job} is done; once all are, run the same command without --shard to add their images")
    return ImportResult(space.name, str(space.origin()), [], notes, embedded, embedder.hardware)


def _embed_views(embedder: Embedder, space: Space, items: Sequence[Item], views: int, kept_tokens: Path | None) -> None:
    for view in range(1, max(views, space.view_count) + 1):
        shards = space.view(view)
        lacking = distinct_images(item for item in items if item.hash not in shards)
        embedder.fill(shards, lacking, f"Embedding view {view}", view=view, kept_tokens=kept_tokens)
