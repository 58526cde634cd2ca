from pathlib import Path

from fac.core.arrays import check_width
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.types import SessionKey, StrPath, checked_session
from fac.extraction.session_changes import ImportResult, check_classes, describe_change, merge_items
from fac.sources.feature_files import read_features
from fac.sources.listing import ClassRole, with_role
from fac.store.root import DEFAULT_STORE, Store
from fac.store.spaces import Origin


def import_features(
    file: StrPath,
    session: SessionKey,
    *,
    store: StrPath = DEFAULT_STORE,
    space: str | None = None,
    labels: StrPath | None = None,
    classes: ClassRole = "label",
    replace: bool = False,
) -> ImportResult:
    """Add features made elsewhere to a session, or to ``"test"``.

    ``file`` is an ``.npy``, or an ``.npz`` or HDF5 file with ``features`` and perhaps ``ids``,
    ``labels``, ``truth``, ``groups`` and ``views``. ``labels`` is an ``.npy`` that stands in for that array.
    ``classes`` and ``replace`` mean what they do in `extract`.
    """
    key, root = checked_session(session), Store(store)
    items, (features, *views) = read_features(Path(file), None if labels is None else Path(labels), key)
    items = with_role(items, key, classes)
    target = root.space(space)
    with root.writing_once_there() as begin_writing:
        origin = target.origin() if target.exists else Origin(features.shape[1], None)
        if origin.recipe:
            raise FacError(f"the space {target.name!r} holds {origin.recipe}; import into another --space")
        check_width(features, origin.width, str(file), "use the same backbone, or import into another --space")
        table = target.session(key)
        before = table.items()
        after = merge_items([] if replace else before, items)
        check_images(key, len(after))
        check_classes(key, {item.label for item in after}, str(file))

        begin_writing()
        target.describe(origin)
        for view, rows in enumerate([features, *views]):
            shards = target.view(view) if view else table.shards
            if fresh := {item.hash: row for row, item in enumerate(items) if item.hash not in shards}:
                shards.add(list(fresh), rows if len(fresh) == len(rows) else rows[list(fresh.values())])
        table.write(after, [])
    return ImportResult(target.name, str(origin), [describe_change(key, before, after, [])], [])
