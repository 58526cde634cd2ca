"""Deciding whether photos come from fixed cameras, and finding the subject of each such frame: its animal's box."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fac.cameras.detection import are_of_fixed_cameras
from fac.cameras.search import find_subjects
from fac.core.progress import Progress
from fac.core.recipe import Recipe, Subjects
from fac.core.text import counted
from fac.core.types import Item, distinct_images
from fac.sources.bursts import group_bursts
from fac.sources.hashing import Map
from fac.store.backgrounds import background_key
from fac.store.root import Store
from fac.store.sessions import SessionFiles
from fac.store.spaces import Space

_TOO_FEW_TO_TELL = 12  # photos; a round number
_RECOGNISED = (
    "these photos come from fixed cameras, so fac looked for the animal in each frame; "
    "if they do not, run fac reembed --no-fixed-camera"
)


@dataclass
class SubjectFinder:
    """Searches an image only once. Its features are of the box that it got then, so it keeps that box."""

    subjects: Subjects | None  # as in the recipe, or as this call has been told
    backgrounds: Mapping[str, np.ndarray]
    processed: dict[str, Item]  # the images that have been embedded before, by hash
    progress: Progress
    spread: Map | None = None
    renewed: dict[str, np.ndarray] = field(default_factory=dict)  # backgrounds, for the caller to keep
    notes: list[str] = field(default_factory=list)

    def find(self, batches: Sequence[Sequence[Item]]) -> list[list[Item]]:
        """Return the hashed items with their bursts and subjects. Each batch is judged by itself.

        An item with a box from the user or a detector is not searched.
        """
        if self.subjects in ("always", "never"):
            wants_subjects = self.subjects == "always"
            hashes = {item.hash for items in batches for item in items if not item.box} & self.processed.keys()
            if others := sum(bool(self.processed[each].subject) != wants_subjects for each in hashes):
                flag = "--fixed-camera" if wants_subjects else "--no-fixed-camera"
                self.notes.append(
                    f"{counted(others, 'image')} had been embedded otherwise, and stayed so; run fac reembed {flag}"
                )
        return [self._find_in_batch(items) for items in batches]

    def _find_in_batch(self, items: Sequence[Item]) -> list[Item]:
        is_fixed = self._are_fixed(self._unprocessed(items))
        if is_fixed or any(self.processed[item.hash].subject for item in items if item.hash in self.processed):
            items = group_bursts(items, fixed_camera=True)
        if is_fixed:
            backgrounds = {**self.backgrounds, **self.renewed}
            found = find_subjects(self._unprocessed(items), backgrounds, self.progress, self.spread)
            self.processed |= {item.hash: item for item in found.items}
            self.renewed |= found.backgrounds
            if self.subjects == "auto" and _RECOGNISED not in self.notes:
                self.notes.append(_RECOGNISED)
        return list(map(self._copy_subject, items))

    def _unprocessed(self, items: Sequence[Item]) -> list[Item]:
        return distinct_images(item for item in items if not item.box and item.hash not in self.processed)

    def _are_fixed(self, items: Sequence[Item]) -> bool:
        if not items or self.subjects != "auto":
            return bool(items) and self.subjects == "always"
        known = {*self.backgrounds, *self.renewed}
        if any(background_key(site) in known for site in {item.site for item in items} - {""}):
            return True
        return (len(items) < _TOO_FEW_TO_TELL and bool(known)) or are_of_fixed_cameras(items)

    def _copy_subject(self, item: Item) -> Item:
        earlier = self.processed.get(item.hash, item)
        return replace(item, subject=earlier.subject, p_animal=earlier.p_animal) if earlier.subject else item


def choose_subject_mode(recipe: Recipe | None, fixed_camera: bool | None) -> Subjects | None:
    """Return when one call is to look for subjects. ``recipe`` is None for a new space."""
    if recipe and recipe.fixed_camera:
        return None
    if fixed_camera is not None:
        return "always" if fixed_camera else "never"
    return recipe.subjects if recipe else "auto"


def list_processed(sessions: Iterable[SessionFiles]) -> dict[str, Item]:
    """Return the images that the sessions list, and those that a shard or an interrupted call has searched."""
    processed: dict[str, Item] = {}
    for session in sessions:
        ahead = (item for item in session.read_hashed() if item.subject or item.hash in session.shards)
        processed |= {item.hash: item for item in [*ahead, *session.items()]}
    return processed


def make_subject_finder(
    store: Store, space: Space, recipe: Recipe, fixed_camera: bool | None, progress: Progress, spread: Map | None
) -> SubjectFinder:
    """Make a finder that knows the images of every space with this backbone, since those share features and tokens."""
    related = [space] if space.exists else []
    for other in store.spaces():
        theirs = other.origin().recipe
        if other.name != space.name and theirs and theirs.unadapted_digest() == recipe.unadapted_digest():
            related.insert(0, other)
    subjects = choose_subject_mode(recipe, fixed_camera)
    sessions = [session for each in related for session in each.sessions(with_unlisted=True)] if subjects else []
    return SubjectFinder(subjects, space.backgrounds, list_processed(sessions), progress, spread)
