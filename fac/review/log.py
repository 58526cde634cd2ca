"""The review log as a person reads it: a line for each decision."""

from dataclasses import dataclass

from fac.core.decisions import Decision
from fac.runs.history import History
from fac.store.reviews import undoings

_OF_WHOLES = ("name", "merge", "junk")
_REASONS = {
    "lost": "its images are not in this run",
    "disputed": "somebody else has said otherwise",
    "replaced": "somebody else had said otherwise, and a later decision has settled it",
}


@dataclass(frozen=True)
class Logged:
    """One decision, and how it fares in a run."""

    entry: int
    time: str
    source: str
    session: int  # that it was made after
    text: str
    state: str  # "holds", "undone", "waits" for a later session, "lost", "disputed" or "replaced"
    reason: str  # for the last three


def logged(history: History) -> list[Logged]:
    undone, reading = undoings(history.log.headings), history.reading
    states = dict.fromkeys(reading.elsewhere, "lost") | dict.fromkeys(reading.suspended + reading.overruled, "replaced")
    states |= {place: "disputed" for dispute in reading.disputes for place in dispute.places}
    lines = []
    for entry in history.log.entries():
        for position, decision in enumerate(entry.decisions):
            if entry.number in undone:
                state = "undone"
            elif entry.after >= len(history.steps):
                state = "waits"
            else:
                state = states.get((entry.number, position), "holds")
            if state == "lost" and decision.action in _OF_WHOLES and _has_a_home(decision, history):
                state = "holds"  # for the images that it has passed to
            reason = _REASONS.get(state, "")
            lines.append(Logged(entry.number, entry.time, entry.source, entry.after, decision.text, state, reason))
    return lines


def _has_a_home(decision: Decision, history: History) -> bool:
    return any(reference.key in history.assignments.homes for reference in decision.references)
