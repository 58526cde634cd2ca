"""Checks on the arrays that users hand in, from a file or from Python."""

import numpy as np
from numpy.typing import ArrayLike

from fac.core.errors import FacError
from fac.core.limits import MOST_COLUMNS
from fac.core.text import counted

MOST_VIEWS = 32  # augmented ones, of an image; a round number


def as_features(values: ArrayLike, origin: str) -> np.ndarray:
    """A C-ordered float32 matrix whose every row has a direction."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise FacError(f"{origin} holds {array.dtype} values as features; they must be real numbers")
    if array.ndim != 2 or not len(array) or array.shape[1] < 2:
        raise FacError(f"{origin} has features of shape {array.shape}; give one row an image, and 2 columns or more")
    if array.shape[1] > MOST_COLUMNS:
        raise FacError(
            f"{origin} has {array.shape[1]:,} feature columns, and the limit is {MOST_COLUMNS:,}; reduce them"
        )
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(array, np.float32)
    for bad, fault in [(~np.isfinite(features).all(1), "NaN or infinity"), (~features.any(1), "only zeros")]:
        if bad.any():
            raise FacError(
                f"{origin} has {fault} in {counted(int(bad.sum()), 'row')}, first in row {bad.argmax()} "
                "(counting from 0); remove or recompute those rows"
            )
    return features


def as_views(values: ArrayLike, features: np.ndarray, origin: str) -> list[np.ndarray]:
    """From (n, v, d), one matrix like ``features`` for each augmented view."""
    array = np.asarray(values)
    if array.ndim != 3 or array.shape[::2] != features.shape or array.shape[1] > MOST_VIEWS:
        rows, width = features.shape
        raise FacError(f"{origin} has views of shape {array.shape}; give ({rows}, up to {MOST_VIEWS}, {width})")
    return [as_features(array[:, view], f"view {view} of {origin}") for view in range(array.shape[1])]


def check_width(features: np.ndarray, width: int, origin: str, fix: str) -> None:
    if features.shape[1] != width:
        raise FacError(f"{origin} has {features.shape[1]} feature columns, but the earlier ones have {width}; {fix}")


def as_texts(values: ArrayLike, rows: int, what: str) -> list[str]:
    """One string a row. None and NaN become empty, and whole numbers lose their ``.0``."""
    array = np.asarray(values, dtype=object)
    if array.shape != (rows,):
        raise FacError(f"{what} has shape {array.shape} for {counted(rows, 'row')} of features; give one value a row")
    texts = [_text(value) for value in array]
    if any("\0" in text for text in texts):
        raise FacError(f"{what} holds a NUL character; remove it")
    return texts


def as_classes(values: ArrayLike, rows: int, what: str) -> list[str]:
    """As `as_texts`, and the number -1 means "no class", as it does in scikit-learn."""
    array = np.asarray(values, dtype=object)
    return as_texts(np.where(array == -1, "", array), rows, what)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
