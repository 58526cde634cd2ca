"""Reading the review log, and undoing and redoing its entries."""

from dataclasses import dataclass

from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.review.recorder import Outcome
from fac.review.session import ReviewSession
from fac.runs.concluded.applied_log import AppliedLog
from fac.runs.concluded.history import History
from fac.runs.discover import recompute_run
from fac.store.reviews import find_undone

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


def list_decisions(history: History) -> list[Logged]:
    undone, applied = find_undone(history.log.headings), history.applied_log
    states = dict.fromkeys(applied.elsewhere, "lost") | dict.fromkeys(applied.suspended + applied.overruled, "replaced")
    states |= {place: "disputed" for dispute in applied.disputes for place in dispute.decisions}
    lines = []
    for entry in history.log.entries():
        for position, decision in enumerate(entry.decisions):
            if entry.number in undone:
                state = "undone"
            elif entry.after >= len(history.steps):
                state = "waits"
            else:
                state = states.get((entry.number, position), "holds")
            is_lost_class = state == "lost" and decision.action in ("name", "merge", "junk")
            if is_lost_class and any(
                reference.key in history.assignments.class_categories for reference in decision.references
            ):
                state = "holds"  # its own images are gone, but it has passed to others
            reason = _REASONS.get(state, "")
            lines.append(Logged(entry.number, entry.time, entry.source, entry.after, decision.text, state, reason))
    return lines


def undo_entry(review: ReviewSession, source: str, number: int | None, progress: Progress = silent) -> Outcome:
    """Without a ``number``, undo the newest entry that was made in this copy since the last session."""
    with review.writing() as before:
        log = review.history.log
        if number is None:
            number = max((entry.number for entry in log.pending(review.run.steps) if entry.is_own), default=None)
        if number is None:
            raise FacError(
                "nothing has been decided since the last session was learnt; "
                "to undo an earlier entry, give its number from fac review log"
            )
        if number not in (entry.number for entry in log.in_force()):
            raise FacError(f"the log has no entry {number} that could be undone; see fac review log")
        log.append(review.history.next_entry(source, undoes=number))
        return replay_log(review, before, [number], progress)


def redo_entry(review: ReviewSession, source: str, number: int | None, progress: Progress = silent) -> Outcome:
    """The entry holds again, at its own place in the log. Without a ``number``, it is the one that was undone last."""
    with review.writing() as before:
        log = review.history.log
        undone = [each for each in find_undone(log.headings) if log.headings[each - 1].decisions]  # the latest first
        if not (wanted := [each for each in undone if number in (None, each)]):
            which = "no entry" if number is None else f"no entry {number}"
            raise FacError(f"the log has {which} that has been undone; see fac review log")
        while undoing := find_undone(log.headings).get(wanted[0]):  # it may have been undone in two copies
            log.append(review.history.next_entry(source, undoes=undoing))
        return replay_log(review, before, wanted[:1], progress)


def replay_log(review: ReviewSession, before: AppliedLog, changed: list[int], progress: Progress) -> Outcome:
    """Catch up after a change to these entries. Sessions that were learnt with what no longer holds are repeated."""
    log = review.history.log
    texts = [decision.text for number in changed for decision in log.entry(number).decisions]
    review.history.reapply_log()
    shared = sorted(review.history.applied_log.annotations.shared_names() - before.annotations.shared_names())
    notes = [f"several categories now have the name {name}, which makes them one" for name in shared]
    if review.history.outdated_session() is not None:
        try:
            recompute_run(review.run.store, review.run.name, progress=progress)
        except FacError as error:
            notes.append(f"the sessions that followed could not be sorted again: {error}")
        review.reopen()
    review.run.update_index(review.history, at_once=True)
    return Outcome(review.run.name, len(log), texts, notes + review.history.notes())
