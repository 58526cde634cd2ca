"""What the page's other tabs show. The review page asks for each when it is opened."""

from dataclasses import asdict

import numpy as np

from fac.compute.vectors import members, renumbered
from fac.core.errors import FacError
from fac.core.types import TEST, SessionKey, session_title
from fac.evaluation.evaluate import evaluate
from fac.evaluation.scoring import score
from fac.pages.overview import Json, records
from fac.review.session import Desk

_MOST_GROUPS, _SHOWN_OF_A_GROUP, _MOST_SKIPPED = 100, 8, 2000


def count_panel(desk: Desk) -> Json:
    """For each session, how its number of new categories was reached."""
    ledger, results, sessions = desk.ledger, desk.run.store.results, []
    for step in desk.history.steps:
        is_labelled = (results.placement(step).status == "labelled").all()
        how = "labels" if is_labelled else "estimated" if step.k is None else "given"
        evidence = results.evidence(step) if how == "estimated" else {}
        sessions.append({"how": how, **{name: rows.round(4).tolist() for name, rows in evidence.items()}})
    return {"sessions": sessions, "labelled": np.unique(ledger.categories[ledger.status == "labelled"]).tolist()}


def files_panel(desk: Desk) -> Json:
    ledger, space = desk.ledger, desk.run.space
    keys: list[SessionKey] = [*range(len(ledger.sizes)), TEST]
    skipped = [[session_title(key), *asdict(entry).values()] for key in keys for entry in space.session(key).skipped()]
    contents = renumbered(ledger.hashes)
    copies = _repeats(contents)
    bursts = [rows for rows in _repeats(ledger.units) if np.ptp(contents[rows])]
    # Copies that are in different categories come first: one of them must be wrong.
    copies.sort(key=lambda rows: not np.ptp(ledger.categories[rows]))
    groups: Json = {
        name: {
            "total": len(found),
            "images": sum(map(len, found)),
            "groups": [[len(rows), rows[:_SHOWN_OF_A_GROUP].tolist()] for rows in found[:_MOST_GROUPS]],
        }
        for name, found in [("copies", copies), ("bursts", bursts)]
    }
    shown = (row for kind in groups.values() for _, rows in kind["groups"] for row in rows)
    return {"skipped": skipped[:_MOST_SKIPPED], "skippedTotal": len(skipped), **groups, "images": records(desk, shown)}


def accuracy_panel(desk: Desk) -> Json:
    """``figures`` where there is a test set. Otherwise the ``reason``, and what the sessions' true classes tell."""
    run, sessions = desk.run, range(len(desk.history.steps))
    try:
        return {"figures": asdict(evaluate(sessions[-1], store=run.store.folder, run=run.name, device="cpu"))}
    except FacError as error:
        reason = str(error)
    truth = [np.array([item.truth or item.label for item in desk.history.items(session)]) for session in sessions]
    if not any(item.truth for item in desk.items):
        return {"reason": reason}
    given = [desk.ledger.assignment(session).categories[names != ""] for session, names in enumerate(truth)]
    truth = [names[names != ""] for names in truth]
    figures = score(truth, given, np.concatenate(truth), np.concatenate(given), matching="pooled")
    return {"reason": reason, "assigned": figures.assigned}


def _repeats(groups: np.ndarray) -> list[np.ndarray]:
    """The rows of each group that has several, the largest first."""
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    return sorted((rows[own] for own in members(groups[rows]).values()), key=len, reverse=True)
