"""Features made elsewhere: ``.npy``, or ``.npz`` and HDF5 with the arrays named in `ARRAYS`; or those in memory."""

from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fac.core.arrays import as_classes, as_dates, as_features, as_texts, as_views, check_feature_shape, check_view_shape
from fac.core.digests import array_digest
from fac.core.errors import FacError, check_known
from fac.core.limits import check_images
from fac.core.types import Item, SessionKey
from fac.sources.array_files import OPENERS, open_arrays

FEATURE_SUFFIXES = tuple(OPENERS)
ARRAYS = ("features", "ids", "labels", "truth", "groups", "sites", "times", "views")
# In a file, these two may bear the name of a manifest's column.
_SINGULARS = {"site": "sites", "time": "times"}
# A data frame's columns may bear an array's name, or its singular.
_COLUMNS = {spelling: name for name in ARRAYS[1:-1] for spelling in (name, name.removesuffix("s"))}


class FeatureRows(NamedTuple):
    items: list[Item]  # one for each of n images
    matrices: list[np.ndarray]  # each (n, d): the features, and then those of any augmented views


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in FEATURE_SUFFIXES and not path.is_dir()


def describe_source(given: Any) -> str:
    """Return what messages call the features."""
    return str(given) if isinstance(given, str | PathLike) else "the array"


def read_features(given: Any, labels: Any = None, session: SessionKey | None = None) -> FeatureRows:
    """``given`` and ``labels`` are each a path, or what is in memory. By default a row's id is its number."""
    is_file, path = isinstance(given, str | PathLike), describe_source(given)
    arrays = _read_file(Path(given), session) if is_file else _read_memory(given)
    if labels is not None:
        arrays["labels"] = _read_labels(Path(labels)) if isinstance(labels, str | PathLike) else labels
    features = as_features(arrays["features"], path)
    rows = len(features)
    # An array is known by its content, so that a second one adds to a session as a second file does.
    source = str(Path(given).resolve()) if is_file else f"array {array_digest(features)[:16]}"
    ids = as_texts(arrays.get("ids", np.arange(rows)), rows, f"'ids' in {path}")
    for text, uses in Counter(ids).items():
        if uses > 1 or not text:
            raise FacError(f"{path} has the id {text!r} on {uses} of its rows; give each row an id of its own")
    label_texts, truths, groups, sites = (
        as_classes(arrays[name], rows, f"{name!r} for {path}") if name in arrays else [""] * rows
        for name in ("labels", "truth", "groups", "sites")
    )
    matrices = [features]
    if "views" in arrays:
        matrices += as_views(arrays["views"], features, path)
    times = as_dates(arrays["times"], rows, f"'times' for {path}") if "times" in arrays else [""] * rows
    columns = [
        {name: cell for name, cell in (("site", site), ("time", time)) if cell}
        for site, time in zip(sites, times, strict=True)
    ]
    items = [
        Item(text, "", source, label, truth, group, array_digest(*row), columns=cells)
        for text, label, truth, group, cells, *row in zip(
            ids, label_texts, truths, groups, columns, *matrices, strict=True
        )
    ]
    return FeatureRows(items, matrices)


def _read_labels(path: Path) -> np.ndarray:
    if path.suffix.lower() != ".npy":
        raise FacError(f"{path} is not an .npy file; save the labels with numpy.save")
    with open_arrays(path, ["features"]) as unread:
        return unread["features"].read()


def _read_file(path: Path, session: SessionKey | None) -> dict[str, np.ndarray]:
    """Every shape is checked before any array is loaded."""
    with open_arrays(path, (*ARRAYS, *_SINGULARS)) as found:
        shape, unread = found["features"].shape, {name: found[name] for name in ARRAYS if name in found}
        for singular, name in _SINGULARS.items():
            if singular in found and tuple(found[singular].shape) == shape[:1]:
                unread.setdefault(name, found[singular])
        check_feature_shape(shape, str(path))
        if session is not None:
            check_images(session, shape[0])
        for name, array in unread.items():
            if name == "views":
                check_view_shape(array.shape, shape, str(path))
            elif name != "features" and np.prod(array.shape) > shape[0]:
                raise FacError(
                    f"{name!r} in {path} has shape {array.shape} for {shape[0]:,} rows; give one value a row"
                )
        return {name: array.read() for name, array in unread.items()}


def _read_memory(values: Any) -> dict[str, Any]:
    if isinstance(values, Mapping):
        check_known("array", map(str, values), ARRAYS)
        if "features" not in values:
            raise FacError("the mapping needs an array named 'features'")
        return dict(values)
    return _read_data_frame(values) if hasattr(values, "columns") and hasattr(values, "iloc") else {"features": values}


def _read_data_frame(frame: Any) -> dict[str, Any]:
    """Every other column is a feature. An index that has a name, or is of text, holds the ids."""
    arrays, features = {}, []
    for position, column in enumerate(frame.columns):
        name = _COLUMNS.get(str(column).strip().lower())
        if name == "times" and frame.dtypes.iloc[position].kind in "fiub":  # a number is no date
            name = None
        if name in arrays:
            raise FacError(f"the data frame has two columns of {name}; drop one")
        if name:
            arrays[name] = frame.iloc[:, position]
        elif frame.dtypes.iloc[position].kind in "fiub":
            features.append(position)
        else:
            raise FacError(
                f"the column {column!r} is not numeric; drop it, or name it id, label, truth, group, site or time"
            )
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        arrays.setdefault("ids", frame.index)
    return arrays | {"features": frame.iloc[:, features]}
