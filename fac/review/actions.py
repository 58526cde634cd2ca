"""From what a person asks for, in ids and names, to decisions in terms of images."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fac.core.decisions import Decision
from fac.core.errors import FacError, unknown
from fac.core.text import as_name, counted
from fac.review.structure import Part, Survey
from fac.runs.apply_decision import mark
from fac.runs.assignments import Ledger

CATEGORY_ACTIONS = ("name", "merge", "distinct", "split", "junk", "confirm")
IMAGE_ACTIONS = ("move", "label", "split", "junk", "confirm")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Order:
    """A number is a category's id, and text is a name."""

    action: str
    category: int | str | None = None
    value: int | str = ""
    images: tuple[int, ...] = ()  # rows of the ledger


class Verbs:
    """Each verb yields its decisions one by one, and counts on each being carried out before it goes on."""

    def __init__(self, ledger: Ledger, survey: Callable[[], Survey], image_name: Callable[[int], str]) -> None:
        self._ledger, self._survey, self._image_name = ledger, survey, image_name

    def decisions(self, order: Order) -> Iterator[Decision]:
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
        ledger = self._ledger
        found = given if isinstance(given, int) else self._holder(given)
        if found is None and (found := ledger.former.get(str(given))) is None:
            raise FacError(f"no category is called {given!r}; give its name or its number as fac export has them")
        if (found := ledger.successor(found)) not in ledger.labels:
            raise FacError(f"there is no category {given}; give its name or its number as fac export has them")
        return found

    def _name(self, category: int, value: int | str) -> Iterator[Decision]:
        ledger, name = self._ledger, _checked(value)
        if (holder := ledger.named(name)) not in (None, category):
            assert holder is not None
            yield from self._merge(category, holder)
        elif name != ledger.name(category):
            if _is_automatic(name):
                raise FacError(f"names like {name} are kept for categories without one; choose another, or use merge")
            yield Decision("name", f"Renamed {ledger.name(category)} to {name}", mark(ledger, category), name=name)

    def _merge(self, category: int, value: int | str) -> Iterator[Decision]:
        ledger, target = self._ledger, self.category(value)
        if target != category:
            text = f"Merged {ledger.name(category)} into {ledger.name(target)}"
            yield Decision("merge", text, mark(ledger, category), mark(ledger, target))

    def _distinct(self, category: int, value: int | str) -> Iterator[Decision]:
        ledger, other = self._ledger, self.category(value)
        if other == category:
            raise FacError(f"both are {ledger.name(category)}; to part a category, use split")
        if frozenset({category, other}) not in ledger.distinct:
            text = f"Kept {ledger.name(category)} apart from {ledger.name(other)}"
            yield Decision("distinct", text, mark(ledger, category), mark(ledger, other))

    def _junk(self, category: int, value: int | str) -> Iterator[Decision]:
        if category not in self._ledger.junk:
            yield Decision("junk", f"Marked {self._ledger.name(category)} as junk", mark(self._ledger, category))

    def _confirm(self, category: int, value: int | str) -> Iterator[Decision]:
        if category not in self._ledger.kept or category in self._ledger.junk:
            yield Decision("keep", f"Confirmed {self._ledger.name(category)}", mark(self._ledger, category))

    def _split(self, category: int, value: int | str) -> Iterator[Decision]:
        if (shape := self._survey().shapes.get(category)) is None or (part := shape.halving()) is None:
            raise FacError(f"{self._ledger.name(category)} has no part that could leave it; move single images instead")
        yield from self._send(np.zeros(0, int), self._survey().with_bursts(part.images), value)

    def _confirm_images(self, rows: np.ndarray, order: Order) -> Iterator[Decision]:
        homes = self._ledger.categories[rows]
        if order.category is not None:
            homes = np.full(len(rows), self.category(order.category))
        for home in np.unique(homes).tolist():
            yield from self._send(rows[homes == home], rows[:0], home)

    def _junk_images(self, rows: np.ndarray, order: Order) -> Iterator[Decision]:
        if len(rows := rows[self._ledger.status[rows] != "junk"]):
            yield Decision("discard", f"Marked {self._told(rows)} as junk", images=self._ledger.hashes_of(rows))

    def _move_images(self, rows: np.ndarray, order: Order) -> Iterator[Decision]:
        return self._send(rows, rows[:0], order.value)

    def _split_images(self, rows: np.ndarray, order: Order) -> Iterator[Decision]:
        """Several images leave by themselves. One takes its part along."""
        part = self._part(int(rows[0]), spare_labelled=False) if len(rows) == 1 else None
        return self._send(rows, self._survey().with_bursts(part.images) if part else rows[:0], order.value)

    def _label_images(self, rows: np.ndarray, order: Order) -> Iterator[Decision]:
        """The answer to "what is this image?". It holds for as much as the image is typical of."""
        for row in rows.tolist():
            ledger, survey, followers = self._ledger, self._survey(), rows[:0]
            category, value = int(ledger.categories[row]), order.value
            target = self.category(value) if isinstance(value, int) else self._holder(value)
            if target != category and survey.holds(row):
                shape, image = survey.shapes[category], survey.stand_in(row)
                is_whole = not ledger.labels[category] and category not in ledger.junk
                if is_whole and (image == shape.showing[0] or shape.is_typical(image)):
                    yield from self._name(category, value) if target is None else self._merge(category, target)
                else:
                    part = self._part(row, spare_labelled=True)
                    leads = part is not None and image in part.images[: (len(part.images) + 1) // 2]
                    followers = survey.with_bursts(part.images if part and leads else np.array([image]))
            yield from self._send(np.array([row]), followers, value)

    def _part(self, row: int, *, spare_labelled: bool) -> Part | None:
        if not (survey := self._survey()).holds(row):
            return None
        shape, image = survey.shapes[int(self._ledger.categories[row])], survey.stand_in(row)
        if shape.part and image == shape.part.images[0]:
            return shape.part  # as the question showed it
        return shape.around(image, spare_labelled=spare_labelled)

    def _send(self, rows: np.ndarray, followers: np.ndarray, value: int | str) -> Iterator[Decision]:
        """To that category; or to a new one, where ``value`` is a new name or empty."""
        ledger, followers = self._ledger, np.setdiff1d(followers, rows)
        target = self.category(value) if isinstance(value, int) else self._holder(value)
        what = self._told(rows) if len(rows) else counted(len(followers), "image")
        what += f" and {counted(len(followers), 'lookalike')}" * bool(len(rows) and len(followers))
        decision = partial(Decision, images=ledger.hashes_of(rows), followers=ledger.hashes_of(followers))
        source = int(ledger.categories[np.r_[rows, followers][0]])
        if target is None:
            if _is_automatic(name := _checked(value) if value else ""):
                raise FacError(f"there is no category {name}; choose another name")
            rest = mark(ledger, source, without=np.r_[rows, followers])
            text = f"Split {what} off {ledger.name(source)}, as {name or f'new-{ledger.issued}'}"
            yield decision("split", text, rest if rest.size else None, name=name, new_id=ledger.issued)
        elif (ledger.categories[np.r_[rows, followers]] != target).any():
            yield decision("move", f"Moved {what} to {ledger.name(target)}", target=mark(ledger, target))
        elif not np.isin(ledger.status[rows], ("reviewed", "labelled")).all():
            yield decision("move", f"Confirmed {what} as {ledger.name(target)}", target=mark(ledger, target))

    def _holder(self, name: str) -> int | None:
        ledger = self._ledger
        if (holder := ledger.named(name.strip())) is None and _is_automatic(name):
            holder = ledger.successor(int(name.removeprefix("new-")))
        return holder if holder in ledger.labels else None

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
