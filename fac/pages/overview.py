"""What the page needs at once, and again after each decision. An image is its row in the ledger."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np

from fac.compute.vectors import members
from fac.core.text import counted, session_notes
from fac.pages.summary import summary
from fac.review.log import logged
from fac.review.questions import KINDS, Candidate
from fac.review.session import Desk
from fac.review.structure import Survey
from fac.runs.assignments import Ledger

Json = dict[str, Any]

_TYPICAL, _BORDERLINE, _SHOWN_IN_A_QUESTION = 6, 4, 7
_QUESTIONS_OF_A_KIND, _NEWEST_LOGGED = 40, 500


def overview(desk: Desk) -> Json:
    ledger, history, queue = desk.ledger, desk.history, desk.questions()
    rows_of, sessions = members(ledger.categories), ledger.sessions
    survey = desk.survey()
    categories = [_category(ledger, survey, own, rows_of.get(own, sessions[:0]), sessions) for own in ledger.labels]
    chosen = [own for kind in KINDS for own in islice((own for own in queue if own.kind == kind), _QUESTIONS_OF_A_KIND)]
    questions = [_question(desk, own) for own in sorted(chosen, key=lambda own: -own.worth)]
    shown = [row for own in categories for row in own["typical"] + own["borderline"]]
    shown += [row for own in questions for row in own["images"] + (own["others"] or [])]
    notes = history.notes() + session_notes([desk.run.store.results.notes(step) for step in history.steps])
    if gone := int((~survey.present).sum()):
        notes.append(
            f"the features of {counted(gone, 'image')} have been deleted, so those are counted but not compared"
        )
    undoable = desk.undoable()
    return {
        **asdict(summary(desk)),
        "version": desk.version,
        "rows": history.steps[-1].key,  # the same for as long as a row means the same image
        "run": desk.run.name,
        "made": f"{desk.run.space.origin()}; method {history.steps[-1].method}",
        "hasPhotos": any(item.path for item in desk.items),
        "sessions": ledger.sizes,
        "notes": notes,
        "categories": categories,
        "questions": questions,
        "asked": Counter(own.kind for own in queue),
        "log": [asdict(line) for line in logged(history)[-_NEWEST_LOGGED:]],
        "undoable": undoable and undoable.decisions[0].text,
        "images": records(desk, shown),
    }


def records(desk: Desk, rows: Iterable[int]) -> dict[int, list[Any]]:
    """By row: id, session, category, status and confidence."""
    wanted, verdicts = np.unique(np.fromiter(rows, int)), desk.ledger.assignment()
    columns = desk.ledger.sessions, verdicts.categories, verdicts.status, verdicts.confidence.astype(float).round(2)
    return {
        row: [desk.items[row].id, *rest]
        for row, *rest in zip(wanted.tolist(), *(column[wanted].tolist() for column in columns), strict=True)
    }


def ordered_members(ledger: Ledger, survey: Survey, category: int) -> list[int]:
    """From the most typical to the least; then the rest of their bursts, junk, and those without features."""
    shape, rows = survey.shapes.get(category), ledger.members(category)
    return (np.r_[shape.images, np.setdiff1d(rows, shape.images)] if shape else rows).tolist()


def _category(ledger: Ledger, survey: Survey, category: int, rows: np.ndarray, sessions: np.ndarray) -> Json:
    typical, borderline, rivals = rows[:_TYPICAL], rows[:0], rows[:0]
    if shape := survey.shapes.get(category):
        border, typical = survey.border(category), shape.images[:_TYPICAL]
        # Even in a small category, the better half is never called borderline.
        first = min(_TYPICAL, (len(shape.images) + 1) // 2)
        places = first + np.argsort(border.margins[first:], kind="stable")[:_BORDERLINE]
        borderline, rivals = shape.images[places], border.rivals[places]
        typical = typical[~np.isin(typical, borderline)]
    return {
        "id": category,
        "name": ledger.name(category),
        "named": bool(ledger.labels[category]),
        "born": ledger.born[category],
        "junk": category in ledger.junk,
        "kept": category in ledger.kept,
        "sizes": np.bincount(sessions[rows], minlength=len(ledger.sizes)).tolist(),
        "unsure": int(np.isin(ledger.status[rows], ("doubtful", "unfamiliar")).sum()),
        "typical": typical.tolist(),
        "borderline": borderline.tolist(),
        "rivals": rivals.tolist(),
        "nearest": [[other, round(gap, 3)] for other, gap in survey.neighbours.get(category, [])],
    }


def _question(desk: Desk, question: Candidate) -> Json:
    others = desk.compared_with(question)
    return {
        "kind": question.kind,
        "category": question.category,
        "other": question.other,
        "size": len(question.images),
        "images": question.images[:_SHOWN_IN_A_QUESTION].tolist(),
        "others": None if others is None else others[:_SHOWN_IN_A_QUESTION].tolist(),
    }
