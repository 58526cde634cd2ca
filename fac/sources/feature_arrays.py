"""Features that are in memory: an array or tensor, a data frame, or a mapping of named arrays."""

from collections.abc import Mapping
from typing import Any

from fac.core.errors import FacError, check_known

ARRAYS = ("features", "ids", "labels", "truth", "groups", "sites", "times", "views")
# In a file, these two may bear the name of a manifest's column.
SINGULARS = {"site": "sites", "time": "times"}
# A data frame's columns may bear an array's name, or its singular.
_COLUMNS = {spelling: name for name in ARRAYS[1:-1] for spelling in (name, name.removesuffix("s"))}


def named_arrays(values: Any) -> dict[str, Any]:
    if isinstance(values, Mapping):
        check_known("array", map(str, values), ARRAYS)
        if "features" not in values:
            raise FacError("the mapping needs an array named 'features'")
        return dict(values)
    return _from_frame(values) if hasattr(values, "columns") and hasattr(values, "iloc") else {"features": values}


def _from_frame(frame: Any) -> dict[str, Any]:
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
