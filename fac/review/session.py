"""A run that is open for review: it takes actions, keeps the log, and knows what to ask."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from fac.core.decisions import Decision, Entry
from fac.core.errors import FacError
from fac.core.types import Item, StrPath
from fac.review.actions import Action, Actions
from fac.review.profiles import LABELLED, REVIEWED, UNJUDGED
from fac.review.questions import Candidate, Queue, Settled
from fac.review.structure import Structure
from fac.review.wishes import wished_questions
from fac.runs.apply_decision import apply_decision
from fac.runs.assignments import Assignments
from fac.runs.finished_run import FinishedRun
from fac.runs.history import History, pending_entries
from fac.store.reviews import entries_in_force


@dataclass(frozen=True)
class Outcome:
    run: str
    entry: int | None  # its number in the log; None where there was nothing to change
    decisions: list[str]  # made, or undone
    notes: list[str]


class ReviewSession:
    run: FinishedRun
    history: History
    _stamp: object

    def __init__(self, store: StrPath, run: str | None, session: int | None = None) -> None:
        """With an earlier ``session``, it is for looking only."""
        self._store = store
        self._run_name = run
        self._session = session
        self._open()

    @property
    def assignments(self) -> Assignments:
        return self.history.assignments

    @cached_property
    def items(self) -> list[Item]:
        return self.history.items()

    @property
    def version(self) -> str:
        """Changes whenever the meaning of an id or a row may have."""
        return f"{self.run.steps[-1].key}-{len(self.history.log)}"

    @property
    def actions(self) -> Actions:
        return Actions(self.assignments, self.structure, self._printable_id)

    def refresh(self, expected: str | None = None) -> None:
        """Catch up with what other commands have done to the store, and refuse any `version` but the ``expected``."""
        now = FinishedRun(self._store, self._run_name)
        if (now.name, now.steps, now.space.stamp()) != (self.run.name, self.run.steps, self._stamp):
            self._open()
        elif len(self.history.log) + 1 in now.store.reviews:
            self.history = now.history()
        if expected not in (None, self.version):
            raise FacError("the store has changed since this page was drawn, so nothing was done; look again")

    def structure(self) -> Structure:
        """Brought up to date with the assignments."""
        assignments = self.assignments
        status = assignments.status
        supervision = np.select([status == "labelled", status == "reviewed"], [LABELLED, REVIEWED], UNJUDGED)
        is_discarded = (status == "junk") & (assignments.taught < 0)
        self._structure.update(np.where(is_discarded, -1, assignments.categories), supervision)
        return self._structure

    def questions(self) -> list[Candidate]:
        assignments = self.assignments
        named = {category for category, label in assignments.labels.items() if label}
        wished = list(wished_questions(assignments, self.structure()))
        queue = self._queue.questions(Settled(named, assignments.junk, assignments.kept, assignments.distinct), wished)
        return [question for question in queue if question.is_likely]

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
    def recording(self, source: str, version: str | None = None) -> Iterator["Recorder"]:
        """All that is decided within becomes one entry of the log or, after any error, none of it does."""
        with self.run.store.writing():
            self.refresh(version)
            self._check_reviewed()
            recorder = Recorder(self)
            try:
                yield recorder
                number = (
                    self._append(source, recorder.decisions, rows=recorder.sheet_rows) if recorder.decisions else None
                )
            except BaseException:
                if recorder.decisions:
                    self.history = self.run.history()
                raise
        self.history.decided += len(recorder.decisions)
        texts = [decision.text for decision in recorder.decisions]
        recorder.outcome = Outcome(self.run.name, number, texts, recorder.notes)

    def undoable(self) -> Entry | None:
        """The newest entry, of those that no session has been learnt with."""
        return next(reversed(pending_entries(self.history.log, self.run.steps)), None)

    def undo(self, source: str, number: int | None = None, version: str | None = None) -> Outcome:
        with self.run.store.writing():
            self.refresh(version)
            self._check_reviewed()
            entry = self._entry_to_undo(number)
            appended = self._append(source, [], entry.number)
            self.history = self.run.history()
        return Outcome(self.run.name, appended, [decision.text for decision in entry.decisions], self.history.notes())

    def _entry_to_undo(self, number: int | None) -> Entry:
        if number is None:
            if newest := self.undoable():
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

    def _open(self) -> None:
        self.run = FinishedRun(self._store, self._run_name)
        self._stamp = self.run.space.stamp()
        self.history = self.run.history(self.run.session_number(self._session) + 1)
        for cached in ("items", "rows", "_structure", "_queue"):
            vars(self).pop(cached, None)

    @cached_property
    def _queue(self) -> Queue:
        return Queue(self._structure)

    @cached_property
    def _structure(self) -> Structure:
        space = self.run.space
        features = np.zeros((len(self.items), space.origin().width), np.float32)
        held = space.holds(self.items)
        if held.any():
            features[held] = space.features([self.items[row] for row in np.flatnonzero(held)])
        return Structure(features, self.assignments.as_placed, self.assignments.groups)


class Recorder:
    """Applies actions, and collects their decisions for one entry of the log."""

    outcome: Outcome  # once the recording has ended

    def __init__(self, review: ReviewSession) -> None:
        self._review = review
        self.decisions: list[Decision] = []
        self.notes: list[str] = []
        self.sheet_rows: list[str] = []

    def act(self, action: Action) -> None:
        assignments = self._review.assignments
        self._check_rows(action.images)
        for decision in self._review.actions.decisions(action):
            self.decisions.append(decision)
            apply_decision(assignments, decision, assignments.sizes)

    def compare(self, first: int, second: int, *, same: bool) -> None:
        """The answer to "are these two the same?", for two images that stand for their categories or subclusters."""
        self._check_rows((first, second))
        category, other = self._review.assignments.categories[[first, second]].tolist()
        if category != other:
            self.act(Action("merge" if same else "distinct", category, other))
        elif same:
            self.act(Action("confirm", images=(first, second)))
        else:
            self.act(Action("split", images=(first,)))
            self.act(Action("confirm", images=(second,)))

    def _check_rows(self, rows: Sequence[int]) -> None:
        if wrong := [row for row in rows if not 0 <= row < len(self._review.assignments.hashes)]:
            raise FacError(f"the run has no image number {wrong[0]}; reload the page")
