"""A run that is open for review: it takes actions, keeps the log, and knows what to ask."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from fac.core.decisions import Decision, Entry
from fac.core.errors import FacError
from fac.core.types import Item, StrPath
from fac.review.actions import Actions
from fac.review.beliefs import Beliefs
from fac.review.profiles import LABELLED, REVIEWED, UNJUDGED
from fac.review.questions import Candidate, Settled, questions
from fac.review.recorder import Outcome, Recorder
from fac.review.structure import Structure
from fac.runs.assignments import Assignments
from fac.runs.finished_run import FinishedRun
from fac.runs.history import History, pending_entries
from fac.store.reviews import entries_in_force, undoings

_QUICK_UNDOS = 8  # so many entries can be taken back without playing the run through again


class ReviewSession:
    run: FinishedRun
    history: History
    _stamp: object

    def __init__(self, store: StrPath, run: str | None, session: int | None = None) -> None:
        """With an earlier ``session``, it is for looking only."""
        self._store = store
        self._run_name = run
        self._session = session
        self._before: deque[tuple[int, Assignments]] = deque(maxlen=_QUICK_UNDOS)  # the newest entries, by number
        self._open()

    @property
    def assignments(self) -> Assignments:
        return self.history.assignments

    @cached_property
    def items(self) -> list[Item]:
        return self.history.items()

    @cached_property
    def has_photos(self) -> bool:
        return any(item.path for item in self.items)

    @cached_property
    def is_survey(self) -> bool:
        return any(item.site or item.time for item in self.items)

    @cached_property
    def notes_of_sessions(self) -> list[list[str]]:
        return self.history.session_notes

    @property
    def version(self) -> str:
        """Changes whenever the meaning of an id or a row may have."""
        return f"{self.run.steps[-1].key}-{len(self.history.log)}"

    @property
    def actions(self) -> Actions:
        return Actions(self.assignments, self.structure, self.beliefs, self._printable_id)

    def refresh(self, expected: str | None = None) -> None:
        """Catch up with what other commands have done to the store, and refuse any `version` but the ``expected``."""
        now = FinishedRun(self._store, self._run_name)
        if (now.name, now.steps, now.space.stamp()) != (self.run.name, self.run.steps, self._stamp):
            self._open()
        elif len(self.history.log) + 1 in now.store.reviews:
            self._replay()
        if expected not in (None, self.version):
            raise FacError("the store has changed since this page was drawn, so nothing was done; look again")

    def structure(self) -> Structure:
        """Brought up to date with the assignments."""
        assignments = self.assignments
        status = assignments.status
        supervision = np.select([status == "labelled", status == "reviewed"], [LABELLED, REVIEWED], UNJUDGED)
        self._structure.update(np.where(assignments.is_discarded, -1, assignments.categories), supervision)
        return self._structure

    def beliefs(self) -> Beliefs:
        assignments = self.assignments
        return Beliefs(self.structure(), assignments.confidence_as_placed, assignments.guessed, self._named())

    def questions(self, most: int = 100) -> list[Candidate]:
        """There may be more than ``most``, but the first so many of each kind are there."""
        assignments = self.assignments
        settled = Settled(self._named(), assignments.junk, assignments.kept, assignments.distinct)
        return questions(self.structure(), self.beliefs(), settled, most)

    def _named(self) -> set[int]:
        return {category for category, label in self.assignments.labels.items() if label}

    def compared_with(self, question: Candidate) -> np.ndarray | None:
        """For "are these two the same?", the other side's images. None where the question is "what is this?"."""
        if question.kind == "merge" or (question.kind == "split" and not self.assignments.labels[question.category]):
            others = self._structure.profiles[question.other].display_order
            return others[~np.isin(others, question.images)]
        return None

    @cached_property
    def rows(self) -> dict[str, dict[int, int]]:
        """The row of each image, by id and then session."""
        rows: dict[str, dict[int, int]] = {}
        for row, (item, session) in enumerate(zip(self.items, self.assignments.sessions.tolist(), strict=True)):
            rows.setdefault(item.id, {})[session] = row
        return rows

    def row(self, session: int | None, image: str) -> int:
        found = [row for number, row in self.rows.get(image, {}).items() if session in (None, number)]
        if not found:
            place = f"the run {self.run.name}" if session is None else f"session {session}"
            raise FacError(f"{place} has no image {image!r}; give its id as fac export has it")
        if len(found) > 1:
            raise FacError(f"sessions {', '.join(map(str, self.rows[image]))} each have {image!r}; give its session")
        return found[0]

    @contextmanager
    def recording(self, source: str, version: str | None = None) -> Iterator[Recorder]:
        """All that is decided within becomes one entry of the log or, after any error, none of it does."""
        with self.run.store.writing():
            self.refresh(version)
            self._check_reviewed()
            recorder = Recorder(self.history, self.actions)
            try:
                yield recorder
                number = (
                    self._append(source, recorder.decisions, rows=recorder.sheet_rows) if recorder.decisions else None
                )
            except BaseException:
                recorder.cancel()
                raise
        if number:
            self._before.append((number, recorder.before))
        self.history.decided += len(recorder.decisions)
        texts = [decision.text for decision in recorder.decisions]
        recorder.outcome = Outcome(self.run.name, number, texts, recorder.notes)

    def _undoable(self) -> Entry | None:
        """The newest entry, of those that no session has been learnt with."""
        return next(reversed(pending_entries(self.history.log, self.run.steps)), None)

    def undo(self, source: str, number: int | None = None) -> Outcome:
        with self.run.store.writing():
            self.refresh()
            self._check_reviewed()
            entry = self._entry_to_undo(number)
            appended = self._append(source, [], entry.number)
            if self._before and self._before[-1][0] == entry.number:
                self.history.take_back(entry, self._before.pop()[1])
            else:
                self._replay()
        return Outcome(self.run.name, appended, [decision.text for decision in entry.decisions], self.history.notes())

    def redo(self, source: str, number: int | None = None) -> Outcome:
        """The entry holds again, at its own place in the log."""
        with self.run.store.writing():
            self.refresh()
            self._check_reviewed()
            entry, undoing = self._entry_to_redo(number)
            appended = self._append(source, [], undoing)
            if entry is self._undoable():
                self._before.append((entry.number, self.assignments.copy()))
                self.history.decide([entry.number])
            else:
                self._replay()
        return Outcome(self.run.name, appended, [decision.text for decision in entry.decisions], self.history.notes())

    def _entry_to_redo(self, number: int | None) -> tuple[Entry, int]:
        """By default the one that was undone last; and the number of the entry that undid it."""
        log = self.history.log
        for undone, undoing in undoings(log).items():  # the newest undoing first
            if number in (None, undone) and log[undone - 1].decisions:
                return log[undone - 1], undoing
        which = "no entry" if number is None else f"no entry {number}"
        raise FacError(f"the log has {which} that has been undone; see fac review log")

    def _entry_to_undo(self, number: int | None) -> Entry:
        if number is None:
            if newest := self._undoable():
                return newest
            raise FacError(
                "nothing has been decided since the last session was learnt; "
                "to undo an earlier entry, give its number from fac review log"
            )
        for entry in entries_in_force(self.history.log):
            if entry.number == number:
                return entry
        raise FacError(f"the log has no entry {number} that could be undone; see fac review log")

    def _check_reviewed(self) -> None:
        if not self.run.record.reviewed:
            raise FacError(f"the run {self.run.name} leaves the review log aside; run fac discover --review first")

    def _printable_id(self, row: int) -> str:
        return self.items[row].id.encode(errors="replace").decode()

    def _append(
        self, source: str, decisions: Sequence[Decision], undoes: int | None = None, rows: Sequence[str] = ()
    ) -> int:
        log = self.history.log
        time = datetime.now(UTC).isoformat(timespec="seconds")
        entry = Entry(len(log) + 1, time, source, self.assignments.sizes, tuple(decisions), undoes, tuple(rows))
        self.run.store.reviews.append(entry)
        log.append(entry)
        return entry.number

    def _replay(self) -> None:
        self.history = self.run.history()
        self._before.clear()

    def _open(self) -> None:
        self.run = FinishedRun(self._store, self._run_name)
        self._stamp = self.run.space.stamp()
        self.history = self.run.history(self.run.session_number(self._session) + 1)
        self._before.clear()
        for cached in ("items", "has_photos", "is_survey", "notes_of_sessions", "rows", "_structure"):
            vars(self).pop(cached, None)

    @cached_property
    def _structure(self) -> Structure:
        space = self.run.space
        features = np.zeros((len(self.items), space.origin().width), np.float32)
        held = space.holds(self.items)
        if held.any():
            features[held] = space.features([self.items[row] for row in np.flatnonzero(held)])
        return Structure(features, self.assignments.as_placed, self.assignments.groups)
