"""From what a person asks for, in ids and names, to decisions in terms of images."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.core.decisions import CategoryReference, Decision, label_of_key
from fac.core.errors import FacError, unknown
from fac.core.text import LONGEST_NAME, as_name, counted
from fac.review.beliefs import Beliefs
from fac.review.leaving import speaks_for_category, subcluster_of, their_like
from fac.review.structure import Structure
from fac.runs.assignments import Assignments
from fac.runs.references import reference_to, reference_to_part, reference_to_whole
from fac.runs.said import JUDGED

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
    is_blind: bool = False  # whether it answers an audit


class Actions:
    """Each action yields its decisions one by one, and counts on each being applied before it goes on."""

    def __init__(
        self,
        assignments: Callable[[], Assignments],
        structure: Callable[[], Structure],
        beliefs: Callable[[], Beliefs],
        image_name: Callable[[int], str],
    ) -> None:
        self._present = assignments
        self._structure = structure
        self._beliefs = beliefs
        self._image_name = image_name
        self._spared: tuple[int, ...] = ()  # by the action at hand
        self._is_blind = False

    @property
    def _assignments(self) -> Assignments:
        """Each decision leads to another, so a name for it holds only until the next is yielded."""
        return self._present()

    def decisions(self, request: Action) -> Iterator[Decision]:
        on_category: dict[str, Callable[[int, int | str], Iterator[Decision]]] = {
            "name": self._name,
            "unname": self._unname,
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
        action, self._spared, self._is_blind = request.action, request.spared, request.is_blind
        if action not in on_category and action not in on_images:
            raise unknown("action", action, {*on_category, *on_images})
        if request.value == "" and action in ("name", "label"):
            raise FacError(f"{action} needs a value: a name")
        if request.value == "" and action in ("merge", "distinct", "move"):
            raise FacError(f"{action} needs a value: a category")
        if request.images:
            if action not in on_images:
                raise FacError(f"{action} is about a whole category; leave out the image's id, or use move or label")
            decisions = on_images[action](np.array(request.images), request)
            return map(self._as_audited, decisions) if request.is_blind else decisions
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

    def _as_audited(self, decision: Decision) -> Decision:
        """Its words do not give away what the images had been taken for."""
        if decision.action not in ("move", "split", "discard") or not decision.images:
            return decision
        rows = np.array([self._assignments.rows_of([content]).min() for content in decision.images])
        name = (decision.target.label or f"new-{decision.target.id}") if decision.target else "junk"
        return replace(decision, text=f"Audited {self._in_words(rows)} as {name}", is_blind=True)

    def _name(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments = self._assignments
        name = _checked_name(value)
        namesake = assignments.named(name)
        if namesake is not None and namesake != category:
            yield from self._merge(category, namesake)
        elif name != assignments.name(category) or category in assignments.disputed_categories:
            if _is_automatic(name):
                raise FacError(f"names like {name} are kept for categories without one; choose another, or use merge")
            text = f"Renamed {assignments.name(category)} to {name}"
            yield Decision("name", text, self._whole(category), name=name)

    def _unname(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments = self._assignments
        if name := assignments.labels[category]:
            has_labels = (assignments.status[assignments.members(category)] == "labelled").any()
            if has_labels or label_of_key(assignments.keys[category]):
                raise FacError(f"{name} is a class of labelled images, which must have a name; give it another instead")
            yield Decision("name", f"Cleared the name {name}", self._reference(category))

    def _merge(self, category: int, value: int | str) -> Iterator[Decision]:
        target = self.category(value)
        if target != category:
            text = f"Merged {self._assignments.name(category)} into {self._assignments.name(target)}"
            yield Decision("merge", text, self._whole(category), self._whole(target))

    def _distinct(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments = self._assignments
        other = self.category(value)
        if other == category:
            raise FacError(f"both are {assignments.name(category)}; to part a category, use split")
        if frozenset({category, other}) not in assignments.distinct:
            text = f"Kept {assignments.name(category)} apart from {assignments.name(other)}"
            yield Decision("distinct", text, self._whole(category), self._whole(other))

    def _junk(self, category: int, value: int | str) -> Iterator[Decision]:
        if category not in self._assignments.junk:
            yield self._as_junk(category)

    def _as_junk(self, category: int) -> Decision:
        text = f"Marked {self._assignments.name(category)} as junk"
        return Decision("junk", text, self._whole(category, unless_labelled=False))

    def _restore(self, category: int, value: int | str) -> Iterator[Decision]:
        assignments = self._assignments
        if category in assignments.junk:
            images = assignments.hashes_of(assignments.members(category)) if self._is_all_discarded(category) else ()
            text = f"Restored {assignments.name(category)} from junk"
            yield Decision("restore", text, self._reference(category), images=images)

    def _confirm(self, category: int, value: int | str) -> Iterator[Decision]:
        yield from self._restore(category, value)
        assignments = self._assignments
        if category not in assignments.kept or category in assignments.disputed_categories:
            whole = self._whole(category, unless_labelled=False)
            yield Decision("keep", f"Confirmed {assignments.name(category)}", whole)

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
        """A category of which nothing else is left is junk as a whole, and so are its images to come."""
        assignments = self._assignments
        rows = rows[(assignments.status[rows] != "junk") | request.is_blind]
        if len(rows):
            images = assignments.hashes_of(rows)
            is_left = ~assignments.said.is_discarded
            is_left[assignments.rows_of(images)] = False
            emptied = np.setdiff1d(assignments.categories[rows], assignments.categories[is_left]).tolist()
            wholes = [self._as_junk(category) for category in emptied if category not in assignments.junk]
            yield Decision("discard", f"Marked {self._in_words(rows)} as junk", images=images)
            yield from wholes

    def _restore_images(self, rows: np.ndarray, request: Action) -> Iterator[Decision]:
        assignments = self._assignments
        for category in sorted(assignments.junk.intersection(assignments.categories[rows].tolist())):
            if not self._is_all_discarded(category):
                raise FacError(f"{assignments.name(category)} is junk as a whole; restore it, or move these images out")
        yield from self._restored(rows)

    def _restored(self, rows: np.ndarray) -> list[Decision]:
        """A category that was junk because all of its images were is so no longer."""
        assignments = self._assignments
        rows = rows[assignments.status[rows] == "junk"]
        decisions = []
        for category, chosen in rows_by_group(assignments.categories[rows]).items():
            whole = self._reference(category) if self._is_all_discarded(category) else None
            text = f"Restored {self._in_words(rows[chosen])} from junk"
            decisions.append(Decision("restore", text, whole, images=assignments.hashes_of(rows[chosen])))
        return decisions

    def _is_all_discarded(self, category: int) -> bool:
        return bool(self._assignments.said.is_discarded[self._assignments.members(category)].all())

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
        is_disputed = category in assignments.disputed_categories
        is_open = not assignments.labels[category] and category not in assignments.junk
        if len(rows) == 1 and len(disputed := assignments.disputed_with(int(rows[0]))):
            yield from self._send(disputed if disputed[0] == rows[0] else rows, _NO_ROWS, value)
            return
        if (is_open or is_disputed) and len(rows) == 1 and speaks_for_category(self._structure(), int(rows[0])):
            target = self._target(value)
            if target is None or (target == category and is_disputed):
                whole = self._name(category, value if target is None else assignments.name(category))
            else:
                whole = self._merge(category, target)
            # The person has seen this image, and not the others, so the next session may still move those.
            yield from (replace(decision, is_inferred=not is_disputed) for decision in whole)
        if request.followers is None:
            if len(rows) == 1 and assignments.status[rows[0]] == "labelled":  # the question was about its burst
                rows = self._structure().labelled_with(int(rows[0]))
            yield from self._teach(rows, value, only_their_like=False)
        else:
            yield from self._send(rows, np.array(request.followers, int), value)

    def _teach(self, rows: np.ndarray, value: int | str, *, only_their_like: bool) -> Iterator[Decision]:
        """Move the images, and then bring in from any category what the answer bears on."""
        assignments = self._assignments
        is_known = assignments.is_judged[rows] | (assignments.status[rows] == "labelled")
        is_news = (assignments.categories[rows] != self._target(value)).any() or not is_known.all()
        yield from self._send(rows, _NO_ROWS, value)
        if not is_news:
            return
        assignments = self._assignments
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
        # Only a verdict on the image itself outweighs its label.
        judged = assignments.hashes_of(np.r_[rows, followers[assignments.status[followers] == "labelled"]])
        decision = partial(Decision, images=judged, followers=assignments.hashes_of(followers))
        if target is None:
            name = _checked_name(value) if value else ""
            if _is_automatic(name):
                raise FacError(f"there is no category {name}; choose another name")
            source = int(assignments.categories[leaving[0]])
            rest = reference_to(assignments, source, without=leaving)
            text = f"Split {what} off {assignments.name(source)}, as {name or f'new-{assignments.next_id.shown}'}"
            part = reference_to_part(assignments, leaving, name, is_vouched=not len(rows))
            yield decision("split", text, rest if rest.size else None, part, name, new_id=assignments.next_id.own)
        elif (assignments.categories[leaving] != target).any():
            yield decision("move", f"Moved {what} to {assignments.name(target)}", target=self._reference(target))
        elif self._is_blind or not self._are_decided(rows):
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

    def _whole(self, category: int, *, unless_labelled: bool = True) -> CategoryReference:
        return reference_to_whole(self._assignments, category, unless_labelled=unless_labelled)

    def _are_decided(self, rows: np.ndarray) -> bool:
        """Whether a person has judged each in review, and nobody has said otherwise. A label alone may be wrong."""
        assignments = self._assignments
        disputed = assignments.rows_of(image for dispute in assignments.disputes for image in dispute.images)
        is_judged = (assignments.said.levels[rows] == JUDGED) & (assignments.status[rows] != "junk")
        return bool((is_judged & ~np.isin(rows, disputed)).all())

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
