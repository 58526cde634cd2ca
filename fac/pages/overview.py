"""What the page needs at once, and again after each decision. An image is its row in the assignments."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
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

# These bound what the page is sent.
_TYPICAL = 6  # images of each category
_BORDERLINE = 4
_SHOWN_IN_A_QUESTION = 7  # images on each side
_QUESTIONS_OF_A_KIND = 40
_NEWEST_LOGGED = 500


def overview(review: ReviewSession) -> Json:
    assignments, history = review.assignments, review.history
    queue = review.questions()
    structure = review.structure()
    members = rows_by_group(assignments.categories)
    sessions = assignments.sessions
    categories = [
        _category(assignments, structure, category, members.get(category, np.zeros(0, int)), sessions)
        for category in assignments.labels
    ]
    questions = [_question(review, candidate) for candidate in _best_of_each_kind(queue)]
    shown = []
    for category in categories:
        shown += category["typical"] + category["borderline"]
    for question in questions:
        shown += question["images"] + (question["others"] or [])
    undoable = review.undoable()
    return {
        **asdict(summary(review)),
        "version": review.version,
        "rows": history.steps[-1].key,  # the same for as long as a row means the same image
        "run": review.run.name,
        "made": f"{review.run.space.origin()}; method {history.steps[-1].method}",
        "hasPhotos": any(item.path for item in review.items),
        "isSurvey": any(item.site or item.time for item in review.items),
        "sessions": assignments.sizes,
        "notes": _notes(review, structure),
        "categories": categories,
        "questions": questions,
        "asked": Counter(candidate.kind for candidate in queue),
        "log": [asdict(line) for line in logged(history)[-_NEWEST_LOGGED:]],
        "undoable": undoable and undoable.decisions[0].text,
        "images": records(review, shown),
    }


def records(review: ReviewSession, rows: Iterable[int]) -> dict[int, list[Any]]:
    """By row: id, session, category, status and confidence."""
    wanted = np.unique(np.fromiter(rows, int))
    assigned = review.assignments.select()
    details = zip(
        review.assignments.sessions[wanted].tolist(),
        assigned.categories[wanted].tolist(),
        assigned.status[wanted].tolist(),
        assigned.confidence[wanted].astype(float).round(2).tolist(),
        strict=True,
    )
    return {row: [review.items[row].id, *rest] for row, rest in zip(wanted.tolist(), details, strict=True)}


def ordered_members(assignments: Assignments, structure: Structure, category: int) -> list[int]:
    """From the most typical to the least; then the rest of their groups, junk, and those without features."""
    rows = assignments.members(category)
    if profile := structure.profiles.get(category):
        rows = np.r_[profile.images, np.setdiff1d(rows, profile.images)]
    return rows.tolist()


def _best_of_each_kind(queue: list[Candidate]) -> list[Candidate]:
    best: list[Candidate] = []
    for kind in KINDS:
        best += [candidate for candidate in queue if candidate.kind == kind][:_QUESTIONS_OF_A_KIND]
    return sorted(best, key=lambda candidate: -candidate.worth)


def _notes(review: ReviewSession, structure: Structure) -> list[str]:
    history = review.history
    notes = history.notes() + session_notes([review.run.store.results.notes(step) for step in history.steps])
    if gone := int((~structure.has_features).sum()):
        images = counted(gone, "image")
        notes.append(f"the features of {images} have been deleted, so those are counted but not compared")
    return notes


def _category(
    assignments: Assignments, structure: Structure, category: int, rows: np.ndarray, sessions: np.ndarray
) -> Json:
    if profile := structure.profiles.get(category):
        margins = structure.margins(category)
        # Even in a small category, the better half is never called borderline.
        first = min(_TYPICAL, (len(profile.images) + 1) // 2)
        narrowest = first + np.argsort(margins.values[first:], kind="stable")[:_BORDERLINE]
        borderline = profile.images[narrowest]
        rivals = margins.rivals[narrowest]
        typical = profile.images[:_TYPICAL]
        typical = typical[~np.isin(typical, borderline)]
    else:
        typical = rows[:_TYPICAL]
        borderline = rivals = np.zeros(0, int)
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
