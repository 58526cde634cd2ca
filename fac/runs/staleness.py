"""How a run stands to the sessions as they are now, so that no result passes for more than it is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fac.core.errors import FacError
from fac.store.root import Store
from fac.store.runs import Step
from fac.store.sessions import Summary
from fac.store.spaces import Space


@dataclass(frozen=True)
class Staleness:
    changed: list[int]  # the sessions whose images, labels, sites or times differ from those that the run saw
    unsorted: list[int]  # those that it has not reached

    @classmethod
    def of(cls, store: Store, space: Space, steps: Sequence[Step]) -> "Staleness":
        tables = {session.key: session for session in space.sessions()}
        changed = []
        for number, step in enumerate(steps):
            is_taken_out = number not in tables and not step.is_gap and space.session(number).is_removed
            if is_taken_out or (number in tables and _differs(store.index.summary(tables[number]), step)):
                changed.append(number)
        later = (number for number in tables if isinstance(number, int) and number >= len(steps))
        return cls(changed, [number for number in later if store.index.summary(tables[number]).images])

    def notes(self, run: str) -> list[str]:
        notes = []
        if self.changed:
            notes.append(f"{self._changes(run)}, so this is out of date; fac discover sorts the images as they are now")
        if self.unsorted:
            verb = "are" if len(self.unsorted) > 1 else "is"
            notes.append(f"{_listed(self.unsorted)} {verb} not sorted yet, and left out; run fac discover")
        return notes

    def refuse_if_among(self, sessions: Collection[int], run: str) -> None:
        if not set(self.changed).isdisjoint(sessions):
            raise FacError(f"{self._changes(run)}; run fac discover first, or pass --run {run} for the old result")

    def _changes(self, run: str) -> str:
        return f"{_listed(self.changed)} {'have' if len(self.changed) > 1 else 'has'} changed since {run} was run"


def _differs(summary: Summary, step: Step) -> bool:
    """Sites and times count only where the run has heeded them."""
    return (
        summary.digest != step.images or step.sites not in ("", summary.sites) or step.times not in ("", summary.times)
    )


def _listed(sessions: Sequence[int]) -> str:
    *others, last = map(str, sessions)
    return f"sessions {', '.join(others)} and {last}" if others else f"session {last}"
