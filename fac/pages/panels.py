"""What the page's other tabs show. The review page asks for each when it is opened."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from fac.auditing.figures import list_checks, summarise_audit
from fac.compute.partitions import renumber_groups, rows_by_group
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import TEST, SessionKey, session_title
from fac.evaluation.evaluate import OWN_IMAGES, evaluate
from fac.pages.overview import Json
from fac.pages.species import species_panel
from fac.review.log import list_decisions
from fac.review.session import ReviewSession
from fac.runs.findings import counted_by, size_spread, summarise_session

# These bound what the page is sent.
_MOST_GROUPS = 100  # of copies, and of bursts
_SHOWN_OF_A_GROUP = 8
_MOST_SKIPPED = 2000
_NEWEST_LOGGED = 2000
_SHOWN_IN_A_QUESTION = 7  # images on each side
_QUESTIONS_OF_A_KIND = 40

_NEXT_FEW = 10  # questions, from which it is judged whether to stop


def questions_panel(review: ReviewSession) -> Json:
    """The first questions of each kind, and how much is left to gain by answering."""
    queue = review.questions()
    asked: Counter[str] = Counter()
    listed = []
    for question in queue:
        asked[question.kind] += 1
        if asked[question.kind] > _QUESTIONS_OF_A_KIND:
            continue
        others = review.compared_with(question)
        listed.append(
            {
                "kind": question.kind,
                "category": question.category,
                "other": question.other,
                "disagreement": question.disagreement,
                "size": len(question.images),
                "images": question.images[:_SHOWN_IN_A_QUESTION].tolist(),
                "others": None if others is None else others[:_SHOWN_IN_A_QUESTION].tolist(),
            }
        )
    return {"questions": listed, "asked": asked, "outlook": _outlook([each.expected_gain for each in queue])}


def audit_panel(review: ReviewSession) -> Json:
    """Each audit's figures, the newest first, and the images of the newest that have no answer yet.

    The page is never told what one of those was taken for.
    """
    history = review.history
    draws = [
        (number, draw)
        for number, draw in enumerate(history.store.draws.read() if review.run.record.reviewed else (), 1)
        if not history.later_steps
        or draw.session < len(history.steps)  # a report on an earlier session has no later draw
    ]
    checks = list_checks(draws[-1][1], history) if draws else []
    return {
        "audits": [asdict(summarise_audit(draw, number, history)) for number, draw in reversed(draws)],
        "unanswered": [check.row for check in checks if check.answer is None],
    }


def count_panel(review: ReviewSession) -> Json:
    """For each session, how its number of new categories was reached."""
    assignments = review.assignments
    sessions: list[Json] = []
    for session, step in enumerate(review.history.steps):
        if step.is_gap:
            sessions.append({"how": "removed", "categories": 0, "spread": None})
            continue
        found = summarise_session(review.history, session)
        evidence = review.run.store.results.evidence(step) if counted_by(found) == "estimated" else {}
        figures = {"how": counted_by(found), "categories": len(found.new_categories), "spread": size_spread(found)}
        sessions.append(figures | {name: rows.round(4).tolist() for name, rows in evidence.items()})
    return {
        "sessions": sessions,
        "likelyMerges": sum(question.kind == "merge" for question in review.questions(0)),
        "labelled": np.unique(assignments.categories[assignments.status == "labelled"]).tolist(),
    }


def files_panel(review: ReviewSession) -> Json:
    """The files that were skipped, the images that are copies of each other, and the bursts."""
    assignments = review.assignments
    keys: list[SessionKey] = [*range(len(assignments.sizes)), TEST]
    skipped = []
    for key in keys:
        skipped += [[session_title(key), file.path, file.reason] for file in review.run.space.session(key).skipped()]
    contents = renumber_groups(assignments.hashes)
    copies = _repeats(contents)
    bursts = [rows for rows in _repeats(assignments.groups) if not _all_equal(contents[rows])]
    # Copies that are in different categories come first: one of them must be wrong.
    copies.sort(key=lambda rows: _all_equal(assignments.categories[rows]))
    return {
        "skipped": skipped[:_MOST_SKIPPED],
        "skippedTotal": len(skipped),
        "copies": _listing(copies),
        "bursts": _listing(bursts),
    }


def accuracy_panel(review: ReviewSession) -> Json:
    """The ``figures``, or the ``reason`` that there are none."""
    run = review.run
    try:
        evaluation = evaluate(len(review.history.steps) - 1, store=run.store.folder, run=run.name, device="cpu")
    except FacError as error:
        return {"reason": str(error)}
    return {"figures": asdict(evaluation), "hasTestSet": OWN_IMAGES not in evaluation.notes}


def log_panel(review: ReviewSession) -> Json:
    """The newest entry first, and each one's decisions in their order."""
    lines = sorted(list_decisions(review.history), key=lambda line: -line.entry)
    return {"lines": [asdict(line) for line in lines[:_NEWEST_LOGGED]], "total": len(lines)}


PANELS: dict[str, Callable[[ReviewSession], Json]] = {
    "questions": questions_panel,
    "count": count_panel,
    "accuracy": accuracy_panel,
    "audit": audit_panel,
    "files": files_panel,
    "log": log_panel,
    "species": species_panel,
}


def _outlook(gains: list[float]) -> str:
    """Say what the next answers should gain. The highest of the ``gains`` come first."""
    if not gains:
        return ""
    soon = gains[:_NEXT_FEW]
    gain = counted(round(sum(soon)), "image")
    words = f"The next {counted(len(soon), 'answer')} should put right about {gain}"
    if len(gains) > len(soon):
        words += f", and all {len(gains):,} about {round(sum(gains)):,}"
    return f"{words}." if gains[0] >= 1 else f"{words}. No answer is worth a whole image, so it is a good time to stop."


def _repeats(groups: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each group that has several, the largest first."""
    repeated = np.flatnonzero(np.bincount(groups)[groups] > 1)
    found = [repeated[members] for members in rows_by_group(groups[repeated]).values()]
    return sorted(found, key=len, reverse=True)


def _listing(groups: list[np.ndarray]) -> Json:
    return {
        "total": len(groups),
        "images": sum(map(len, groups)),
        "groups": [[len(rows), rows[:_SHOWN_OF_A_GROUP].tolist()] for rows in groups[:_MOST_GROUPS]],
    }


def _all_equal(numbers: np.ndarray) -> bool:
    return not np.ptp(numbers)
