"""From what a person asks for, in ids and names, to decisions in terms of images."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fac.core.decisions import CategoryReference, Decision
from fac.core.errors import FacError, unknown
from fac.core.text import LONGEST_NAME, as_name, counted
from fac.review.beliefs import Beliefs
from fac.review.leaving import speaks_for_category, subcluster_of, their_like
from fac.review.structure import Structure
from fac.runs.apply_decision import reference_to
from fac.runs.assignments import Assignments

_NO_ROWS = np.zeros(0, int)


@dataclass(frozen=True)
class Action:
    """What a person asks for. A number is a category's id, and text is a name."""

    action: str
    category: int | str | None = None
    value: int | str = ""
    images: tuple[int, ...] = ()  # rows of the assignments
    followers: tuple[int, ...] | None = None  # those that go along, where the person has picked them
    lookalikes: bool = False  # whether a move takes along those that are like the images
    spared: tuple[int, ...] = ()  # lookalikes that are to stay where they are


class Actions:
    """Each action yields its decisions one by one, and counts on each being applied before it goes on."""

    def __init__(
        self,
        assignments: Assignments,
        structure: Callable[[], Structure],
        beliefs: Callable[[], Beliefs],
        image_name: Callable[[int], str],
    ) -> None:
        self._assignments = assignments
        self._structure = structure
        self._beliefs = beliefs
        self._image_name = image_name
        self._spared: tuple[int, ...] = ()  # by the action at hand

    def decisions(self, request: Action) -> Iterator[Decision]:
        on_category: dict[str, Callable[[int, int | str], Iterator[Decision]]] = {
            "name": self._name,
            "merge": self._merge,
            "distinct": self._distinct,
            "split": self._split,
            "junk": self._junk,
            "confirm": self._confirm,
            "restore": self._restore,
        }
        on_images: dict[str, Callable[[np.ndarray, Action], Iterator[Decision]]] = {
            "move": self._move_images,
            "label": self._label_images,
            "split": self._split_images,
            "junk": self._junk_images,
            "confirm": self._confirm_images,
            "restore": self._restore_images,
        }
        action, self._spared = request.action, request.spared
        if action not in on_category and action not in on_images:
            raise unknown("action", action, {*on_category, *on_images})
        if request.value == "" and action in ("name", "label"):
            raise FacError(f"{action} needs a value: a name")
        if request.value == "" and action in ("merge", "distinct", "move"):
            raise FacError(f"{action} needs a value: a category")
        if request.images:
            if action not in on_images:
                raise FacError(f"{action} is about a whole category; leave out the image's id, or use move or label")
            return on_images[action](np.array(request.images), request)
        if action not in on_category:
            raise FacError(f"{action} is about an image; give its session and id")
        if request.category is None:
            alternative = ", or an image's id" if action in on_images else ""
            raise FacError(f"{action} needs a category{alternative}")
        return on_category[action](self.category(request.category), request.value)

    def category(self, given: int | str) -> int:
        """The present id for an id or a name. A category that was merged or renamed still answers to its old ones."""
        assignments = self._assignments
        found = given if isinstance(given, int) else self._category_called(given)
        if found is None:
            found = assignments.former.get(str(given))
        if found is None:
            raise FacError(f"no category is called {given!r}; give its name or its number as fac export has them")
        found = assignments.successor(found)
        if found not in assignments.labels:
            raise FacError(f"there is no category {given}; give its name or its number as fac export has them")
        return found

    def _name(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments = self._assignments
        name = _checked_name(value)
        namesake = assignments.named(name)
        if namesake is not None and namesake != category:
            yield from self._merge(category, namesake)
        elif name != assignments.name(category):
            if _is_automatic(name):
                raise FacError(f"names like {name} are kept for categories without one; choose another, or use merge")
            text = f"Renamed {assignments.name(category)} to {name}"
            yield Decision("name", text, self._reference(category), name=name)

    def _merge(self, category: int, value: int | str) -> Iterator[Decision]:
        target = self.category(value)
        if target != category:
            text = f"Merged {self._assignments.name(category)} into {self._assignments.name(target)}"
            yield Decision("merge", text, self._reference(category), self._reference(target))

    def _distinct(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments = self._assignments
        other = self.category(value)
        if other == category:
            raise FacError(f"both are {assignments.name(category)}; to part a category, use split")
        if frozenset({category, other}) not in assignments.distinct:
            text = f"Kept {assignments.name(category)} apart from {assignments.name(other)}"
            yield Decision("distinct", text, self._reference(category), self._reference(other))

    def _junk(self, category: int, value: int | str) -> Iterator[Decision]:
        if category not in self._assignments.junk:
            yield Decision("junk", f"Marked {self._assignments.name(category)} as junk", self._reference(category))

    def _restore(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments = self._assignments
        if category in assignments.junk:
            members = assignments.members(category)
            images = assignments.hashes_of(members) if (assignments.status[members] == "junk").all() else ()
            text = f"Restored {assignments.name(category)} from junk"
            yield Decision("restore", text, self._reference(category), images=images)

    def _confirm(self, category: int, value: int | str) -> Iterator[Decision]:
        yield from self._restore(category, value)
        if category not in self._assignments.kept:
            yield Decision("keep", f"Confirmed {self._assignments.name(category)}", self._reference(category))

    def _split(self, category: int, value: int | str) -> Iterator[Decision]:
        structure = self._structure()
        profile = structure.profiles.get(category)
        subcluster = profile.subcluster_to_split() if profile else None
        if subcluster is None:
            name = self._assignments.name(category)
            raise FacError(f"{name} has no part that could leave it; move single images instead")
        yield from self._send(_NO_ROWS, structure.with_groups(subcluster.images), value)

    def _confirm_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        yield from self._restored(rows)
        targets = self._assignments.categories[rows]
        if request.category is not None:
            targets = np.full(len(rows), self.category(request.category))
        for target in np.unique(targets).tolist():
            yield from self._send(rows[targets == target], _NO_ROWS, target)

    def _junk_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        rows = rows[self._assignments.status[rows] != "junk"]
        if len(rows):
            text = f"Marked {self._in_words(rows)} as junk"
            yield Decision("discard", text, images=self._assignments.hashes_of(rows))

    def _restore_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        assignments = self._assignments
        yield from self._restored(rows)
        if whole := assignments.junk.intersection(assignments.categories[rows].tolist()):
            raise FacError(f"{assignments.name(min(whole))} is junk as a whole; restore it, or move these images out")

    def _restored(self, rows: np.ndarray) -> Iterator[Decision]:
        rows = rows[self._assignments.status[rows] == "junk"]
        if len(rows):
            text = f"Restored {self._in_words(rows)} from junk"
            yield Decision("restore", text, images=self._assignments.hashes_of(rows))

    def _move_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        if request.lookalikes:
            return self._teach(rows, request.value, only_their_like=True)
        return self._send(rows, np.array(request.followers or (), int), request.value)

    def _split_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        """Several images leave by themselves. One takes its subcluster along."""
        followers = np.array(request.followers or (), int)
        if request.followers is None and len(rows) == 1:
            structure = self._structure()
            if subcluster := subcluster_of(structure, int(rows[0]), spare_labelled=False):
                followers = structure.with_groups(subcluster.images)
        return self._send(rows, followers, request.value)

    def _label_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        """The answer to "what is this image?". It holds for as much as the image is typical of."""
        assignments, value = self._assignments, request.value
        category = int(assignments.categories[rows[0]])
        is_open = not assignments.labels[category] and category not in assignments.junk
        if is_open and len(rows) == 1 and speaks_for_category(self._structure(), int(rows[0])):
            target = self._target(value)
            whole = self._name(category, value) if target is None else self._merge(category, target)
            # The person has seen this image, and not the others, so the next session may still move those.
            yield from (replace(decision, images=assignments.hashes_of(rows)) for decision in whole)
        if request.followers is None:
            yield from self._teach(rows, value, only_their_like=False)
        else:
            yield from self._send(rows, np.array(request.followers, int), value)

    def _teach(self, rows: np.ndarray, value: int | str, *, only_their_like: bool) -> Iterator[Decision]:
        """Move the images, and then bring in from any category what the answer bears on."""
        assignments = self._assignments
        is_news = (assignments.categories[rows] != self._target(value)).any() or not assignments.are_judged(rows).all()
        yield from self._send(rows, _NO_ROWS, value)
        if not is_news:
            return
        target = int(assignments.categories[rows[0]])
        followers = self._beliefs().followers(rows, target, assignments.kept | assignments.junk)
        if only_their_like:
            followers = their_like(self._structure(), rows, followers)
        if len(followers := np.setdiff1d(followers, np.array(self._spared, int))):
            text = f"Brought {counted(len(followers), 'lookalike')} to {assignments.name(target)}"
            yield Decision("follow", text, target=self._reference(target), followers=assignments.hashes_of(followers))

    def _send(self, rows: np.ndarray, followers: np.ndarray, value: int | str) -> Iterator[Decision]:
        """To that category; or to a new one, where ``value`` is a new name or empty.

        The person has judged ``rows``. The ``followers`` only look like them.
        """
        assignments = self._assignments
        followers = np.setdiff1d(followers, np.r_[rows, self._spared].astype(int))
        leaving = np.r_[rows, followers]
        if not len(leaving):
            return
        target = self._target(value)
        what = self._in_words(rows) if len(rows) else counted(len(followers), "image")
        if len(rows) and len(followers):
            what += f" and {counted(len(followers), 'lookalike')}"
        decision = partial(Decision, images=assignments.hashes_of(rows), followers=assignments.hashes_of(followers))
        if target is None:
            name = _checked_name(value) if value else ""
            if _is_automatic(name):
                raise FacError(f"there is no category {name}; choose another name")
            source = int(assignments.categories[leaving[0]])
            rest = reference_to(assignments, source, without=leaving)
            text = f"Split {what} off {assignments.name(source)}, as {name or f'new-{assignments.issued}'}"
            yield decision("split", text, rest if rest.size else None, name=name, new_id=assignments.issued)
        elif (assignments.categories[leaving] != target).any():
            yield decision("move", f"Moved {what} to {assignments.name(target)}", target=self._reference(target))
        elif not np.isin(assignments.status[rows], ("reviewed", "labelled")).all():
            what = self._in_words(rows)
            yield decision("move", f"Confirmed {what} as {assignments.name(target)}", target=self._reference(target))

    def _target(self, value: int | str) -> int | None:
        """None for a name that no category has. An id must exist."""
        return self.category(value) if isinstance(value, int) else self._category_called(value)

    def _category_called(self, name: str) -> int | None:
        assignments = self._assignments
        category = assignments.named(name.strip())
        if category is None and _is_automatic(name):
            category = assignments.successor(int(name.removeprefix("new-")))
        return category if category in assignments.labels else None

    def _reference(self, category: int) -> CategoryReference:
        return reference_to(self._assignments, category)

    def _in_words(self, rows: np.ndarray) -> str:
        return self._image_name(int(rows[0])) if len(rows) == 1 else counted(len(rows), "image")


def _is_automatic(name: str) -> bool:
    return name.startswith("new-") and name.removeprefix("new-").isdecimal()


def _checked_name(value: int | str) -> str:
    name = as_name(str(value)).strip()
    if not name or len(name) > LONGEST_NAME:
        raise FacError(f"a name must have 1 to {LONGEST_NAME} characters, and this one has {len(name):,}")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise FacError(f"the name {name!r} has a line break or a control character; remove it")
    return name
