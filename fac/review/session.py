"""A run that is open for review: its assignments, its images, and the questions about them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.types import Item, StrPath
from fac.review.beliefs import Beliefs
from fac.review.profiles import LABELLED, REVIEWED, UNJUDGED
from fac.review.questions import Candidate, list_questions, list_suspect_labels
from fac.review.structure import Structure
from fac.runs.concluded.applied_log import AppliedLog
from fac.runs.concluded.assignments import Assignments
from fac.runs.finished_run import FinishedRun


class ReviewSession:
    """An image is known by its row in the assignments. Opened at an earlier ``session``, the run is only read."""

    def __init__(self, store: StrPath, run: str | None, session: int | None = None) -> None:
        self._store = store
        self._run_name = run
        self._session = session
        self.reopen()

    def reopen(self) -> None:
        self.run = FinishedRun(self._store, self._run_name)
        self._stamp = self.run.space.stamp()
        self.history = self.run.history(self.run.session_number(self._session) + 1)
        self._rows: dict[int, dict[str, int]] = {}  # by session and id
        for cached in ("items", "has_photos", "is_survey", "_structure"):
            vars(self).pop(cached, None)

    def refresh(self) -> None:
        """Catch up with what other commands have done to the store."""
        now = FinishedRun(self._store, self._run_name)
        if (now.name, now.record, now.space.stamp()) != (self.run.name, self.run.record, self._stamp):
            self.reopen()
        elif len(self.history.log) + 1 in now.store.reviews:
            self.history = self.run.history()

    @contextmanager
    def writing(self) -> Iterator[AppliedLog]:
        """Lock the store and catch up with it. Yield what the log says before any change."""
        with self.run.store.writing():
            self.refresh()
            self.run.check_reviewed()
            self.history.log.save()
            yield self.history.applied_log

    @property
    def assignments(self) -> Assignments:
        """Each decision replaces this object."""
        return self.history.assignments

    @property
    def version(self) -> str:
        """A text that changes whenever the meaning of an id or a row may have."""
        return digest(self.run.steps[-1].key, vars(self.history.id_map), len(self.history.log))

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
    def _structure(self) -> Structure:
        space = self.run.space
        features = np.zeros((len(self.items), space.origin().width), np.float32)
        held = space.holds(self.items)
        if held.any():
            features[held] = space.features([self.items[row] for row in np.flatnonzero(held)])
        return Structure(features, self.assignments.own_categories, self.assignments.groups)

    def structure(self) -> Structure:
        """Return the categories' profiles, brought up to date with the assignments."""
        assignments = self.assignments
        status = assignments.status
        supervision = np.select([status == "labelled", status == "reviewed"], [LABELLED, REVIEWED], UNJUDGED)
        self._structure.update(np.where(assignments.is_discarded, -1, assignments.categories), supervision)
        return self._structure

    def beliefs(self) -> Beliefs:
        return Beliefs(self.structure(), self.assignments)

    def questions(self, most: int = 100) -> list[Candidate]:
        """Return the questions, the most useful first. Only those about single unlabelled images stop at ``most``."""
        return list_questions(self.structure(), self.assignments, most)

    def suspect_labels(self) -> list[Candidate]:
        """Return the questions about labels alone."""
        return list_suspect_labels(self.structure(), self.assignments)

    def compared_with(self, question: Candidate) -> np.ndarray | None:
        """Return the other side's images, if the question is a comparison."""
        others = self._structure.display_order(question.other, self.assignments) if question.is_comparison else None
        return None if others is None else others[~np.isin(others, question.images)]

    def rows_with_id(self, session: int | None, image: str) -> dict[int, int]:
        """Return the row of that id in each session that has one. Only the sessions that are asked about are read."""
        found = {}
        for number in range(len(self.history.steps)) if session is None else [session]:
            if number not in self._rows and 0 <= number < len(self.history.steps):
                start = self.history.own.starts[number]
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
        """Return its session and id."""
        starts = self.history.own.starts
        session = int(np.searchsorted(starts, row, "right")) - 1
        return session, self.history.items(session)[row - starts[session]].id

    def check_rows(self, rows: Iterable[int]) -> None:
        count = len(self.history.own.hashes)
        if wrong := [row for row in rows if not 0 <= row < count]:
            raise FacError(f"the run has no image number {wrong[0]}; reload the page")
