"""A run up to one of its sessions, with what people had said by then."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from typing import Any, Self

from fac.core.decisions import Decision, Entry
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Corrections, Item
from fac.runs.assignments import Assignments, NextId
from fac.runs.impose import impose
from fac.runs.log import Log
from fac.runs.placed import Placed
from fac.runs.reading import Reading
from fac.runs.upgrade_steps import corrections_before
from fac.store.reviews import new_entry, undoings
from fac.store.root import Store
from fac.store.runs import Numbers, SessionRecord, Step
from fac.store.spaces import Space

_AS_THEY_ARE = Numbers()


class History:
    def __init__(self, store: Store, space: Space, log: Log, numbers: Numbers = _AS_THEY_ARE) -> None:
        self.store, self.space, self.log, self.numbers = store, space, log, numbers
        self.placed = Placed()
        self.steps: list[Step] = []  # those that have been played
        self.later: Sequence[Step] = ()  # the rest of the run
        self.session_notes: list[list[str]] = []  # of each of them
        self._items = cache(self._session_items)

    def reach(self, steps: Sequence[Step], sessions: int) -> Self:
        """Go on to the end of so many sessions of a run, and of the review that followed the last of them."""
        for step in steps[len(self.steps) : sessions]:
            if step.is_gap:
                self.placed.add_gap()
                self.session_notes.append([])
            else:
                record = self.store.results.record(step)
                self.placed.add(record, record.corrections or self._of_earlier_format(step, record))
                self.session_notes.append(record.notes)
            self.steps.append(step)
        self.later = steps[sessions:]
        self.read_again()
        return self

    def start_from(self, other: "History") -> None:
        """Take over the sessions that another has played, whose results then need not be read."""
        self.placed, self.steps, self.session_notes = other.placed, other.steps, other.session_notes

    @cached_property
    def reading(self) -> Reading:
        return self.reading_of(self._applying() - undoings(self.log.headings).keys())

    def reading_of(self, numbers: Collection[int]) -> Reading:
        """Of just these entries of the log."""
        if max(numbers, default=0) > len(self.log):
            raise FacError(
                f"the review log of {self.store.folder} has lost entry {max(numbers)}; restore it from a backup"
            )
        reading = Reading(self.placed, self.steps[-1].key if self.steps else "")
        reading.read(list(map(self.log.entry, sorted(numbers))), self.learnt, self.log.class_disputes())
        return reading

    @property
    def learnt(self) -> set[int]:
        """The entries that the sessions so far were learnt with."""
        return {number for step in self.steps for number in step.reviews}

    @cached_property
    def own(self) -> Assignments:
        """For the model: with the ids of the run's results."""
        own = impose(self.reading)
        # An entry that stands undone keeps its ids, as it may be redone.
        given_out = (entry.new_id + 1 for entry in self.log.headings if entry.after == len(self.steps) - 1)
        next_id = max([own.issued, *given_out])
        own.next_id = NextId(next_id, self.numbers.issued(next_id))
        return own

    @cached_property
    def assignments(self) -> Assignments:
        """For people."""
        return self.own.with_labelled_copies().renumbered(self.numbers)

    @property
    def decided(self) -> int:
        """How many decisions hold."""
        return self.reading.decided

    def next_entry(self, source: str, **fields: Any) -> Entry:
        """One that is made while looking at this state of the run."""
        return new_entry(len(self.log) + 1, source, self.placed.sizes, step=self.steps[-1].key, **fields)

    def take(self, decision: Decision, entry: Entry, position: int) -> None:
        """A decision of an entry that comes after all the others."""
        self.reading.take(decision, entry, position)
        self.show_again()

    def show_again(self) -> None:
        self._forget("own", "assignments")

    def read_again(self) -> None:
        """After any other change to the log."""
        self._forget("reading", "own", "assignments")

    def items(self, session: int | None = None) -> list[Item]:
        """The images as the run saw them. Of one that has since left the store, only id and hash remain."""
        sessions = range(len(self.steps)) if session is None else [session]
        return [item for number in sessions for item in self._items(number)]

    def outdated_session(self) -> int | None:
        """The first that was learnt with a decision that has since been undone, or has come into dispute."""
        undone, suspended = undoings(self.log.headings), self.reading.suspended
        for session, step in enumerate(self.steps):
            without = [place for place in suspended if place[0] in step.reviews]
            if undone.keys() & step.reviews or without != list(step.without):
                return session
        return None

    def notes(self) -> list[str]:
        """What a user must know of the decisions that do not hold in this run, or not at this point of it."""
        notes = []
        if disputes := self.assignments.disputes:
            notes.append(f"fac review has {counted(len(disputes), 'question')} on which two people disagree")
        if later := [entry for entry in self.log.in_force() if entry.after >= len(self.steps)]:
            decisions = counted(sum(entry.decisions for entry in later), "review decision")
            session = max(entry.after for entry in later)
            if session < len(self.steps) + len(self.later):
                notes.append(f"this leaves out {decisions}, made after a later session")
            else:
                notes.append(f"{decisions} will apply once this run reaches session {session}")
        if (outdated := self.outdated_session()) is not None:
            notes.append(
                f"session {outdated} was learnt with a decision that no longer holds; fac discover repeats it without"
            )
        return notes

    def _applying(self) -> set[int]:
        next_step = next((step for step in self.later if not step.is_gap), None)
        pending = next_step.reviews if next_step else [entry.number for entry in self.log.pending(self.steps)]
        return self.learnt.union(pending)

    def _of_earlier_format(self, step: Step, record: SessionRecord) -> Corrections | None:
        numbers = self.learnt.union(step.reviews)
        return corrections_before(record, self.reading_of(numbers)) if numbers and record.given is None else None

    def _forget(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)

    def _session_items(self, session: int) -> list[Item]:
        if self.steps[session].is_gap:
            return []
        present = {(item.id, item.hash): item for item in self.space.session(session).items()}
        images = self.store.results.images(self.steps[session])
        return [present.get(image) or Item(image[0], hash=image[1]) for image in images]
