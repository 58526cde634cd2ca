"""Searching a store for the images that look most like one."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.core.progress import silent
from fac.core.types import Item, SessionKey, StrPath, session_title
from fac.extraction.unstored_photos import BackboneSpec, UnstoredPhotos
from fac.runs.finished_run import FinishedRun
from fac.store.root import DEFAULT_STORE, Store
from fac.store.spaces import Space


@dataclass(frozen=True)
class Lookalike:
    similarity: float  # the cosine of the features
    session: SessionKey
    id: str
    category: int | None  # None where the run has not sorted the image
    name: str | None
    path: str


def similar(
    image: StrPath,
    *,
    session: SessionKey | None = None,
    top: int = 10,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    space: str | None = None,
    weights: StrPath | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Lookalike]:
    """The ``top`` images of the store that are most like a photo, or like the image with that id.

    ``session`` says which image an id means. The image itself is left out, but not its copies.
    """
    if top < 1:
        raise FacError(f"top cannot be {top}; give 1 or more")
    root = Store(store)
    finished = FinishedRun(store, run) if run or root.current_run else None
    searched = root.existing_space(space or (finished.space.name if finished else None))
    if session is None and (path := Path(image)).is_file():
        query = Item(path.name, str(path.parent.resolve() / path.name))
        recipe = searched.origin().recipe
        backbone = BackboneSpec(
            f"the space {searched.name!r}",
            recipe,
            searched.adapter(),
            searched.backgrounds,
            {},
            weights,
            device,
            precision,
        )
        ((_, (query_row,)),) = UnstoredPhotos(backbone, searched.sessions(), silent).features([query])
    else:
        session, query = _by_id(searched, session, str(image))
        query_row = searched.features([query])[0]

    history = finished.history() if finished else None
    matches = _cosines_to_others(searched, query, session, query_row)
    found = []
    for cosine, key, item in heapq.nlargest(top, matches, key=lambda match: match[0]):
        category = name = None
        if history and len(copies := history.assignments.rows_of([item.hash])):
            assignments = history.assignments
            row = copies[np.argmax(assignments.sessions[copies] == key)]  # that session's copy, or else the first
            category = int(assignments.categories[row])
            name = assignments.name(category)
        found.append(Lookalike(cosine, key, item.id, category, name, item.path))
    return found


def _cosines_to_others(
    space: Space, query: Item, session: SessionKey | None, query_row: np.ndarray
) -> Iterator[tuple[float, SessionKey, Item]]:
    """For every image but the query, which is known by its id in ``session``, or without one by its file."""
    for table in space.sessions():
        if not (items := table.items()):
            continue
        cosines = l2_normalise(table.features(items)) @ l2_normalise(query_row)
        for cosine, item in zip(cosines.tolist(), items, strict=True):
            is_query = item.place == query.place if session is None else (table.key, item.id) == (session, query.id)
            if not is_query:
                yield min(cosine, 1), table.key, item


def _by_id(space: Space, session: SessionKey | None, image: str) -> tuple[SessionKey, Item]:
    tables = [table for table in space.sessions() if session in (None, table.key)]
    found = [(table.key, item) for table in tables for item in table.items() if item.id == image]
    if not found:
        place = "the store" if session is None else session_title(session)
        raise FacError(f"{image} is neither a photo nor the id of an image in {place}; check the path")
    if len(found) > 1:
        places = " and ".join(session_title(key) for key, _ in found[:2])
        raise FacError(f"{places} each have {image!r}; pass --session N")
    return found[0]
