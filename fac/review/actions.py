"""From what a person asks for, in ids and names, to decisions in terms of images."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fac.core.decisions import Decision
from fac.core.errors import FacError, unknown
from fac.core.text import as_name, counted
from fac.review.structure import Structure, Subcluster
from fac.runs.apply_decision import mark
from fac.runs.assignments import Assignments

CATEGORY_ACTIONS = ("name", "merge", "distinct", "split", "junk", "confirm")
IMAGE_ACTIONS = ("move", "label", "split", "junk", "confirm")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Action:
    """A number is a category's id, and text is a name."""

    action: str
    category: int | str | None = None
    value: int | str = ""
    images: tuple[int, ...] = ()  # rows of the assignments


class Actions:
    """Each verb yields its decisions one by one, and counts on each being carried out before it goes on."""

    def __init__(
        self, assignments: Assignments, structure: Callable[[], Structure], image_name: Callable[[int], str]
    ) -> None:
        self._assignments, self._structure, self._image_name = assignments, structure, image_name

    def decisions(self, order: Action) -> Iterator[Decision]:
        action, value = order.action, order.value
        if action not in CATEGORY_ACTIONS + IMAGE_ACTIONS:
            raise unknown("action", action, {*CATEGORY_ACTIONS, *IMAGE_ACTIONS})
        if value == "" and action in ("name", "merge", "distinct", "move", "label"):
            raise FacError(f"{action} needs a value: {'a name' if action in ('name', 'label') else 'a category'}")
        if order.images:
            if action not in IMAGE_ACTIONS:
                raise FacError(f"{action} is about a whole category; leave out the image's id, or use move or label")
            return getattr(self, f"_{action}_images")(np.array(order.images), order)
        if action not in CATEGORY_ACTIONS:
            raise FacError(f"{action} is about an image; give its session and id")
        if order.category is None:
            raise FacError(f"{action} needs a category" + ", or an image's id" * (action in IMAGE_ACTIONS))
        return getattr(self, f"_{action}")(self.category(order.category), value)

    def category(self, given: int | str) -> int:
        """One that has been merged or renamed still answers to its old id and name."""
        assignments = self._assignments
        found = given if isinstance(given, int) else self._holder(given)
        if found is None and (found := assignments.former.get(str(given))) is None:
            raise FacError(f"no category is called {given!r}; give its name or its number as fac export has them")
        if (found := assignments.successor(found)) not in assignments.labels:
            raise FacError(f"there is no category {given}; give its name or its number as fac export has them")
        return found

    def _name(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments, name = self._assignments, _checked(value)
        if (holder := assignments.named(name)) not in (None, category):
            assert holder is not None
            yield from self._merge(category, holder)
        elif name != assignments.name(category):
            if _is_automatic(name):
                raise FacError(f"names like {name} are kept for categories without one; choose another, or use merge")
            yield Decision(
                "name", f"Renamed {assignments.name(category)} to {name}", mark(assignments, category), name=name
            )

    def _merge(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments, target = self._assignments, self.category(value)
        if target != category:
            text = f"Merged {assignments.name(category)} into {assignments.name(target)}"
            yield Decision("merge", text, mark(assignments, category), mark(assignments, target))

    def _distinct(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments, other = self._assignments, self.category(value)
        if other == category:
            raise FacError(f"both are {assignments.name(category)}; to part a category, use split")
        if frozenset({category, other}) not in assignments.distinct:
            text = f"Kept {assignments.name(category)} apart from {assignments.name(other)}"
            yield Decision("distinct", text, mark(assignments, category), mark(assignments, other))

    def _junk(self, category: int, value: int | str) -> Iterator[Decision]:
        if category not in self._assignments.junk:
            yield Decision(
                "junk", f"Marked {self._assignments.name(category)} as junk", mark(self._assignments, category)
            )

    def _confirm(self, category: int, value: int | str) -> Iterator[Decision]:
        if category not in self._assignments.kept or category in self._assignments.junk:
            yield Decision("keep", f"Confirmed {self._assignments.name(category)}", mark(self._assignments, category))

    def _split(self, category: int, value: int | str) -> Iterator[Decision]:
        if (shape := self._structure().shapes.get(category)) is None or (part := shape.halving()) is None:
            raise FacError(
                f"{self._assignments.name(category)} has no part that could leave it; move single images instead"
            )
        yield from self._send(np.zeros(0, int), self._structure().with_bursts(part.images), value)

    def _confirm_images(self, rows: np.ndarray, order: Action) -> Iterator[Decision]:
        homes = self._assignments.categories[rows]
        if order.category is not None:
            homes = np.full(len(rows), self.category(order.category))
        for home in np.unique(homes).tolist():
            yield from self._send(rows[homes == home], rows[:0], home)

    def _junk_images(self, rows: np.ndarray, order: Action) -> Iterator[Decision]:
        if len(rows := rows[self._assignments.status[rows] != "junk"]):
            yield Decision("discard", f"Marked {self._told(rows)} as junk", images=self._assignments.hashes_of(rows))

    def _move_images(self, rows: np.ndarray, order: Action) -> Iterator[Decision]:
        return self._send(rows, rows[:0], order.value)

    def _split_images(self, rows: np.ndarray, order: Action) -> Iterator[Decision]:
        """Several images leave by themselves. One takes its part along."""
        part = self._part(int(rows[0]), spare_labelled=False) if len(rows) == 1 else None
        return self._send(rows, self._structure().with_bursts(part.images) if part else rows[:0], order.value)

    def _label_images(self, rows: np.ndarray, order: Action) -> Iterator[Decision]:
        """The answer to "what is this image?". It holds for as much as the image is typical of."""
        for row in rows.tolist():
            assignments, structure, followers = self._assignments, self._structure(), rows[:0]
            category, value = int(assignments.categories[row]), order.value
            target = self.category(value) if isinstance(value, int) else self._holder(value)
            if target != category and structure.holds(row):
                shape, image = structure.shapes[category], structure.stand_in(row)
                is_whole = not assignments.labels[category] and category not in assignments.junk
                if is_whole and (image == shape.showing[0] or shape.is_typical(image)):
                    yield from self._name(category, value) if target is None else self._merge(category, target)
                else:
                    part = self._part(row, spare_labelled=True)
                    leads = part is not None and image in part.images[: (len(part.images) + 1) // 2]
                    followers = structure.with_bursts(part.images if part and leads else np.array([image]))
            yield from self._send(np.array([row]), followers, value)

    def _part(self, row: int, *, spare_labelled: bool) -> Subcluster | None:
        if not (structure := self._structure()).holds(row):
            return None
        shape, image = structure.shapes[int(self._assignments.categories[row])], structure.stand_in(row)
        if shape.part and image == shape.part.images[0]:
            return shape.part  # as the question showed it
        return shape.around(image, spare_labelled=spare_labelled)

    def _send(self, rows: np.ndarray, followers: np.ndarray, value: int | str) -> Iterator[Decision]:
        """To that category; or to a new one, where ``value`` is a new name or empty."""
        assignments, followers = self._assignments, np.setdiff1d(followers, rows)
        target = self.category(value) if isinstance(value, int) else self._holder(value)
        what = self._told(rows) if len(rows) else counted(len(followers), "image")
        what += f" and {counted(len(followers), 'lookalike')}" * bool(len(rows) and len(followers))
        decision = partial(Decision, images=assignments.hashes_of(rows), followers=assignments.hashes_of(followers))
        source = int(assignments.categories[np.r_[rows, followers][0]])
        if target is None:
            if _is_automatic(name := _checked(value) if value else ""):
                raise FacError(f"there is no category {name}; choose another name")
            rest = mark(assignments, source, without=np.r_[rows, followers])
            text = f"Split {what} off {assignments.name(source)}, as {name or f'new-{assignments.issued}'}"
            yield decision("split", text, rest if rest.size else None, name=name, new_id=assignments.issued)
        elif (assignments.categories[np.r_[rows, followers]] != target).any():
            yield decision("move", f"Moved {what} to {assignments.name(target)}", target=mark(assignments, target))
        elif not np.isin(assignments.status[rows], ("reviewed", "labelled")).all():
            yield decision("move", f"Confirmed {what} as {assignments.name(target)}", target=mark(assignments, target))

    def _holder(self, name: str) -> int | None:
        assignments = self._assignments
        if (holder := assignments.named(name.strip())) is None and _is_automatic(name):
            holder = assignments.successor(int(name.removeprefix("new-")))
        return holder if holder in assignments.labels else None

    def _told(self, rows: np.ndarray) -> str:
        return self._image_name(int(rows[0])) if len(rows) == 1 else counted(len(rows), "image")


def _is_automatic(name: str) -> bool:
    return name.startswith("new-") and name[4:].isdecimal()


def _checked(value: int | str) -> str:
    if not (name := as_name(str(value)).strip()) or len(name) > _LONGEST_NAME:
        raise FacError(f"a name must have 1 to {_LONGEST_NAME} characters, and this one has {len(name):,}")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise FacError(f"the name {name!r} has a line break or a control character; remove it")
    return name
