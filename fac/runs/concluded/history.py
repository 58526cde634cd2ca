"""A run up to one of its sessions, with the review decisions that had been made by then."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any, Self

from fac.core.decisions import Decision, Entry
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Item, StoredCorrections
from fac.runs.concluded.applied_log import AppliedLog
from fac.runs.concluded.assignments import Assignments, NextId
from fac.runs.concluded.own_assignments import OwnAssignments
from fac.runs.concluded.reconcile import reconcile
from fac.runs.concluded.upgrade_results import rebuild_corrections
from fac.runs.decided.annotations import Annotations
from fac.runs.decided.log import Log
from fac.store.reviews import find_undone, new_entry
from fac.store.root import Store
from fac.store.runs import IdMap, SessionRecord, Step
from fac.store.spaces import Space

_SAME_IDS = IdMap()


class History:
    def __init__(self, store: Store, space: Space, log: Log, id_map: IdMap = _SAME_IDS) -> None:
        self.store, self.space, self.log, self.id_map = store, space, log, id_map
        self.own = OwnAssignments()
        self.steps: list[Step] = []  # those that it has reached
        self.later_steps: Sequence[Step] = ()  # the rest of the run
        self.session_notes: list[list[str]] = []  # of each step that it has reached
        self.waiting: dict[int, int] = {}  # by session, as far as `summarise_session` has counted them
        self._items = cache(self._session_items)

    def advance(self, steps: Sequence[Step], sessions: int) -> Self:
        """Advance to the end of so many sessions of a run, and of the review that followed the last of them."""
        for step in steps[len(self.steps) : sessions]:
            if step.is_gap:
                self.own.add_gap()
                self.session_notes.append([])
            else:
                record = self.store.results.record(step)
                self.own.add(record, record.corrections or self._rebuild_corrections(step, record))
                self.session_notes.append(record.notes)
            self.steps.append(step)
        self.later_steps = steps[sessions:]
        self.reapply_log()
        return self

    @cached_property
    def applied_log(self) -> AppliedLog:
        return self.apply_log(self._due_entries() - find_undone(self.log.headings).keys())

    def apply_log(self, numbers: Collection[int]) -> AppliedLog:
        """Apply just these entries of the log to the run's own assignments."""
        if max(numbers, default=0) > len(self.log):
            raise FacError(
                f"the review log of {self.store.folder} has lost entry {max(numbers)}; restore it from a backup"
            )
        step = self.steps[-1].key if self.steps else ""
        applied = AppliedLog(self.own, step, Annotations.empty(len(self.own.hashes)))
        applied.apply_entries(list(map(self.log.entry, sorted(numbers))), self.learnt, self.log.class_disputes())
        return applied

    @property
    def learnt(self) -> set[int]:
        """The numbers of the entries that the sessions so far were learnt with."""
        return {number for step in self.steps for number in step.reviews}

    @cached_property
    def model_assignments(self) -> Assignments:
        """The assignments that the model learns from, with the ids of the run's results."""
        assignments = reconcile(self.applied_log)
        # An entry that stands undone keeps its ids, as it may be redone.
        given_out = (entry.new_id + 1 for entry in self.log.headings if entry.after == len(self.steps) - 1)
        next_id = max([assignments.issued, *given_out])
        assignments.next_id = NextId(next_id, self.id_map.issued(next_id))
        return assignments

    @cached_property
    def assignments(self) -> Assignments:
        """The assignments that people see."""
        return self.model_assignments.with_labelled_copies().with_shown_ids(self.id_map)

    @property
    def decision_count(self) -> int:
        """How many decisions hold."""
        return self.applied_log.decision_count

    def next_entry(self, source: str, **fields: Any) -> Entry:
        """Make the log's next entry, for a person who is looking at this state of the run."""
        return new_entry(len(self.log) + 1, source, self.own.sizes, step=self.steps[-1].key, **fields)

    def apply_decision(self, decision: Decision, entry: Entry, position: int) -> None:
        """Apply a decision of an entry that comes after all the others."""
        self.applied_log.apply(decision, entry, position)
        self.forget_assignments()

    def forget_assignments(self) -> None:
        with suppress(AttributeError):
            del self.model_assignments
        with suppress(AttributeError):
            del self.assignments

    def reapply_log(self) -> None:
        """Have the whole log applied anew, as any change to it other than a new decision needs."""
        with suppress(AttributeError):
            del self.applied_log
        self.forget_assignments()

    def items(self, session: int | None = None) -> list[Item]:
        """List the images as the run saw them. Of one that has since left the store, only id and hash remain."""
        sessions = range(len(self.steps)) if session is None else [session]
        return [item for number in sessions for item in self._items(number)]

    def outdated_session(self) -> int | None:
        """Find the first session that was learnt with a decision which has since been undone or disputed."""
        undone, suspended = find_undone(self.log.headings), self.applied_log.suspended
        for session, step in enumerate(self.steps):
            without = [decision for decision in suspended if decision[0] in step.reviews]
            if undone.keys() & step.reviews or without != list(step.without):
                return session
        return None

    def notes(self) -> list[str]:
        """Tell the user of the decisions that do not hold in this run, or not at this point of it."""
        notes = []
        if disputes := self.assignments.disputes:
            notes.append(f"fac review has {counted(len(disputes), 'question')} on which two people disagree")
        if later := [entry for entry in self.log.in_force() if entry.after >= len(self.steps)]:
            decisions = counted(sum(entry.decisions for entry in later), "review decision")
            session = max(entry.after for entry in later)
            if session < len(self.steps) + len(self.later_steps):
                notes.append(f"this leaves out {decisions}, made after a later session")
            else:
                notes.append(f"{decisions} will apply once this run reaches session {session}")
        if (outdated := self.outdated_session()) is not None:
            notes.append(
                f"session {outdated} was learnt with a decision that no longer holds; fac discover repeats it without"
            )
        return notes

    def _due_entries(self) -> set[int]:
        next_step = next((step for step in self.later_steps if not step.is_gap), None)
        pending = next_step.reviews if next_step else [entry.number for entry in self.log.pending(self.steps)]
        return self.learnt.union(pending)

    def _rebuild_corrections(self, step: Step, record: SessionRecord) -> StoredCorrections | None:
        numbers = self.learnt.union(step.reviews)
        if not numbers or record.given is not None:
            return None
        read_state = partial(self.store.results.state, [*self.steps, step])
        return rebuild_corrections(record, self.apply_log(numbers), read_state)

    def _session_items(self, session: int) -> list[Item]:
        if self.steps[session].is_gap:
            return []
        present = {(item.id, item.hash): item for item in self.space.session(session).items()}
        images = self.store.results.images(self.steps[session])
        return [present.get(image) or Item(image[0], hash=image[1]) for image in images]
