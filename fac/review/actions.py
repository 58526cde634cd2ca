"""From what a person asks for, in ids and names, to decisions in terms of images."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fac.core.decisions import CategoryReference, Decision
from fac.core.errors import FacError, unknown
from fac.core.text import as_name, counted
from fac.review.profiles import Subcluster
from fac.review.structure import Structure
from fac.runs.apply_decision import reference_to
from fac.runs.assignments import Assignments

_LONGEST_NAME = 200
_NO_ROWS = np.zeros(0, int)


@dataclass(frozen=True)
class Action:
    """What a person asks for. A number is a category's id, and text is a name."""

    action: str
    category: int | str | None = None
    value: int | str = ""
    images: tuple[int, ...] = ()  # rows of the assignments


class Actions:
    """Each action yields its decisions one by one, and counts on each being applied before it goes on."""

    def __init__(
        self, assignments: Assignments, structure: Callable[[], Structure], image_name: Callable[[int], str]
    ) -> None:
        self._assignments = assignments
        self._structure = structure
        self._image_name = image_name

    def decisions(self, request: Action) -> Iterator[Decision]:
        on_category: dict[str, Callable[[int, int | str], Iterator[Decision]]] = {
            "name": self._name,
            "merge": self._merge,
            "distinct": self._distinct,
            "split": self._split,
            "junk": self._junk,
            "confirm": self._confirm,
        }
        on_images: dict[str, Callable[[np.ndarray, Action], Iterator[Decision]]] = {
            "move": self._move_images,
            "label": self._label_images,
            "split": self._split_images,
            "junk": self._junk_images,
            "confirm": self._confirm_images,
        }
        action = request.action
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

    def _confirm(self, category: int, value: int | str) -> Iterator[Decision]:
        if category not in self._assignments.kept or category in self._assignments.junk:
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

    def _move_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        return self._send(rows, _NO_ROWS, request.value)

    def _split_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        """Several images leave by themselves. One takes its subcluster along."""
        subcluster = self._subcluster(int(rows[0]), spare_labelled=False) if len(rows) == 1 else None
        followers = self._structure().with_groups(subcluster.images) if subcluster else _NO_ROWS
        return self._send(rows, followers, request.value)

    def _label_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        for row in rows.tolist():
            yield from self._label(row, request.value)

    def _label(self, row: int, value: int | str) -> Iterator[Decision]:
        """The answer to "what is this image?". It holds for as much as the image is typical of."""
        structure = self._structure()
        category = int(self._assignments.categories[row])
        target = self._target(value)
        followers = _NO_ROWS
        if target != category and structure.holds(row):
            image = structure.representative(row)
            if not self._speaks_for_category(structure, category, image):
                subcluster = self._subcluster(row, spare_labelled=True)
                leaving = subcluster.images if subcluster and subcluster.is_typical(image) else np.array([image])
                followers = structure.with_groups(leaving)
            elif target is None:
                yield from self._name(category, value)
            else:
                yield from self._merge(category, target)
        yield from self._send(np.array([row]), followers, value)

    def _speaks_for_category(self, structure: Structure, category: int, image: int) -> bool:
        if self._assignments.labels[category] or category in self._assignments.junk:
            return False
        profile = structure.profiles[category]
        return image == profile.display_order[0] or profile.is_typical(image)

    def _subcluster(self, row: int, *, spare_labelled: bool) -> Subcluster | None:
        structure = self._structure()
        if not structure.holds(row):
            return None
        profile = structure.profiles[int(self._assignments.categories[row])]
        image = structure.representative(row)
        suspect = profile.suspect_subcluster
        if suspect and image == suspect.images[0]:
            return suspect  # as the question showed it
        return profile.subcluster_around(image, spare_labelled=spare_labelled)

    def _send(self, rows: np.ndarray, followers: np.ndarray, value: int | str) -> Iterator[Decision]:
        """To that category; or to a new one, where ``value`` is a new name or empty.

        The person has judged ``rows``. The ``followers`` only look like them.
        """
        assignments = self._assignments
        followers = np.setdiff1d(followers, rows)
        leaving = np.r_[rows, followers]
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
    if not name or len(name) > _LONGEST_NAME:
        raise FacError(f"a name must have 1 to {_LONGEST_NAME} characters, and this one has {len(name):,}")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise FacError(f"the name {name!r} has a line break or a control character; remove it")
    return name
