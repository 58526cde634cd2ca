"""A run that is open for review: it takes actions, keeps the log, and knows what to ask."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fac.core.decisions import Heading
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.types import Item, StrPath
from fac.review.actions import Actions
from fac.review.beliefs import Beliefs
from fac.review.disagreements import disagreements
from fac.review.merge import entries_to_merge
from fac.review.profiles import LABELLED, REVIEWED, UNJUDGED
from fac.review.questions import Candidate, Decided, about_labels, questions
from fac.review.recorder import Outcome, Recorder
from fac.review.structure import Structure
from fac.runs.assignments import Assignments
from fac.runs.discover import conclude_again
from fac.runs.finished_run import FinishedRun
from fac.runs.history import History
from fac.runs.reading import Reading
from fac.runs.said import JUDGED
from fac.store.reviews import undoings


class ReviewSession:
    run: FinishedRun
    history: History
    _stamp: object
    _before: Reading  # when the store was last taken for writing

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
        return Actions(lambda: self.assignments, self.structure, self.beliefs, self._printable_id)

    def refresh(self, expected: str | None = None) -> None:
        """Catch up with what other commands have done to the store, and refuse any `version` but the ``expected``."""
        now = FinishedRun(self._store, self._run_name)
        if (now.name, now.record, now.space.stamp()) != (self.run.name, self.run.record, self._stamp):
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
        decided = Decided(self._named(), assignments.junk, assignments.kept, assignments.distinct)
        first = list(disagreements(assignments, self.structure()))
        asked = {int(question.images[0]) for question in first}
        others = questions(self.structure(), self.beliefs(), decided, assignments.said.levels == JUDGED, most)
        return first + [question for question in others if int(question.images[0]) not in asked]

    def suspect_labels(self) -> list[Candidate]:
        """Those of the questions that are about labels."""
        assignments = self.assignments
        found = about_labels(self.structure(), assignments.said.levels == JUDGED, assignments.junk | assignments.kept)
        return [question for question in found if question.is_likely]

    def _named(self) -> set[int]:
        return {category for category, label in self.assignments.labels.items() if label}

    def compared_with(self, question: Candidate) -> np.ndarray | None:
        """For "are these two the same?", the other side's images. None where the question is "what is this?"."""
        if question.kind == "merge" or (question.kind == "split" and not self.assignments.labels[question.category]):
            profile = self._structure.profiles.get(question.other)
            others = profile.display_order if profile else self.assignments.members(question.other)
            return others[~np.isin(others, question.images)]
        return None

    def rows_with_id(self, session: int | None, image: str) -> dict[int, int]:
        """By session. Only the sessions that are asked about are read."""
        found = {}
        for number in range(len(self.history.steps)) if session is None else [session]:
            if number not in self._rows and 0 <= number < len(self.history.steps):
                start = self.history.placed.starts[number]
                self._rows[number] = {item.id: row for row, item in enumerate(self.history.items(number), start)}
            if image in self._rows.get(number, ()):
                found[number] = self._rows[number][image]
        return found

    def row(self, session: int | None, image: str) -> int:
        found = self.rows_with_id(session, image)
        if not found:
            place = f"the run {self.run.name}" if session is None else f"session {session}"
            raise FacError(f"{place} has no image {image!r}; give its id as fac export has it")
        if len(found) > 1:
            raise FacError(f"sessions {', '.join(map(str, found))} each have {image!r}; give its session")
        return next(iter(found.values()))

    def image(self, row: int) -> tuple[int, str]:
        """Its session and id."""
        starts = self.history.placed.starts
        session = int(np.searchsorted(starts, row, "right")) - 1
        return session, self.history.items(session)[row - starts[session]].id

    @contextmanager
    def recording(self, source: str, version: str | None = None, uid: str = "") -> Iterator[Recorder]:
        """All that is decided within becomes one entry of the log or, after any error, none of it does.

        A caller that chooses the entry's ``uid`` can find out later whether it was written.
        """
        with self._writing(version):
            recorder = Recorder(self.history, self.actions, source, uid)
            try:
                yield recorder
                if recorder.decisions:
                    self.history.log.append(recorder.entry)
            except BaseException:
                recorder.cancel()
                raise
            if recorder.decisions:
                if self.history.reading.disputes:
                    self.history.read_again()
                self.run.keep_index(self.history)
        texts = [decision.text for decision in recorder.decisions]
        recorder.outcome = Outcome(self.run.name, len(self.history.log) if texts else None, texts, recorder.notes)

    def undo(self, source: str, number: int | None = None, progress: Progress = silent) -> Outcome:
        with self._writing():
            entry = self._entry_to_undo(number)
            self.history.log.append(self.history.next_entry(source, undoes=entry.number))
            return self._outcome([entry.number], progress)

    def redo(self, source: str, number: int | None = None, progress: Progress = silent) -> Outcome:
        """The entry holds again, at its own place in the log."""
        with self._writing():
            log, number = self.history.log, self._entry_to_redo(number)
            while undoing := undoings(log.headings).get(number):  # it may have been undone in two copies
                log.append(self.history.next_entry(source, undoes=undoing))
            return self._outcome([number], progress)

    def merge(self, other: Path, progress: Progress = silent) -> Outcome:
        with self._writing():
            log, merging = self.history.log, entries_to_merge(self.history, other)
            for draw in merging.draws:
                self.run.store.draws.write(draw)
            try:
                for entry in merging.entries:
                    log.put(entry)
                log.save()
            except BaseException:
                self._replay()
                raise
            undone = undoings(log.headings)
            outcome = self._outcome([entry.number for entry in merging.entries if entry.number not in undone], progress)
        return replace(outcome, entry=outcome.entry if merging.entries else None, notes=merging.notes + outcome.notes)

    @contextmanager
    def _writing(self, version: str | None = None) -> Iterator[None]:
        with self.run.store.writing():
            self.refresh(version)
            if not self.run.record.reviewed:
                raise FacError(f"the run {self.run.name} leaves the review log aside; run fac discover --review first")
            self.history.log.save()
            self._before = self.history.reading
            yield

    def _outcome(self, numbers: list[int], progress: Progress) -> Outcome:
        """After a change to these entries. The sessions that were learnt with what no longer holds are learnt again."""
        log, notes = self.history.log, []
        texts = [decision.text for number in numbers for decision in log.entry(number).decisions]
        shared = self._before.said.shared_names()
        self.history.read_again()
        for name in sorted(self.history.reading.said.shared_names() - shared):
            notes.append(f"several categories now have the name {name}, which makes them one")
        if self.history.outdated_session() is not None:
            try:
                conclude_again(self.run.store, self.run.name, progress=progress)
            except FacError as error:
                notes.append(f"the sessions that followed could not be sorted again: {error}")
            self._open()
        self.run.keep_index(self.history, at_once=True)
        return Outcome(self.run.name, len(log), texts, notes + self.history.notes())

    def _entry_to_redo(self, number: int | None) -> int:
        """By default the one that was undone last."""
        headings = self.history.log.headings
        for undone in undoings(headings):  # the newest undoing first
            if number in (None, undone) and headings[undone - 1].decisions:
                return undone
        which = "no entry" if number is None else f"no entry {number}"
        raise FacError(f"the log has {which} that has been undone; see fac review log")

    def _entry_to_undo(self, number: int | None) -> Heading:
        log = self.history.log
        if number is None:
            if pending := [entry for entry in log.pending(self.run.steps) if entry.is_own]:
                return pending[-1]
            raise FacError(
                "nothing has been decided since the last session was learnt; "
                "to undo an earlier entry, give its number from fac review log"
            )
        for entry in log.in_force():
            if entry.number == number:
                return entry
        raise FacError(f"the log has no entry {number} that could be undone; see fac review log")

    def _printable_id(self, row: int) -> str:
        return self.image(row)[1].encode(errors="replace").decode()

    def _replay(self) -> None:
        self.history = self.run.history()

    def _open(self) -> None:
        self.run = FinishedRun(self._store, self._run_name)
        self._stamp = self.run.space.stamp()
        self.history = self.run.history(self.run.session_number(self._session) + 1)
        self._rows: dict[int, dict[str, int]] = {}  # by session and id
        for cached in ("items", "has_photos", "is_survey", "notes_of_sessions", "_structure"):
            vars(self).pop(cached, None)

    @cached_property
    def _structure(self) -> Structure:
        space = self.run.space
        features = np.zeros((len(self.items), space.origin().width), np.float32)
        held = space.holds(self.items)
        if held.any():
            features[held] = space.features([self.items[row] for row in np.flatnonzero(held)])
        return Structure(features, self.assignments.as_placed, self.assignments.groups)
