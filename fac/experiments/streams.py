"""The sessions that a trial runs on: a space's own, or its images cut anew."""

from dataclasses import dataclass, replace
from functools import cached_property

from fac.core.classes import true_classes
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.types import TEST, Item
from fac.evaluation.figures import with_truth
from fac.sources.protocols import SplitProtocol
from fac.store.sessions import sites_digest, times_digest
from fac.store.spaces import Space


@dataclass(frozen=True)
class Stream:
    space: Space
    sessions: list[list[Item]]
    test: list[Item]

    @cached_property
    def truth(self) -> list[list[str]]:
        return [true_classes(number, items) for number, items in enumerate(self.sessions)]

    @cached_property
    def classes(self) -> list[set[str]]:
        return [set(names) - {""} for names in self.truth]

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

    def cut(self, protocol: SplitProtocol) -> "Stream":
        """The classes keep the order in which they come. A stream that has the protocol's shape stays as it is."""
        if protocol.describes(self.truth):
            return self
        items = [replace(item, truth=item.truth or item.label) for session in self.sessions for item in session]
        items = list({(item.id, item.hash): item for item in items}.values())  # an image may be in several sessions
        order = list(dict.fromkeys(item.truth for item in items if item.truth))
        other = replace(self, sessions=protocol.cut(items, order, 0))
        if other._composition() == self._composition():
            return self
        if not self.space.adapted_within(other.sessions[0]):
            raise FacError(
                f"the space {self.space.name!r} was adapted on its own session 0, so it cannot be cut as {protocol}; "
                "extract with --no-adapt into another --space"
            )
        return other

    def _composition(self) -> list[tuple[list[str], int]]:
        """For each session, its images' classes in sorted order, and how many of them are labelled."""
        return [
            (sorted(names), sum(bool(item.label) for item in items))
            for names, items in zip(self.truth, self.sessions, strict=True)
        ]


def stored_stream(space: Space) -> Stream:
    numbers = space.numbers()
    expected = (number for number in range(max(numbers, default=0) + 1) if not space.session(number).is_removed)
    if missing := set(expected if numbers else [0]).difference(numbers):
        raise FacError(f"the space {space.name!r} has no session {min(missing)}; extract or import it first")
    sessions = [space.session(number).items() for number in numbers]
    for number, items in enumerate(sessions):
        true_classes(number, items)  # which refuses a session that cannot be scored
    return Stream(space, sessions, with_truth(space.session(TEST).items()))
