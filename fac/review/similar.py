"""Searching a store for the images that look most like some photos."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from fac.compute.blocks import map_rows
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.core.fingerprints import is_unchanged
from fac.core.progress import Progress, silent
from fac.core.types import Item, SessionKey, StrPath
from fac.exchange.destinations import check_folder, check_output, inputs_of_space
from fac.exchange.folders import write_folders
from fac.exchange.privacy.gate import Gate
from fac.exchange.table import Row, Table
from fac.exchange.table_files import check_writable, write_table
from fac.extraction.unstored_photos import BackboneSpec, UnstoredPhotos
from fac.review.similar_examples import Examples, check_all_read, find_examples
from fac.runs.assignments import Assignments
from fac.runs.finished_run import FinishedRun
from fac.store.root import DEFAULT_STORE, Store
from fac.store.spaces import Space

_COLUMNS = ("similarity", "session", "id", "category", "name", "path")
_UNSORTED = "unsorted"  # the folder of the images that are in no category


@dataclass(frozen=True)
class Lookalike:
    similarity: float  # the cosine of the features, to the example that it is most like
    session: SessionKey
    id: str
    category: int | None  # None where the run has not sorted the image
    name: str | None
    path: str
    is_missing: bool = False  # whether its photo has moved or changed, and so is in none of the folders


def similar(
    image: StrPath | Sequence[StrPath],
    *,
    session: SessionKey | None = None,
    top: int = 10,
    out: StrPath | None = None,
    folders: StrPath | None = None,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    space: str | None = None,
    weights: StrPath | None = None,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress = silent,
) -> list[Lookalike]:
    """The ``top`` images of the store that are most like an example, or like any of several.

    An example is the path of a photo, a clip or a folder, in the store or not; or the id of an image in the store.
    ``session`` says which image an id means. The examples themselves are left out, but not their copies.

    ``out`` takes the list as a table, in the formats of `export`. ``folders`` gets a folder for each category,
    of links to the photos.
    """
    given = [image] if isinstance(image, str | PathLike) else list(image)
    if not given:
        raise FacError("there is no example to search by; give a photo, a folder or an id")
    if top < 1:
        raise FacError(f"top cannot be {top}; give 1 or more")
    root = Store(store)
    finished = FinishedRun(store, run) if run or root.current_run else None
    searched = root.existing_space(space or (finished.space.name if finished else None))
    check_output(out, store, [*given, weights])
    if out is not None:
        check_writable(Path(out))
    check_folder(folders, inputs_of_space(root, searched))

    examples = find_examples(searched, given, session)
    features = [searched.features([item for _, item in examples.stored])] if examples.stored else []
    if examples.unstored:
        owner, recipe = f"the space {searched.name!r}", searched.origin().recipe
        backbone = BackboneSpec(owner, recipe, searched.adapter(), searched.backgrounds, {}, weights, device, precision)
        photos = UnstoredPhotos(backbone, searched.sessions(), progress)
        features += [rows for _, rows in photos.features(examples.unstored)]
        check_all_read(photos.skipped)

    matches = _cosines_to_others(searched, examples, l2_normalise(np.concatenate(features)))
    best = heapq.nlargest(top, matches, key=lambda match: match[0])
    assignments = finished.history().assignments if finished else None
    found = [_lookalike(cosine, key, item, assignments) for cosine, key, item in best]
    if folders is not None and found:
        rows = [Row(each.id, each.category or 0, each.name or _UNSORTED, 1, "", each.path, {}) for each in found]
        items = [item for _, _, item in best]
        write_folders(Table("", rows, []), items, Path(folders), Gate(), copy=False, progress=progress)
    if out is not None:
        write_table(Path(out), _COLUMNS, [_cells(each) for each in found])
    return found


def _cosines_to_others(
    space: Space, examples: Examples, features: np.ndarray
) -> Iterator[tuple[float, SessionKey, Item]]:
    """For every image but the examples, its greatest cosine to their ``features``, which have length 1."""
    ids = {(key, item.id) for key, item in examples.stored}
    places = {item.place for item in examples.unstored}  # of a photo that has been edited since it was added
    for table in space.sessions():
        if not (items := table.items()):
            continue
        cosines = map_rows(lambda rows: (l2_normalise(rows) @ features.T).max(1), table.features(items))
        for cosine, item in zip(cosines.tolist(), items, strict=True):
            if (table.key, item.id) not in ids and item.place not in places:
                yield min(cosine, 1), table.key, item


def _lookalike(cosine: float, key: SessionKey, item: Item, assignments: Assignments | None) -> Lookalike:
    category = name = None
    if assignments and len(copies := assignments.rows_of([item.hash])):
        row = copies[np.argmax(assignments.sessions[copies] == key)]  # that session's copy, or else the first
        category = int(assignments.categories[row])
        name = assignments.name(category)
    return Lookalike(cosine, key, item.id, category, name, item.path, bool(item.path) and not is_unchanged(item))


def _cells(image: Lookalike) -> list[str | int | float | None]:
    """The session is text, as it may be the test set."""
    return [image.similarity, str(image.session), image.id, image.category, image.name, image.path]
