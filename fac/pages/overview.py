"""What the page needs at once, and again after each decision. An image is its row in the assignments."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.core.text import counted, session_notes
from fac.pages.summary import summary
from fac.review.log import logged
from fac.review.questions import KINDS, Candidate
from fac.review.session import ReviewSession
from fac.review.structure import Structure
from fac.runs.assignments import Assignments

Json = dict[str, Any]

_TYPICAL, _BORDERLINE, _SHOWN_IN_A_QUESTION = 6, 4, 7
_QUESTIONS_OF_A_KIND, _NEWEST_LOGGED = 40, 500


def overview(review: ReviewSession) -> Json:
    assignments, history, queue = review.assignments, review.history, review.questions()
    rows_of, sessions = rows_by_group(assignments.categories), assignments.sessions
    structure = review.structure()
    categories = [
        _category(assignments, structure, own, rows_of.get(own, sessions[:0]), sessions) for own in assignments.labels
    ]
    chosen = [own for kind in KINDS for own in islice((own for own in queue if own.kind == kind), _QUESTIONS_OF_A_KIND)]
    questions = [_question(review, own) for own in sorted(chosen, key=lambda own: -own.worth)]
    shown = [row for own in categories for row in own["typical"] + own["borderline"]]
    shown += [row for own in questions for row in own["images"] + (own["others"] or [])]
    notes = history.notes() + session_notes([review.run.store.results.notes(step) for step in history.steps])
    if gone := int((~structure.present).sum()):
        notes.append(
            f"the features of {counted(gone, 'image')} have been deleted, so those are counted but not compared"
        )
    undoable = review.undoable()
    return {
        **asdict(summary(review)),
        "version": review.version,
        "rows": history.steps[-1].key,  # the same for as long as a row means the same image
        "run": review.run.name,
        "made": f"{review.run.space.origin()}; method {history.steps[-1].method}",
        "hasPhotos": any(item.path for item in review.items),
        "sessions": assignments.sizes,
        "notes": notes,
        "categories": categories,
        "questions": questions,
        "asked": Counter(own.kind for own in queue),
        "log": [asdict(line) for line in logged(history)[-_NEWEST_LOGGED:]],
        "undoable": undoable and undoable.decisions[0].text,
        "images": records(review, shown),
    }


def records(review: ReviewSession, rows: Iterable[int]) -> dict[int, list[Any]]:
    """By row: id, session, category, status and confidence."""
    wanted, verdicts = np.unique(np.fromiter(rows, int)), review.assignments.select()
    columns = (
        review.assignments.sessions,
        verdicts.categories,
        verdicts.status,
        verdicts.confidence.astype(float).round(2),
    )
    return {
        row: [review.items[row].id, *rest]
        for row, *rest in zip(wanted.tolist(), *(column[wanted].tolist() for column in columns), strict=True)
    }


def ordered_members(assignments: Assignments, structure: Structure, category: int) -> list[int]:
    """From the most typical to the least; then the rest of their bursts, junk, and those without features."""
    shape, rows = structure.shapes.get(category), assignments.members(category)
    return (np.r_[shape.images, np.setdiff1d(rows, shape.images)] if shape else rows).tolist()


def _category(
    assignments: Assignments, structure: Structure, category: int, rows: np.ndarray, sessions: np.ndarray
) -> Json:
    typical, borderline, rivals = rows[:_TYPICAL], rows[:0], rows[:0]
    if shape := structure.shapes.get(category):
        border, typical = structure.border(category), shape.images[:_TYPICAL]
        # Even in a small category, the better half is never called borderline.
        first = min(_TYPICAL, (len(shape.images) + 1) // 2)
        places = first + np.argsort(border.margins[first:], kind="stable")[:_BORDERLINE]
        borderline, rivals = shape.images[places], border.rivals[places]
        typical = typical[~np.isin(typical, borderline)]
    return {
        "id": category,
        "name": assignments.name(category),
        "named": bool(assignments.labels[category]),
        "born": assignments.born[category],
        "junk": category in assignments.junk,
        "kept": category in assignments.kept,
        "sizes": np.bincount(sessions[rows], minlength=len(assignments.sizes)).tolist(),
        "unsure": int(np.isin(assignments.status[rows], ("doubtful", "unfamiliar")).sum()),
        "typical": typical.tolist(),
        "borderline": borderline.tolist(),
        "rivals": rivals.tolist(),
        "nearest": [[other, round(gap, 3)] for other, gap in structure.neighbours.get(category, [])],
    }


def _question(review: ReviewSession, question: Candidate) -> Json:
    others = review.compared_with(question)
    return {
        "kind": question.kind,
        "category": question.category,
        "other": question.other,
        "size": len(question.images),
        "images": question.images[:_SHOWN_IN_A_QUESTION].tolist(),
        "others": None if others is None else others[:_SHOWN_IN_A_QUESTION].tolist(),
    }
