"""What the page's other tabs show. The review page asks for each when it is opened."""

from dataclasses import asdict

import numpy as np

from fac.compute.partitions import renumbered, rows_by_group
from fac.core.errors import FacError
from fac.core.types import TEST, SessionKey, session_title
from fac.evaluation.evaluate import evaluate
from fac.evaluation.scoring import score
from fac.pages.overview import Json, records
from fac.review.session import ReviewSession

_MOST_GROUPS, _SHOWN_OF_A_GROUP, _MOST_SKIPPED = 100, 8, 2000


def count_panel(review: ReviewSession) -> Json:
    """For each session, how its number of new categories was reached."""
    assignments, results, sessions = review.assignments, review.run.store.results, []
    for step in review.history.steps:
        is_labelled = (results.placement(step).status == "labelled").all()
        how = "labels" if is_labelled else "estimated" if step.k is None else "given"
        evidence = results.evidence(step) if how == "estimated" else {}
        sessions.append({"how": how, **{name: rows.round(4).tolist() for name, rows in evidence.items()}})
    return {
        "sessions": sessions,
        "labelled": np.unique(assignments.categories[assignments.status == "labelled"]).tolist(),
    }


def files_panel(review: ReviewSession) -> Json:
    assignments, space = review.assignments, review.run.space
    keys: list[SessionKey] = [*range(len(assignments.sizes)), TEST]
    skipped = [[session_title(key), *asdict(entry).values()] for key in keys for entry in space.session(key).skipped()]
    contents = renumbered(assignments.hashes)
    copies = _repeats(contents)
    bursts = [rows for rows in _repeats(assignments.units) if np.ptp(contents[rows])]
    # Copies that are in different categories come first: one of them must be wrong.
    copies.sort(key=lambda rows: not np.ptp(assignments.categories[rows]))
    groups: Json = {
        name: {
            "total": len(found),
            "images": sum(map(len, found)),
            "groups": [[len(rows), rows[:_SHOWN_OF_A_GROUP].tolist()] for rows in found[:_MOST_GROUPS]],
        }
        for name, found in [("copies", copies), ("bursts", bursts)]
    }
    shown = (row for kind in groups.values() for _, rows in kind["groups"] for row in rows)
    return {
        "skipped": skipped[:_MOST_SKIPPED],
        "skippedTotal": len(skipped),
        **groups,
        "images": records(review, shown),
    }


def accuracy_panel(review: ReviewSession) -> Json:
    """``figures`` where there is a test set. Otherwise the ``reason``, and what the sessions' true classes tell."""
    run, sessions = review.run, range(len(review.history.steps))
    try:
        return {"figures": asdict(evaluate(sessions[-1], store=run.store.folder, run=run.name, device="cpu"))}
    except FacError as error:
        reason = str(error)
    truth = [np.array([item.truth or item.label for item in review.history.items(session)]) for session in sessions]
    if not any(item.truth for item in review.items):
        return {"reason": reason}
    given = [review.assignments.select(session).categories[names != ""] for session, names in enumerate(truth)]
    truth = [names[names != ""] for names in truth]
    figures = score(truth, given, np.concatenate(truth), np.concatenate(given), matching="pooled")
    return {"reason": reason, "assigned": figures.assigned}


def _repeats(groups: np.ndarray) -> list[np.ndarray]:
    """The rows of each group that has several, the largest first."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    return sorted((rows[own] for own in rows_by_group(groups[rows]).values()), key=len, reverse=True)
