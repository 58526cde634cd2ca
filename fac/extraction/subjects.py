"""Deciding whether photos are those of fixed cameras, and giving such frames their bursts and their subjects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fac.cameras.detection import are_of_fixed_cameras
from fac.cameras.search import find_subjects
from fac.core.progress import Progress
from fac.core.recipe import Recipe, Subjects
from fac.core.text import counted
from fac.core.types import Item, distinct_images
from fac.sources.bursts import with_bursts
from fac.sources.hashing import Map
from fac.store.backgrounds import background_key
from fac.store.root import Store
from fac.store.sessions import Session
from fac.store.spaces import Space

_TOO_FEW_TO_TELL = 12  # photos; a round number
_RECOGNISED = (
    "these photos come from fixed cameras, so fac looked for the animal in each frame; "
    "if they do not, run fac reembed --no-fixed-camera"
)


@dataclass
class SubjectFinder:
    """An image is searched once. Its features are of the box that it got then, so it keeps that box."""

    subjects: Subjects | None  # as in the recipe, or as this call has been told
    backgrounds: Mapping[str, np.ndarray]
    processed: dict[str, Item]  # the images that have been embedded before, by hash
    progress: Progress
    spread: Map | None = None
    renewed: dict[str, np.ndarray] = field(default_factory=dict)  # backgrounds, for the caller to keep
    notes: list[str] = field(default_factory=list)

    def framed(self, batches: Sequence[Sequence[Item]]) -> list[list[Item]]:
        """Of hashed items, each batch of which is judged by itself. A box that the user gave wins."""
        self._note_processed(distinct_images(item for items in batches for item in items if not item.box))
        return [self._framed(items) for items in batches]

    def _framed(self, items: Sequence[Item]) -> list[Item]:
        is_fixed = self._are_fixed(self._fresh(items))
        if is_fixed or any(self.processed[item.hash].subject for item in items if item.hash in self.processed):
            items = with_bursts(items, one_camera=True)
        if is_fixed:
            found = find_subjects(self._fresh(items), {**self.backgrounds, **self.renewed}, self.progress, self.spread)
            self.processed |= {item.hash: item for item in found.items}
            self.renewed |= found.backgrounds
            self.notes += [_RECOGNISED] if self.subjects == "auto" and _RECOGNISED not in self.notes else []
        return list(map(self._as_processed, items))

    def _fresh(self, items: Sequence[Item]) -> list[Item]:
        return distinct_images(item for item in items if not item.box and item.hash not in self.processed)

    def _are_fixed(self, items: Sequence[Item]) -> bool:
        if not items or self.subjects != "auto":
            return bool(items) and self.subjects == "always"
        known = {*self.backgrounds, *self.renewed}
        if any(background_key(site) in known for site in {item.site for item in items} - {""}):
            return True
        return (len(items) < _TOO_FEW_TO_TELL and bool(known)) or are_of_fixed_cameras(items)

    def _as_processed(self, item: Item) -> Item:
        earlier = self.processed.get(item.hash, item)
        return replace(item, subject=earlier.subject, presence=earlier.presence) if earlier.subject else item

    def _note_processed(self, items: Sequence[Item]) -> None:
        if self.subjects in ("always", "never"):
            flag = "--fixed-camera" if self.subjects == "always" else "--no-fixed-camera"
            earlier = (self.processed[item.hash] for item in items if item.hash in self.processed)
            if others := sum(bool(item.subject) != (self.subjects == "always") for item in earlier):
                self.notes.append(
                    f"{counted(others, 'image')} had been embedded otherwise, and stayed so; run fac reembed {flag}"
                )


def subjects_for(recipe: Recipe | None, fixed_camera: bool | None) -> Subjects | None:
    """What holds for one call. ``recipe`` is None for a new space."""
    if recipe and recipe.fixed_camera:
        return None
    if fixed_camera is not None:
        return "always" if fixed_camera else "never"
    return recipe.subjects if recipe else "auto"


def processed_in(sessions: Iterable[Session]) -> dict[str, Item]:
    """The images that they list, and those that a job of an array or an interrupted call has searched."""
    processed: dict[str, Item] = {}
    for session in sessions:
        ahead = (item for item in session.hashed_ahead() if item.subject or item.hash in session.shards)
        processed |= {item.hash: item for item in [*ahead, *session.items()]}
    return processed


def finder_for(
    store: Store, space: Space, recipe: Recipe, fixed_camera: bool | None, progress: Progress, spread: Map | None
) -> SubjectFinder:
    """Spaces of one backbone share features and tokens, and so must agree on what each image shows."""
    kin = [space] if space.exists else []
    for other in store.spaces():
        if other.name != space.name and (theirs := other.origin().recipe):
            kin[:0] = [other] if theirs.unadapted_digest() == recipe.unadapted_digest() else []
    subjects = subjects_for(recipe, fixed_camera)
    sessions = [session for each in kin for session in each.sessions(with_unlisted=True)] if subjects else []
    return SubjectFinder(subjects, space.backgrounds, processed_in(sessions), progress, spread)
