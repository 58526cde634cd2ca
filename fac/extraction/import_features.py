"""`fac.import_features`: features made elsewhere join a session."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fac.core.arrays import check_width
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.text import counted
from fac.core.types import Item, SessionKey, StrPath, checked_session
from fac.extraction.input_warnings import session_warnings
from fac.extraction.repeats import take_new_images
from fac.extraction.session_changes import ImportResult, check_classes, leave_gap, merge_items, rewrite_session
from fac.sources.feature_files import FeatureRows, describe_source, read_features
from fac.sources.feature_split import read_split
from fac.sources.listing import ClassRole, apply_role
from fac.sources.readers import TABLE_SUFFIXES
from fac.store.root import DEFAULT_STORE, Store
from fac.store.spaces import Origin, Space


def import_features(
    file: StrPath | ArrayLike | Mapping[str, ArrayLike],
    session: SessionKey | None = None,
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

    Without a ``session``, ``file`` is the ``split.csv`` that `init` wrote for a file of features, and fills them all.
    """
    feature_store = Store(store)
    target = feature_store.space_in_use(space)
    if session is not None:
        key = checked_session(session)
        return import_rows(file, key, feature_store, target, labels, classes=classes, replace=replace)
    if not isinstance(file, str | PathLike) or Path(file).suffix.lower() not in TABLE_SUFFIXES:
        raise FacError(
            f"no session is given for {describe_source(file)}; pass --session N (0 for the labelled one) or --test, "
            "or have it cut into sessions by fac init"
        )
    if labels is not None or classes != "label":
        raise FacError(f"{file} gives each row its class; leave out --labels, --truth and --unlabelled")
    return _import_split(Path(file), feature_store, target, replace=replace)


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
    """Import into one session. When ``adding`` a batch, a file that mostly copies earlier rows adds only its others."""
    name = describe_source(file)
    items, matrices = read_features(file, labels, key)
    items = apply_role(items, key, classes)
    with feature_store.writing_once_there() as begin_writing:
        origin = _check_origin(target, matrices[0], name)
        before = target.session(key).items()
        tables = {key: before}
        for other in [] if replace else target.sessions():
            if adding or items[0].source in (feature_store.index.summary(other).inputs or ()):
                tables[other.key] = other.items()
        fresh, annotated, notes = take_new_images(items, key, tables, name, annotates=not replace, drops_copies=adding)
        for number, rows in annotated.items():
            _check_session(number, rows, name)
        if not fresh:
            leave_gap(target, key)
            return _write_sessions(target, origin, {}, annotated, notes)
        after = merge_items([] if replace else before, fresh)
        _check_session(key, after, name)
        if not replace and (lost := {item.hash for item in before} - {item.hash for item in after}):
            notes.append(
                f"{name} had other features under these ids before, and {counted(len(lost), 'row')} gave way to the "
                "new ones; to keep both, give each batch its own file name or ids"
            )
        begin_writing()
        return _write_sessions(target, origin, {key: FeatureRows(items, matrices)}, {key: after} | annotated, notes)


def _import_split(split: Path, store: Store, space: Space, *, replace: bool) -> ImportResult:
    """The space comes to hold the split and nothing else, so rows of other files are dropped only with ``replace``."""
    sessions = read_split(split)
    tables = {key: merge_items([], rows.items) for key, rows in sessions.items()}
    for key, items in tables.items():
        _check_session(key, items, str(split))
    with store.writing_once_there() as begin_writing:
        origin = _check_origin(space, sessions[0].matrices[0], tables[0][0].source)
        listed_sources = {item.source for items in tables.values() for item in items}
        unlisted = {item.source for item in space.items()} - listed_sources
        if unlisted and not replace:
            raise FacError(
                f"the space {space.name!r} has rows of {min(unlisted)}, which {split} does not list; "
                "pass --replace to drop them, or import into another --space"
            )
        tables |= {session.key: [] for session in space.sessions() if session.key not in tables}
        begin_writing()
        return _write_sessions(space, origin, sessions, tables, [])


def _check_session(key: SessionKey, items: Sequence[Item], name: str) -> None:
    check_images(key, len(items))
    check_classes(key, {item.label for item in items}, name)


def _check_origin(space: Space, features: np.ndarray, name: str) -> Origin:
    """Return the origin of the space's features, having refused ones that cannot be compared with them."""
    origin = space.origin() if space.exists else Origin(features.shape[1], None)
    if origin.recipe:
        raise FacError(f"the space {space.name!r} holds {origin.recipe}; import into another --space")
    check_width(features, origin.width, name, "use the same backbone, or import into another --space")
    return origin


def _write_sessions(
    space: Space,
    origin: Origin,
    features: Mapping[SessionKey, FeatureRows],
    tables: Mapping[SessionKey, list[Item]],
    notes: list[str],
) -> ImportResult:
    """Write the features that the space lacks, and then the sessions' new tables."""
    space.write_origin(origin)
    for key, (items, matrices) in features.items():
        for view, matrix in enumerate(matrices):
            shards = space.view(view) if view else space.session(key).shards
            rows = {item.hash: row for row, item in enumerate(items) if item.hash not in shards}
            if rows:  # where all are new, the matrix is not copied
                shards.add(list(rows), matrix if len(rows) == len(matrix) else matrix[list(rows.values())])
    changes = [rewrite_session(space, key, items) for key, items in tables.items()]
    written = [change.session for change in changes if change.images]
    return ImportResult(space.name, str(origin), changes, notes + session_warnings(space, written))
