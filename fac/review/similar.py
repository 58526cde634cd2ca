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
    home = Store(store)
    finished = FinishedRun(store, run) if run or home.current_run else None
    features = home.existing_space(space or (finished.space.name if finished else None))
    if session is None and (path := Path(image)).is_file():
        own = Item(path.name, str(path.parent.resolve() / path.name))
        backbone = BackboneSpec(
            f"the space {features.name!r}", features.origin().recipe, features.adapter(), {}, weights, device, precision
        )
        ((_, (wanted,)),) = UnstoredPhotos(backbone, features.sessions(), silent).features([own])
    else:
        session, own = _by_id(features, session, str(image))
        wanted = features.features([own])[0]

    def others() -> Iterator[tuple[float, SessionKey, Item]]:
        for table in features.sessions():
            items = table.items()
            for cosine, item in zip(
                (l2_normalise(table.features(items)) @ l2_normalise(wanted)).tolist(), items, strict=True
            ):
                is_own = item.place == own.place if session is None else (table.key, item.id) == (session, own.id)
                if not is_own:
                    yield min(cosine, 1), table.key, item

    history = finished.history() if finished else None
    found = []
    for cosine, key, item in heapq.nlargest(top, others(), key=lambda match: match[0]):
        category = name = None
        if history and len(rows := history.assignments.rows_of([item.hash])):
            category = int(history.assignments.categories[rows[np.argmax(history.assignments.sessions[rows] == key)]])
            name = history.assignments.name(category)
        found.append(Lookalike(cosine, key, item.id, category, name, item.path))
    return found


def _by_id(space: Space, session: SessionKey | None, image: str) -> tuple[SessionKey, Item]:
    tables = [table for table in space.sessions() if session in (None, table.key)]
    found = [(table.key, item) for table in tables for item in table.items() if item.id == image]
    if not found:
        place = "the store" if session is None else session_title(session)
        raise FacError(f"{image} is neither a photo nor the id of an image in {place}; check the path")
    if found[1:]:
        raise FacError(
            f"{' and '.join(session_title(key) for key, _ in found[:2])} each have {image!r}; pass --session N"
        )
    return found[0]
