"""Making one entry of the log."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fac.core.decisions import Decision
from fac.review.actions import Action, Actions
from fac.review.session import ReviewSession


@dataclass(frozen=True)
class Outcome:
    run: str
    entry: int | None  # its number in the log; None where there was nothing to change
    decisions: list[str]  # made, or undone
    notes: list[str]


class Recorder(Actions):
    """Applies the decisions as they are made, and collects them in its ``entry``."""

    def __init__(self, review: ReviewSession, source: str, *, is_previewed: bool) -> None:
        super().__init__(review, is_previewed=is_previewed)
        self._log_before = review.history.applied_log.copy()
        self.entry = review.history.next_entry(source)
        self.decisions: list[Decision] = []

    @property
    def outcome(self) -> Outcome:
        texts = [decision.text for decision in self.decisions]
        return Outcome(self._review.run.name, self.entry.number if texts else None, texts, self.notes)

    def act(self, action: Action) -> None:
        self.apply(self.decide(action))

    def apply(self, decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            self.decisions.append(decision)
            self._review.history.apply_decision(decision, self.entry, len(self.decisions) - 1)

    def compare(self, first: int, second: int, same: bool) -> None:
        """Answer "are these two the same?", for two images that stand for their categories or subclusters."""
        self._review.check_rows((first, second))
        category, other = self._review.assignments.categories[[first, second]].tolist()
        if category != other:
            self.act(Action("merge" if same else "distinct", category, other))
        elif same:
            self.act(Action("confirm", images=(first, second)))
        else:
            self.act(Action("split", images=(first,)))
            self.act(Action("confirm", images=(second,)))

    def cancel(self) -> None:
        """Take back all that it has applied, so that nothing is logged."""
        self._review.history.reapply_log()
        self._review.history.applied_log = self._log_before
        self.decisions = []


@contextmanager
def recording(review: ReviewSession, source: str, *, is_previewed: bool = False) -> Iterator[Recorder]:
    """All that is decided within becomes one entry of the log or, after any error, none of it does."""
    with review.writing():
        recorder = Recorder(review, source, is_previewed=is_previewed)
        try:
            yield recorder
            if not recorder.decisions:
                return
            review.history.log.append(replace(recorder.entry, decisions=tuple(recorder.decisions)))
        except BaseException:
            recorder.cancel()
            raise
        if review.history.applied_log.disputes:
            review.history.reapply_log()
        review.run.update_index(review.history)
