"""The review log in memory. An entry's decisions are read only when they are needed."""

from collections.abc import Sequence

from fac.core.decisions import Entry, Heading
from fac.runs.decided.disputes import ClassDisputes
from fac.store.reviews import Reviews, find_undone
from fac.store.runs import Step


class Log:
    def __init__(self, reviews: Reviews | None = None, known: Sequence[Heading] = ()) -> None:
        """Without ``reviews`` the log is empty. The ``known`` headings spare reading its first entries."""
        self._reviews = reviews
        self.headings = list(known)
        self._entries: dict[int, Entry] = {}
        self._unsaved: list[int] = []
        for number in range(len(known) + 1, reviews.last() + 1 if reviews else 0):
            self.headings.append(self.entry(number).heading)

    def __len__(self) -> int:
        return len(self.headings)

    def copy(self) -> "Log":
        twin = Log(self._reviews, self.headings)
        twin._entries, twin._unsaved = dict(self._entries), list(self._unsaved)
        return twin

    def entry(self, number: int) -> Entry:
        if number not in self._entries:
            assert self._reviews is not None
            self._entries[number] = self._reviews.entry(number)
        return self._entries[number]

    def entries(self) -> list[Entry]:
        return [self.entry(heading.number) for heading in self.headings]

    def in_force(self) -> list[Heading]:
        """List the entries that hold decisions, and have not been undone."""
        undone = find_undone(self.headings)
        return [entry for entry in self.headings if entry.decisions and entry.number not in undone]

    def pending(self, steps: Sequence[Step]) -> list[Heading]:
        """List the entries that apply after the last of ``steps``, and were not applied before it."""
        applied = {number for step in steps for number in step.reviews}
        return [entry for entry in self.in_force() if entry.after < len(steps) and entry.number not in applied]

    def class_disputes(self) -> ClassDisputes:
        in_force = self.in_force() if any(heading.is_concurrent for heading in self.headings) else []
        return ClassDisputes([self.entry(heading.number) for heading in in_force])

    def put(self, entry: Entry) -> None:
        """Add the next entry, or replace an earlier one, in memory. `save` writes it."""
        self._entries[entry.number] = entry
        self.headings[entry.number - 1 : entry.number] = [entry.heading]
        self._unsaved.append(entry.number)

    def save(self) -> None:
        while self._unsaved:
            assert self._reviews is not None
            self._reviews.write(self._entries[self._unsaved[0]])
            self._unsaved.pop(0)

    def append(self, entry: Entry) -> None:
        """Write the next entry. If that fails, the log stays as it was."""
        assert self._reviews is not None
        self.save()
        self._reviews.write(entry)
        self._entries[entry.number] = entry
        self.headings.append(entry.heading)
