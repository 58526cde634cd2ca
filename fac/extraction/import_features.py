"""`fac.import_features`: features made elsewhere join a session."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fac.core.arrays import check_width
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.text import counted
from fac.core.types import Item, SessionKey, StrPath, checked_session
from fac.extraction.doubts import session_doubts
from fac.extraction.repeats import nothing_added, without_repeats
from fac.extraction.session_changes import ImportResult, check_classes, describe_change, merge_items
from fac.sources.feature_files import origin_of, read_features
from fac.sources.listing import ClassRole, with_role
from fac.store.root import DEFAULT_STORE, Store
from fac.store.shards import Shards
from fac.store.spaces import Origin, Space


def import_features(
    file: StrPath | ArrayLike | Mapping[str, ArrayLike],
    session: SessionKey,
    *,
    store: StrPath = DEFAULT_STORE,
    space: str | None = None,
    labels: StrPath | ArrayLike | None = None,
    classes: ClassRole = "label",
    replace: bool = False,
) -> ImportResult:
    """Add features made elsewhere to a session, or to ``"test"``.

    ``file`` is an ``.npy``, or an ``.npz`` or HDF5 file with ``features`` and perhaps ``ids``,
    ``labels``, ``truth``, ``groups``, ``sites``, ``times`` and ``views``. It may also be an array or tensor, a mapping
    of those arrays, or a pandas data frame, whose columns are the features but for ``id``, ``label``, ``truth``,
    ``group``, ``site`` and ``time``. ``labels``, an array or an ``.npy``, stands in for the one of that name.
    ``classes`` and ``replace`` mean what they do in `extract`.
    """
    feature_store = Store(store)
    target = feature_store.space_in_use(space)
    return import_rows(file, checked_session(session), feature_store, target, labels, classes=classes, replace=replace)


def import_rows(
    file: StrPath | ArrayLike | Mapping[str, ArrayLike],
    key: SessionKey,
    feature_store: Store,
    target: Space,
    labels: StrPath | ArrayLike | None = None,
    *,
    classes: ClassRole,
    replace: bool = False,
    adding: bool = False,
) -> ImportResult:
    """When ``adding`` the next batch, a file that mostly copies earlier rows adds only its others."""
    items, (features, *views) = read_features(file, labels, key)
    items = with_role(items, key, classes)
    with feature_store.writing_once_there() as begin_writing:
        origin = target.origin() if target.exists else Origin(features.shape[1], None)
        if origin.recipe:
            raise FacError(f"the space {target.name!r} holds {origin.recipe}; import into another --space")
        check_width(features, origin.width, origin_of(file), "use the same backbone, or import into another --space")
        table = target.session(key)
        before = table.items()
        tables = {} if replace else _tables_to_compare(feature_store, target, items[0].source, adding=adding)
        fresh, notes = without_repeats(items, key, tables | {key: before}, origin_of(file), copies=adding)
        if not fresh:
            return nothing_added(target, key, notes)
        after = merge_items([] if replace else before, fresh)
        check_images(key, len(after))
        check_classes(key, {item.label for item in after}, origin_of(file))

        begin_writing()
        target.describe(origin)
        _add_new_rows(table.shards, items, features)
        for view, rows in enumerate(views, 1):
            _add_new_rows(target.view(view), items, rows)
        table.write(after, [])
        notes += session_doubts(target, [key]) + ([] if replace else _overwritten_notes(before, after, origin_of(file)))
    return ImportResult(target.name, str(origin), [describe_change(key, before, after, [])], notes)


def _tables_to_compare(store: Store, space: Space, source: str, *, adding: bool) -> dict[SessionKey, list[Item]]:
    sessions = (each for each in space.sessions() if adding or source in (store.index.summary(each).inputs or ()))
    return {session.key: session.items() for session in sessions}


def _overwritten_notes(before: Sequence[Item], after: Sequence[Item], file: str) -> list[str]:
    """On rows that have given way to others, as when the next batch is saved under the last one's name."""
    lost = {item.hash for item in before} - {item.hash for item in after}
    if not lost:
        return []
    return [
        f"{file} had other features under these ids before, and {counted(len(lost), 'row')} gave way to the new ones; "
        "to keep both, give each batch its own file name or ids"
    ]


def _add_new_rows(shards: Shards, items: Sequence[Item], rows: np.ndarray) -> None:
    new_rows = {item.hash: row for row, item in enumerate(items) if item.hash not in shards}
    if len(new_rows) == len(rows):  # without copying the matrix
        shards.add(list(new_rows), rows)
    elif new_rows:
        shards.add(list(new_rows), rows[list(new_rows.values())])
