"""The making of one entry of the log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fac.core.decisions import Decision
from fac.core.errors import FacError
from fac.review.actions import Action, Actions
from fac.runs.apply_decision import apply_decision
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

    def __init__(self, history: History, actions: Actions) -> None:
        self._history = history
        self._actions = actions
        self.before = history.assignments.copy()
        self.decisions: list[Decision] = []
        self.notes: list[str] = []
        self.sheet_rows: list[str] = []

    def act(self, action: Action) -> None:
        self._check_rows([*action.images, *(action.followers or ())])
        self.apply(self._actions.decisions(action))

    def apply(self, decisions: Iterable[Decision]) -> None:
        assignments = self._history.assignments
        for decision in decisions:
            self.decisions.append(decision)
            apply_decision(assignments, decision, assignments.sizes)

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
        self._history.assignments = self.before
        self.decisions = []

    def _check_rows(self, rows: Sequence[int]) -> None:
        if wrong := [row for row in rows if not 0 <= row < len(self._history.assignments.hashes)]:
            raise FacError(f"the run has no image number {wrong[0]}; reload the page")
