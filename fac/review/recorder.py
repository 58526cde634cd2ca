"""The making of one entry of the log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from fac.core.decisions import Decision, Entry
from fac.core.errors import FacError
from fac.review.actions import Action, Actions
from fac.runs.history import History


@dataclass(frozen=True)
class Outcome:
    run: str
    entry: int | None  # its number in the log; None where there was nothing to change
    decisions: list[str]  # made, or undone
    notes: list[str]


class Recorder:
    """Applies actions, and collects their decisions for one entry of the log."""

    outcome: Outcome  # once the recording has ended

    def __init__(self, history: History, actions: Actions, source: str, uid: str = "") -> None:
        self._history = history
        self._actions = actions
        entry = history.next_entry(source)
        self._entry = replace(entry, uid=uid or entry.uid)
        self._reading_before = history.reading.copy()
        self.before = history.assignments
        self.decisions: list[Decision] = []
        self.notes: list[str] = []
        self.sheet_rows: dict[str, str] = {}  # the digest of each, and of its subject

    @property
    def entry(self) -> Entry:
        rows, subjects = tuple(self.sheet_rows), tuple(self.sheet_rows.values())
        return replace(self._entry, decisions=tuple(self.decisions), sheet_rows=rows, sheet_subjects=subjects)

    def act(self, action: Action) -> None:
        self.apply(self.decisions_for(action))

    def decisions_for(self, action: Action) -> Iterable[Decision]:
        self._check_rows([*action.images, *(action.followers or ())])
        return self._actions.decisions(action)

    def apply(self, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            self.decisions.append(decision)
            self._history.take(decision, self._entry, len(self.decisions) - 1)

    def compare(self, first: int, second: int, *, same: bool) -> None:
        """The answer to "are these two the same?", for two images that stand for their categories or subclusters."""
        self._check_rows((first, second))
        category, other = self._history.assignments.categories[[first, second]].tolist()
        if category != other:
            self.act(Action("merge" if same else "distinct", category, other))
        elif same:
            self.act(Action("confirm", images=(first, second)))
        else:
            self.act(Action("split", images=(first,)))
            self.act(Action("confirm", images=(second,)))

    def cancel(self) -> None:
        """Take back all that it has applied, so that nothing is logged."""
        self._history.read_again()
        self._history.reading = self._reading_before
        self.decisions = []

    def _check_rows(self, rows: Sequence[int]) -> None:
        count = len(self._history.placed.hashes)
        if wrong := [row for row in rows if not 0 <= row < count]:
            raise FacError(f"the run has no image number {wrong[0]}; reload the page")
