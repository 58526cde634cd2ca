"""The review log as a person reads it: a line for each decision."""

from dataclasses import dataclass

from fac.runs.history import History
from fac.store.reviews import undoings


@dataclass(frozen=True)
class Logged:
    """One decision, and how it fares in a run."""

    entry: int
    time: str
    source: str
    session: int  # that it was made after
    text: str
    state: str  # "holds", "undone", "waits" for a later session, or "lost"
    reason: str  # why it is lost


def logged(history: History) -> list[Logged]:
    undone = undoings(history.log)
    reasons = {(lost.entry, lost.position): lost.reason for lost in history.lost}
    lines = []
    for entry in history.log:
        for position, decision in enumerate(entry.decisions):
            reason = "" if entry.number in undone else reasons.get((entry.number, position), "")
            if entry.number in undone:
                state = "undone"
            elif entry.after >= len(history.steps):
                state = "waits"
            else:
                state = "lost" if reason else "holds"
            lines.append(Logged(entry.number, entry.time, entry.source, entry.after, decision.text, state, reason))
    return lines
