"""`fac.import_features`: features made elsewhere join a session."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fac.core.arrays import check_width
from fac.core.classes import check_first_labels
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey, StrPath, checked_session
from fac.extraction.input_warnings import session_warnings
from fac.extraction.repeats import take_new_images
from fac.extraction.session_changes import Draft, ImportResult, leave_gap, merge_items, write_drafts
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
    """Import into one session the rows that no other has. Only when ``adding`` a batch does an excerpt add nothing."""
    name = describe_source(file)
    items, matrices = read_features(file, labels, key)
    items = apply_role(items, key, classes)
    with feature_store.writing_once_there() as begin_writing:
        origin = _check_origin(target, matrices[0], name)
        own = Draft(target, key)
        if replace:
            own.clear()
        others = [] if replace or key == TEST else _find_holders(target, key, items, of_any_row=adding)
        intake = take_new_images(items, own, others, name, annotates=True)
        if not intake.items:
            _check_sessions(others, name)
            leave_gap(target, key)
            notes = [f"nothing was added, since {intake.repeats}", *intake.notes]
            return _write_sessions(target, origin, {}, [], others, notes)

        notes = [intake.repeats] * bool(intake.repeats) + intake.notes
        before, own.items = {item.hash for item in own.items}, merge_items(own.items, intake.items)
        if lost := before - {item.hash for item in own.items}:
            notes.append(
                f"{name} had other features under these ids before, and {counted(len(lost), 'row')} gave way to the "
                "new ones; to keep both, give each batch its own file name or ids"
            )
        _check_sessions([own, *others], name)
        begin_writing()
        return _write_sessions(target, origin, {key: FeatureRows(items, matrices)}, [own], others, notes)


def _find_holders(space: Space, key: SessionKey, items: Sequence[Item], *, of_any_row: bool) -> list[Draft]:
    """Find the other sessions that have rows of this file, or of an earlier file that it copies most of."""
    hashes, holders = {item.hash for item in items}, []
    for number in space.numbers():
        if number != key and space.session(number).shards.has_any(hashes):
            draft = Draft(space, number)
            sizes = Counter(row.source for row in draft.items)
            copied = Counter(row.source for row in draft.items if row.hash in hashes)
            if of_any_row or items[0].source in sizes or any(2 * copied[file] > sizes[file] for file in copied):
                holders.append(draft)
    return holders


def _import_split(split: Path, store: Store, space: Space, *, replace: bool) -> ImportResult:
    """The space comes to hold the split and nothing else, so rows of other files are dropped only with ``replace``."""
    sessions = read_split(split)
    with store.writing_once_there() as begin_writing:
        origin = _check_origin(space, sessions[0].matrices[0], sessions[0].items[0].source)
        keys = dict.fromkeys([*sessions, *(session.key for session in space.sessions())])
        drafts = [Draft(space, key) for key in keys]
        listed_sources = {item.source for rows in sessions.values() for item in rows.items}
        unlisted = {item.source for draft in drafts for item in draft.items} - listed_sources
        if unlisted and not replace:
            raise FacError(
                f"the space {space.name!r} has rows of {min(unlisted)}, which {split} does not list; "
                "pass --replace to drop them, or import into another --space"
            )
        for key, draft in zip(keys, drafts, strict=True):
            draft.clear()
            draft.items = merge_items([], sessions[key].items) if key in sessions else []
        _check_sessions(drafts, str(split))
        begin_writing()
        return _write_sessions(space, origin, sessions, drafts, [], [])


def _check_sessions(drafts: Sequence[Draft], name: str) -> None:
    for draft in drafts:
        check_images(draft.session.key, len(draft.items))
        if draft.session.key == 0:
            check_first_labels({item.label for item in draft.items}, name)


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
    filled: Sequence[Draft],
    others: Sequence[Draft],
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
    changes = [draft.write() for draft in filled] + write_drafts(others)
    written = [change.session for change in changes if change.images]
    return ImportResult(space.name, str(origin), changes, notes + session_warnings(space, written))
