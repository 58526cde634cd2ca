"""What the page needs at once, and again after each decision. An image is its row in the assignments."""

import base64
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from fac.core.text import counted, session_notes
from fac.core.types import Item, is_empty_name
from fac.pages.summary import summarise
from fac.pages.thumbnails import has_close_up
from fac.review.category_actions import find_namesakes
from fac.review.session import ReviewSession
from fac.runs.suggestions import rank_names
from fac.store.reviews import find_undone

Json = dict[str, Any]

_TYPICAL = 6  # images of each category
_PARTS_OF_A_HOME = 3  # as in /home/NAME, where the name is private


def overview(review: ReviewSession) -> Json:
    assignments, history = review.assignments, review.history
    assigned = assignments.select()
    statuses, status = _factorise(assigned.status)
    embeddings = review.run.store.names.embeddings()
    return {
        **summarise(review),
        "version": review.version,
        "rows": history.steps[-1].key,  # the same for as long as a row means the same image
        "run": review.run.name,
        "made": f"{review.run.space.origin()}; method {history.steps[-1].method}",
        "hasPhotos": review.has_photos,
        "isSurvey": review.is_survey,
        "audits": len(review.run.store.draws.paths()),
        "sessions": assignments.sizes,
        "notes": _notes(review),
        "categories": _categories(review, assigned.status),
        "statuses": statuses,
        "assigned": {
            "categories": pack(assigned.categories, "<i4"),
            "status": pack(status, "u1"),
            "confidence": pack((100 * assigned.confidence).round(), "u1"),
        },
        "undone": list(find_undone(history.log.headings)),
        "suggestedBy": Path(embeddings.model).name if embeddings else "",
        "checklist": embeddings.names if embeddings else (),
    }


def images(review: ReviewSession) -> Json:
    """Return the facts about each image that no decision changes."""
    items = review.items
    return {
        "ids": [item.id for item in items],
        "groups": review.assignments.groups.tolist(),
        "hasCloseUp": pack(np.array([has_close_up(item) for item in items]), "u1"),
        "paths": {row: _path_in_source(item) for row, item in enumerate(items) if _is_under_another_name(item)},
    }


def details(item: Item) -> Json:
    """Return where and when it was taken, on the camera's clock."""
    time = item.time
    return {"site": item.site, "time": f"{time:%Y-%m-%d %H:%M:%S}" if time else ""}


def members(review: ReviewSession, categories: Iterable[int]) -> dict[int, Json]:
    """Return each one's rows by typicality and by doubt. Junk and rows without features come last."""
    structure, beliefs = review.structure(), review.beliefs()
    orders = {}
    for category in categories:
        rows = review.assignments.members(category)
        is_compared = category in structure.profiles
        likeness = structure.by_typicality(category) if is_compared else rows
        doubt = beliefs.by_doubt(category) if is_compared else rows
        orders[category] = {
            "likeness": np.r_[likeness, np.setdiff1d(rows, likeness)].tolist(),
            "doubt": np.r_[doubt, np.setdiff1d(rows, doubt)].tolist(),
        }
    return orders


def _is_under_another_name(item: Item) -> bool:
    return bool(item.path) and not item.path.replace("\\", "/").endswith(f"/{item.id.lstrip('/')}")


def _path_in_source(item: Item) -> str:
    """Return its path from the folder that was added, or that its table is in. A report must hold no more."""
    path, source = PurePath(item.path), PurePath(item.source)
    if path.is_relative_to(source) and path != source:
        return path.relative_to(source).as_posix()
    is_deep = len(source.parts) > _PARTS_OF_A_HOME
    return path.relative_to(source.parent).as_posix() if is_deep and path.is_relative_to(source.parent) else path.name


def pack(numbers: np.ndarray, dtype: str) -> str:
    """Encode them in base 64, as a list with an entry for every image is slow to write and read."""
    return base64.b64encode(numbers.astype(dtype).tobytes()).decode()


def _factorise(words: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Do as `np.unique` with its inverse, but without sorting, since there are so few distinct ones."""
    distinct: list[str] = []
    numbers = np.full(len(words), -1)
    while len(left := np.flatnonzero(numbers < 0)):
        numbers[words == words[left[0]]] = len(distinct)
        distinct.append(str(words[left[0]]))
    return distinct, numbers


def _notes(review: ReviewSession) -> list[str]:
    notes = review.run.caveats() + review.history.notes() + session_notes(review.history.session_notes)
    if gone := int((~review.structure().has_features).sum()):
        images = counted(gone, "image")
        notes.append(f"the features of {images} have been deleted, so those are counted but not compared")
    return notes


def _categories(review: ReviewSession, status: np.ndarray) -> list[Json]:
    assignments, structure = review.assignments, review.structure()
    suggested = {each.category: each for each in rank_names(review.run.store, assignments)}
    namesakes = find_namesakes(assignments, list(suggested.values()))
    sessions = len(assignments.sizes)
    cells = assignments.categories * sessions + assignments.sessions
    counts = np.bincount(cells, minlength=assignments.issued * sessions)
    sizes = counts.reshape(-1, sessions).tolist()  # by id and session
    doubtful, unfamiliar = (
        np.bincount(assignments.categories[status == word], minlength=assignments.issued).tolist()
        for word in ("doubtful", "unfamiliar")
    )
    described = []
    for category, name in assignments.names.items():
        suggestion = suggested.get(category)
        is_empty = is_empty_name(name)
        described.append(
            {
                "id": category,
                "name": name,
                "named": bool(assignments.labels[category]),
                "empty": is_empty,
                "leastSure": review.beliefs().by_doubt(category)[:1].tolist()
                if is_empty and category in structure.profiles
                else [],
                "born": assignments.first_sessions[category],
                "junk": category in assignments.junk,
                "kept": category in assignments.confirmed,
                "sizes": sizes[category],
                "doubtful": doubtful[category],
                "unfamiliar": unfamiliar[category],
                "typical": structure.display_order(category, assignments)[:_TYPICAL].tolist(),
                "nearest": [[other, round(gap, 3)] for other, gap in structure.neighbours.get(category, [])],
                "suggested": list(zip(suggestion.names, suggestion.scores, strict=True)) if suggestion else [],
                "fits": bool(suggestion and suggestion.fits),
                "namesake": namesakes.get(category),
            }
        )
    return described
