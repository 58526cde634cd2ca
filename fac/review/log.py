from dataclasses import dataclass

from fac.runs.history import History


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
    undone, lines = {entry.undoes for entry in history.log}, []
    reasons = {(miss.entry, miss.position): miss.reason for miss in history.misses}
    for entry in history.log:
        for position, decision in enumerate(entry.decisions):
            reason = "" if entry.number in undone else reasons.get((entry.number, position), "")
            state = "waits" if entry.after >= len(history.steps) else "lost" if reason else "holds"
            state = "undone" if entry.number in undone else state
            lines.append(Logged(entry.number, entry.time, entry.source, entry.after, decision.text, state, reason))
    return lines
