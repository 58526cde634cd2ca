"""The sessions that a trial runs on: a space's own, or its images cut anew."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from fac.core.classes import true_classes
from fac.core.digests import digest, random_stream
from fac.core.errors import FacError
from fac.core.types import TEST, Item
from fac.evaluation.figures import select_test_images
from fac.evaluation.leakage import check_leakage
from fac.sources.protocols import SplitProtocol, shuffle_classes
from fac.store.root import Store
from fac.store.sessions import sites_digest, times_digest
from fac.store.spaces import Space


@dataclass(frozen=True)
class Stream:
    store: Store
    space: Space
    sessions: list[list[Item]]
    test: list[Item]
    notes: list[str]  # on any scored images that the backbone has seen

    @cached_property
    def truth(self) -> list[list[str]]:
        return [true_classes(number, items) for number, items in enumerate(self.sessions)]

    @cached_property
    def classes(self) -> list[set[str]]:
        return [set(names) - {""} for names in self.truth]

    @cached_property
    def arrivals(self) -> list[set[str]]:
        """The classes that each session brings."""
        return [classes.difference(*self.classes[:session]) for session, classes in enumerate(self.classes)]

    @cached_property
    def views(self) -> list[int]:
        """How many augmented views of its images each session has."""
        return [self.space.views_of(items) for items in self.sessions]

    @cached_property
    def digest(self) -> str:
        parts: list[object] = []
        for items in [*self.sessions, self.test]:
            parts.append([(item.hash, item.label, item.truth, item.group) for item in items])
            if sites := sites_digest(items):
                parts.append(sites)
            if times := times_digest(items):
                parts.append(times)
        return digest(self.space.origin().digest(), parts)

    @property
    def is_disjoint(self) -> bool:
        """Whether no class is in two sessions."""
        return sum(map(len, self.classes)) == len(set().union(*self.classes))

    def cut(self, protocol: SplitProtocol | None, class_order: int | None) -> "Stream":
        """Cut the images anew. By default the sessions keep their shape, and the classes their order.

        A stream that has this shape and order stays as it is. If the backbone was adapted on another session 0, the
        result is the stream of a space that was adapted on the right one.
        """
        if class_order is None and (protocol is None or protocol.describes(self.truth)):
            return self
        listed = [replace(item, truth=item.truth or item.label) for session in self.sessions for item in session]
        items = list({(item.id, item.hash): item for item in listed}.values())  # an image may be in several sessions
        order = list(dict.fromkeys(item.truth for item in items if item.truth))
        if class_order is not None:
            if len(items) < len(listed):
                raise FacError(
                    f"the space {self.space.name!r} has images in several sessions, as Happy's protocol draws them, so "
                    "its classes cannot be put in another order; use a space that was cut with --protocol disjoint, "
                    'and give the sweep protocol = "happy"'
                )
            order = shuffle_classes(order, class_order)
        other = replace(self, sessions=protocol.cut(items, order, 0) if protocol else self._reorder(order))
        if other._count_classes() == self._count_classes():
            return self
        if self.space.is_adapted_within(other.sessions[0]):
            return other
        if adapted := other._find_adapted():
            return adapted
        options = [f"--protocol {protocol}"] if protocol else []
        options += [] if class_order is None else [f"--class-order {class_order}"]
        raise FacError(
            f"the backbone of the space {self.space.name!r} was adapted on its own session 0, and "
            f"{other._describe_leak(self)}; either use a space that was extracted with --no-adapt, or adapt one for "
            f"this cut, which will then be found: fac init --force {' '.join(options)} with its other options as "
            "before, and fac extract with the same backbone into a new --space"
        )

    def _reorder(self, order: list[str]) -> list[list[Item]]:
        """Each class takes the place of another: that class's sessions, its share of images in each, and of labels."""
        sessions: list[list[Item]] = [[] for _ in self.sessions]
        members = defaultdict(list)
        places = defaultdict(list)  # by class, (session, is labelled) for each image
        for session, items in enumerate(self.sessions):
            for item, name in zip(items, self.truth[session], strict=True):
                if name:
                    members[name].append(item)
                    places[name].append((session, bool(item.label)))
                else:
                    sessions[session].append(item)
        for name, slots in zip(order, places.values(), strict=True):
            items = sorted(members[name], key=lambda item: (item.id, item.hash))
            ranks = random_stream(0, "returning images", name).permutation(len(items)).argsort()  # as a protocol deals
            for item, rank in zip(items, ranks, strict=True):
                session, is_labelled = slots[rank * len(slots) // len(items)]
                sessions[session].append(replace(item, label=name * is_labelled, truth=name))
        return sessions

    def _find_adapted(self) -> "Stream | None":
        """Find a space that is stored as this stream is cut, and has the same backbone and way of adapting."""
        for space in self.store.spaces():
            if _describe_adaptation(space) == _describe_adaptation(self.space):
                with suppress(FacError):  # it cannot be scored
                    if (theirs := read_stream(self.store, space))._outline() == self._outline():
                        return theirs
        return None

    def _outline(self) -> tuple[object, ...]:
        """List what two cuts have in common if they differ only in which images return."""
        training = {item.hash for items in self.sessions for item in items}
        return self.arrivals, self.is_disjoint, training, {item.hash for item in self.test}

    def _describe_leak(self, stored: "Stream") -> str:
        if now_new := sorted(stored.classes[0] - self.classes[0]):
            return f"this cut counts classes of that session as new, such as {' and '.join(map(repr, now_new[:2]))}"
        return "this cut labels other images"

    def _count_classes(self) -> list[tuple[list[str], int]]:
        """List, for each session, its images' classes in sorted order, and how many of them are labelled."""
        return [
            (sorted(names), sum(bool(item.label) for item in items))
            for names, items in zip(self.truth, self.sessions, strict=True)
        ]


def _describe_adaptation(space: Space) -> tuple[object, ...] | None:
    recipe = space.origin().recipe
    if not recipe or not recipe.adaptation:
        return None
    # The share that is kept is worked out from session 0.
    return recipe.unadapted_digest(), replace(recipe.adaptation.settings, keep=None)


def read_stream(store: Store, space: Space) -> Stream:
    numbers = space.numbers()
    expected = (number for number in range(max(numbers, default=0) + 1) if not space.session(number).is_removed)
    if missing := set(expected if numbers else [0]).difference(numbers):
        raise FacError(f"the space {space.name!r} has no session {min(missing)}; extract or import it first")
    sessions = [space.session(number).items() for number in numbers]
    for number, items in enumerate(sessions):
        true_classes(number, items)  # which refuses a session that cannot be scored
    test = select_test_images(space.session(TEST).items())
    return Stream(store, space, sessions, test, check_leakage(space, sessions, test))
