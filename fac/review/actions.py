"""From what a person asks for, in ids and names, to decisions in terms of images."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.core.decisions import Decision
from fac.core.errors import FacError, unknown
from fac.core.text import counted
from fac.review import category_actions
from fac.review.category_actions import check_name, find_category, is_all_discarded, is_automatic, resolve_category
from fac.review.session import ReviewSession
from fac.runs.concluded.references import reference_to, reference_to_part
from fac.runs.decided.annotations import BY_IMAGE

_ON_CATEGORIES = {"name", "unname", "merge", "distinct", "split", "junk", "confirm", "restore"}
_ON_IMAGES = {"move", "label", "split", "junk", "confirm", "restore"}
_NO_ROWS = np.zeros(0, int)


@dataclass(frozen=True)
class Action:
    """What a person asks for. A number is a category's id, and text is a name."""

    action: str
    category: int | str | None = None
    value: int | str = ""
    images: tuple[int, ...] = ()  # rows of the assignments
    followers: tuple[int, ...] | None = None  # the lookalikes that go along, where the person has picked them
    lookalikes: bool = False  # whether a move takes along those that are like the images
    spared: tuple[int, ...] = ()  # lookalikes that are to stay where they are
    is_blind: bool = False  # whether it answers an audit


class Actions:
    """Makes the decisions of one entry of the log. Each must be applied before the next is asked for.

    Unless the entry ``is_previewed``, nobody sees what goes along with an image. Lookalikes then never take more than
    half of a category, and an image merges its category into another only if it was shown as that category's example.
    """

    def __init__(self, review: ReviewSession, *, is_previewed: bool) -> None:
        self._review = review
        self._is_previewed = is_previewed
        self._before = review.assignments
        self.notes: list[str] = []

    def decide(self, action: Action) -> Iterator[Decision]:
        verb = action.action
        if verb not in _ON_CATEGORIES | _ON_IMAGES:
            raise unknown("action", verb, _ON_CATEGORIES | _ON_IMAGES)
        if action.value == "" and verb in ("name", "label"):
            raise FacError(f"{verb} needs a value: a name")
        if action.value == "" and verb in ("merge", "distinct", "move"):
            raise FacError(f"{verb} needs a value: a category")
        self._review.check_rows([*action.images, *(action.followers or ())])
        if action.images:
            if verb not in _ON_IMAGES:
                raise FacError(f"{verb} is about a whole category; leave out the image's id, or use move or label")
            decisions = self._on_images(action, np.array(action.images))
            return map(self._mark_audited, decisions) if action.is_blind else decisions
        if verb not in _ON_CATEGORIES:
            raise FacError(f"{verb} is about an image; give its session and id")
        if action.category is None:
            alternative = ", or an image's id" if verb in _ON_IMAGES else ""
            raise FacError(f"{verb} needs a category{alternative}")
        return self._on_category(action, resolve_category(self._review.assignments, action.category))

    def _on_category(self, action: Action, category: int) -> Iterator[Decision]:
        assignments = self._review.assignments
        match action.action:
            case "name":
                yield from category_actions.rename(assignments, category, action.value)
            case "unname":
                yield from category_actions.clear_name(assignments, category)
            case "merge":
                yield from category_actions.merge(assignments, category, action.value)
            case "distinct":
                yield from category_actions.keep_distinct(assignments, category, action.value)
            case "junk":
                yield from category_actions.mark_junk(assignments, category)
            case "restore":
                yield from category_actions.restore(assignments, category)
            case "confirm":
                yield from category_actions.restore(assignments, category)
                yield from category_actions.confirm(self._review.assignments, category)
            case "split":
                if not len(leaving := self._review.structure().part_to_split(category)):
                    name = assignments.name(category)
                    raise FacError(f"{name} has no part that could leave it; move single images instead")
                yield from self._move(action, _NO_ROWS, leaving)

    def _on_images(self, action: Action, rows: np.ndarray) -> Iterator[Decision]:
        assignments = self._review.assignments
        match action.action:
            case "label":
                yield from self._label(action, rows)
            case "move" if action.lookalikes:
                yield from self._propagate(action, rows)
            case "split" if action.followers is None and len(rows) == 1:
                lookalikes = np.setdiff1d(self._review.structure().part_around(int(rows[0])), rows)
                if assignments.labels[assignments.categories[rows[0]]]:  # or else no image has a name to lose
                    lookalikes = self._limit(rows, lookalikes)
                yield from self._move(action, rows, lookalikes)
            case "move" | "split":
                yield from self._move(action, rows, np.array(action.followers or (), int))
            case "junk":
                yield from self._discard(rows[(assignments.status[rows] != "junk") | action.is_blind])
            case "restore":
                for category in sorted(assignments.junk.intersection(assignments.categories[rows].tolist())):
                    if not is_all_discarded(assignments, category):
                        name = assignments.name(category)
                        raise FacError(f"{name} is junk as a whole; restore it, or move these images out")
                yield from self._restore(rows)
            case "confirm":
                yield from self._restore(rows)
                targets = self._review.assignments.categories[rows]
                if action.category is not None:
                    targets[:] = resolve_category(self._review.assignments, action.category)
                for target, positions in rows_by_group(targets).items():
                    yield from self._move(replace(action, value=target), rows[positions])

    def _discard(self, rows: np.ndarray) -> Iterator[Decision]:
        """A category of which nothing else is left becomes junk as a whole, and so do its later images."""
        if not len(rows):
            return
        assignments = self._review.assignments
        images = assignments.hashes_of(rows)
        is_left = ~assignments.annotations.is_discarded
        is_left[assignments.rows_of(images)] = False
        emptied = np.setdiff1d(assignments.categories[rows], assignments.categories[is_left]).tolist()
        wholes = [whole for category in emptied for whole in category_actions.mark_junk(assignments, category)]
        yield Decision("discard", f"Marked {self._describe(rows)} as junk", images=images)
        yield from wholes

    def _restore(self, rows: np.ndarray) -> list[Decision]:
        """A category that was junk because all of its images were is restored with them."""
        assignments = self._review.assignments
        rows = rows[assignments.status[rows] == "junk"]
        decisions = []
        for category, chosen in rows_by_group(assignments.categories[rows]).items():
            whole = reference_to(assignments, category) if is_all_discarded(assignments, category) else None
            text = f"Restored {self._describe(rows[chosen])} from junk"
            decisions.append(Decision("restore", text, whole, images=assignments.hashes_of(rows[chosen])))
        return decisions

    def _label(self, action: Action, rows: np.ndarray) -> Iterator[Decision]:
        """Take the answer to "what is this image?". It holds for as much as the image is typical of."""
        if len(rows) == 1:
            row = int(rows[0])
            if len(disputed := self._review.assignments.disputed_with(row)):
                yield from self._move(action, disputed if disputed[0] == row else rows)
                return
            is_labelled = self._review.assignments.status[row] == "labelled"
            yield from self._label_category(action, row)
            if is_labelled and action.followers is None:  # the question was about its burst
                rows = self._review.structure().labelled_with(row)
        if action.followers is None:
            yield from self._propagate(action, rows)
        else:
            yield from self._move(action, rows, np.array(action.followers, int))

    def _label_category(self, action: Action, row: int) -> Iterator[Decision]:
        """Name or merge the image's whole category, if that is unnamed or disputed and the image is typical of it."""
        assignments = self._review.assignments
        category = int(assignments.categories[row])
        name, is_disputed = assignments.name(category), category in assignments.disputed_categories
        is_open = not assignments.labels[category] and category not in assignments.junk
        if not (is_open or is_disputed) or not self._review.structure().is_typical(row):
            return
        target = find_category(assignments, action.value)
        if target is None or (target == category and is_disputed):
            whole = category_actions.rename(assignments, category, action.value if target is None else name)
        elif self._is_previewed or action.category == category or self._review.structure().is_example(row):
            whole = category_actions.merge(assignments, category, target)
        else:
            if target != category:
                self.notes.append(f"all of {name} may be {assignments.name(target)}; if so, use the action merge")
            return
        # The person has seen this image, and not the others, so the next session may still move those.
        yield from (replace(decision, is_inferred=not is_disputed) for decision in whole)

    def _propagate(self, action: Action, rows: np.ndarray) -> Iterator[Decision]:
        """Move the images, and then bring their lookalikes in from any category."""
        assignments = self._review.assignments
        is_known = assignments.is_judged[rows] | (assignments.status[rows] == "labelled")
        is_moved = assignments.categories[rows] != find_category(assignments, action.value)
        yield from self._move(action, rows)
        if is_known.all() and not is_moved.any():
            return
        assignments = self._review.assignments
        target = int(assignments.categories[rows[0]])
        followers = self._review.beliefs().followers(rows, target)
        if action.action == "move":
            followers = self._review.structure().nearer_to(rows, followers)
        if len(followers := self._limit(rows, np.setdiff1d(followers, np.array(action.spared, int)))):
            text = f"Brought {counted(len(followers), 'lookalike')} to {assignments.name(target)}"
            reference = reference_to(assignments, target)
            yield Decision("follow", text, target=reference, followers=assignments.hashes_of(followers))

    def _limit(self, rows: np.ndarray, lookalikes: np.ndarray) -> np.ndarray:
        """Return the lookalikes that may go along with ``rows``: the nearest, until half of a category is left."""
        if self._is_previewed:
            return lookalikes
        assignments, allowed = self._review.assignments, [_NO_ROWS]
        for category, positions in rows_by_group(assignments.categories[lookalikes]).items():
            members = assignments.members(category)
            size = max(len(members), len(self._before.members(category)))
            room = max(len(np.setdiff1d(members, rows)) - (size + 1) // 2, 0)
            leaving = lookalikes[positions]
            if len(leaving) > room:
                name, staying = assignments.name(category), counted(len(leaving) - room, "more lookalike")
                self.notes.append(
                    f"{staying} stayed in {name}, so that it keeps half of its images; see them first in fac review"
                )
                leaving = leaving[np.argsort(-self._review.structure().similarity(rows)[leaving], kind="stable")[:room]]
            allowed.append(leaving)
        return np.sort(np.concatenate(allowed))

    def _move(self, action: Action, rows: np.ndarray, followers: np.ndarray = _NO_ROWS) -> Iterator[Decision]:
        """Move images to the category of the action's value, or to a new one if that is a new name or empty.

        The person has judged ``rows``. The ``followers`` only look like them.
        """
        assignments = self._review.assignments
        followers = np.setdiff1d(followers, np.r_[rows, action.spared].astype(int))
        leaving = np.r_[rows, followers]
        if not len(leaving):
            return
        target = find_category(assignments, action.value)
        what = self._describe(rows) if len(rows) else counted(len(followers), "image")
        if len(rows) and len(followers):
            what += f" and {counted(len(followers), 'lookalike')}"
        is_relabelled = (assignments.status[followers] == "labelled") & (assignments.categories[followers] != target)
        decision = partial(
            Decision,
            images=assignments.hashes_of(rows),
            followers=assignments.hashes_of(followers),
            relabelled=assignments.hashes_of(followers[is_relabelled]),
        )
        if target is None:
            name = check_name(action.value) if action.value else ""
            if is_automatic(name):
                raise FacError(f"there is no category {name}; choose another name")
            source = int(assignments.categories[leaving[0]])
            rest = reference_to(assignments, source, without=leaving)
            text = f"Split {what} off {assignments.name(source)}, as {name or f'new-{assignments.next_id.shown}'}"
            part = reference_to_part(assignments, leaving, name, is_vouched=not len(rows))
            yield decision("split", text, rest if rest.size else None, part, name, new_id=assignments.next_id.own)
        elif (assignments.categories[leaving] != target).any():
            text = f"Moved {what} to {assignments.name(target)}"
            yield decision("move", text, target=reference_to(assignments, target))
        elif action.is_blind or not self._are_decided(rows):
            text = f"Confirmed {self._describe(rows)} as {assignments.name(target)}"
            yield decision("move", text, target=reference_to(assignments, target))

    def _are_decided(self, rows: np.ndarray) -> bool:
        """Return whether a person has judged each in review, and nobody disputes it. A label alone may be wrong."""
        assignments = self._review.assignments
        disputed = assignments.rows_of(image for dispute in assignments.disputes for image in dispute.images)
        is_judged = (assignments.annotations.levels[rows] == BY_IMAGE) & (assignments.status[rows] != "junk")
        return bool((is_judged & ~np.isin(rows, disputed)).all())

    def _mark_audited(self, decision: Decision) -> Decision:
        """Reword an audit's answer, so that it does not give away what the images had been taken for."""
        if decision.action not in ("move", "split", "discard") or not decision.images:
            return decision
        rows = np.array([self._review.assignments.rows_of([content]).min() for content in decision.images])
        name = (decision.target.label or f"new-{decision.target.id}") if decision.target else "junk"
        return replace(decision, text=f"Audited {self._describe(rows)} as {name}", is_blind=True)

    def _describe(self, rows: np.ndarray) -> str:
        if len(rows) == 1:
            return self._review.image(int(rows[0]))[1].encode(errors="replace").decode()
        return counted(len(rows), "image")
