"""Carrying out the plans: features are copied where the store has them, and embedded where it has not."""

from collections.abc import Sequence
from pathlib import Path

from fac.compute.blocks import blocks
from fac.core.patch_features import with_subjects
from fac.core.types import Item, session_title
from fac.extraction.embedder import Embedder
from fac.extraction.plan import PhotoPlan
from fac.extraction.session_changes import SessionChange
from fac.extraction.subjects import SubjectFinder
from fac.store.root import Store
from fac.store.sessions import Session, find_features
from fac.store.spaces import Space


def assign_subjects(plans: Sequence[PhotoPlan], space: Space, finder: SubjectFinder) -> list[str]:
    """Find the animal in the listed frames of fixed cameras, and return notes.

    The boxes are recorded before anything is embedded, so that a call which is interrupted goes on with the same ones.
    """
    processed = set(finder.processed)
    for plan, items in zip(plans, finder.find([plan.listed for plan in plans]), strict=True):
        plan.listed = items
        if searched := [item for item in items if item.subject and item.hash not in processed]:
            plan.session.shards.drop({item.hash for item in searched})  # left by rows that were dropped
            plan.session.save_hashed(searched)
    for key, scenes in finder.renewed.items():
        space.backgrounds.write(key, scenes)
    return finder.notes


def needs_backbone(plans: Sequence[PhotoPlan], sessions: Sequence[Session]) -> bool:
    """Whether any planned photo has features in none of the ``sessions``."""
    lacking = [item for plan in plans for item in plan.lacking()]
    return sum(map(len, find_features(sessions, lacking).values())) < len({item.hash for item in lacking})


def reuse_features(store: Store, space: Space, plans: Sequence[PhotoPlan], sessions: Sequence[Session]) -> None:
    """Copy features from the space's ``sessions``, and from other spaces whose backbone gives the same ones."""
    holders = list(sessions)
    origin = space.origin().digest()
    for other in store.spaces():
        if other.origin().digest() == origin and other.name != space.name:
            holders += other.sessions()
    for plan in plans:
        for holder, hashes in find_features(holders, plan.lacking()).items():
            plan.session.shards.add(hashes, holder.shards.read(hashes))


def embed_and_write(
    plans: Sequence[PhotoPlan], embedder: Embedder, kept_tokens: Path | None, *, forget_skipped: bool
) -> tuple[list[SessionChange], int]:
    """Return how each session changed, and how many photos were embedded.

    A session's table is written after its features, so an interruption leaves no row without them.
    """
    changes = []
    embedded = 0
    for plan in plans:
        lacking = plan.lacking()
        title = f"Embedding {session_title(plan.session.key)}"
        failures = embedder.fill(plan.session.shards, lacking, title, kept_tokens=kept_tokens)
        plan.failures |= failures
        embedded += len(lacking) - len(failures)
        if embedder.space.has_patch_features:
            plan.listed = _read_patch_boxes(plan)
        changes.append(plan.write(forget_skipped=forget_skipped))
    return changes, embedded


def _read_patch_boxes(plan: PhotoPlan) -> list[Item]:
    """Return the listed frames with the boxes that their features hold, in a space of format 2."""
    embedded = [item for item in plan.listed if item.hash not in plan.failures]
    items = [item for item in plan.listed if item.hash in plan.failures]
    for block in blocks(len(embedded), 16_384):  # a round number that bounds the features in memory
        items += with_subjects(embedded[block], plan.session.features(embedded[block]))
    return items
