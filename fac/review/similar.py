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
from fac.core.types import Item, SessionKey, Skipped, StrPath, session_title
from fac.exchange.destinations import check_folder, check_output, list_inputs
from fac.exchange.folders import write_folders
from fac.exchange.privacy.gate import Gate
from fac.exchange.table import Result
from fac.exchange.table_files import write_table
from fac.extraction.unstored_photos import BackboneSpec, UnstoredPhotos
from fac.runs.concluded.assignments import Assignments
from fac.runs.finished_run import FinishedRun
from fac.sources.listing import list_all_photos
from fac.store.removal import is_under, spellings_of
from fac.store.root import DEFAULT_STORE, Store
from fac.store.spaces import Space

Stored = tuple[SessionKey, Item]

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
    check_folder(folders, list_inputs(root, searched))

    stored, unstored = _find_examples(searched, given, session)
    features = [searched.features([item for _, item in stored])] if stored else []
    if unstored:
        owner, recipe = f"the space {searched.name!r}", searched.origin().recipe
        backbone = BackboneSpec(owner, recipe, searched.adapter(), searched.backgrounds, {}, weights, device, precision)
        photos = UnstoredPhotos(backbone, searched.sessions(), progress)
        features += [rows for _, rows in photos.features(unstored)]
        _check_all_read(photos.skipped)

    matches = _cosines_to_others(searched, stored, unstored, l2_normalise(np.concatenate(features)))
    best = heapq.nlargest(top, matches, key=lambda match: match[0])
    assignments = finished.history().assignments if finished else None
    found = [_lookalike(cosine, key, item, assignments) for cosine, key, item in best]
    if folders is not None and found:
        pairs = zip(best, found, strict=True)
        results = [Result(item, each.name or _UNSORTED, each.category or 0) for (_, _, item), each in pairs]
        write_folders(Path(folders), results, Gate(), copy=False, progress=progress)
    if out is not None:
        # The session is text, as it may be the test set.
        cells = [(each.similarity, str(each.session), each.id, each.category, each.name, each.path) for each in found]
        write_table(Path(out), _COLUMNS, cells)
    return found


def _find_examples(
    space: Space, given: Sequence[StrPath], session: SessionKey | None
) -> tuple[list[Stored], list[Item]]:
    """Return the examples that the store has, and those that must be embedded.

    A path means all that the store has from there, such as each box of a frame, even if the file has gone.
    """
    listed = [(table.key, item) for table in space.sessions() for item in table.items()]
    in_session = [(key, item) for key, item in listed if session in (None, key)]
    stored: list[Stored] = []
    unstored: list[Item] = []
    for example in given:
        path = Path(example)
        with_id = [(key, item) for key, item in in_session if item.id == str(example)]
        if with_id and (session is not None or not path.is_file()):
            if len(with_id) > 1:
                places = " and ".join(session_title(key) for key, _ in with_id[:2])
                raise FacError(f"{places} each have {str(example)!r}; pass --session N")
            stored += with_id
            continue
        spellings = spellings_of(path)
        there = [(key, item) for key, item in listed if is_under(item.path, spellings)]
        if str(example) and path.exists():
            there = [(key, item) for key, item in there if is_unchanged(item) or not Path(item.path).exists()]
            known = {item.path for _, item in there}
            photos, skipped = list_all_photos(path)
            _check_all_read(skipped)
            unstored += [item for item in photos if not item.excluded_as and item.path not in known]
        elif not (str(example) and there):
            place = "the store" if session is None else session_title(session)
            raise FacError(f"{example} is neither a photo nor the id of an image in {place}; check the path")
        stored += there
    return stored, unstored


def _cosines_to_others(
    space: Space, stored: list[Stored], unstored: list[Item], features: np.ndarray
) -> Iterator[tuple[float, SessionKey, Item]]:
    """Yield, for every image but the examples, its greatest cosine to their ``features``, which have length 1."""
    ids = {(key, item.id) for key, item in stored}
    places = {item.place for item in unstored}  # of a photo that has been edited since it was added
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


def _check_all_read(skipped: Sequence[Skipped]) -> None:
    if skipped:
        raise FacError(f"the example {skipped[0].path} cannot be read ({skipped[0].reason}); leave it out")
