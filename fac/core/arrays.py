"""Checks on the arrays that users hand in, from a file or from Python."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fac.core.errors import FacError
from fac.core.limits import MOST_COLUMNS
from fac.core.text import MISSING, counted
from fac.core.times import NoTime, read_time

MOST_VIEWS = 32  # augmented ones, of an image; a round number


def as_features(values: ArrayLike, origin: str) -> np.ndarray:
    """Convert to a C-ordered float32 matrix, and refuse rows that are not finite or are all zeros."""
    if hasattr(values, "shape"):  # before a lazy or sparse array is loaded
        check_feature_shape(tuple(values.shape), origin)
    array = _as_numbers(values, origin)
    check_feature_shape(array.shape, origin)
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
    """Convert an (n, v, d) array to one matrix like ``features`` for each augmented view."""
    array = _as_numbers(values, origin)
    check_view_shape(array.shape, features.shape, origin)
    return [as_features(array[:, view], f"view {view} of {origin}") for view in range(array.shape[1])]


def check_feature_shape(shape: tuple[int, ...], origin: str) -> None:
    if len(shape) != 2 or not shape[0] or shape[1] < 2:
        raise FacError(f"{origin} has features of shape {shape}; give one row an image, and 2 columns or more")
    if shape[1] > MOST_COLUMNS:
        raise FacError(f"{origin} has {shape[1]:,} feature columns, and the limit is {MOST_COLUMNS:,}; reduce them")


def check_view_shape(shape: tuple[int, ...], of_features: tuple[int, ...], origin: str) -> None:
    if len(shape) != 3 or shape[::2] != of_features or shape[1] > MOST_VIEWS:
        rows, width = of_features
        raise FacError(f"{origin} has views of shape {shape}; give ({rows}, up to {MOST_VIEWS}, {width})")


def check_width(features: np.ndarray, width: int, origin: str, fix: str) -> None:
    if features.shape[1] != width:
        raise FacError(f"{origin} has {features.shape[1]} feature columns, but the earlier ones have {width}; {fix}")


def as_texts(values: ArrayLike, rows: int, what: str) -> list[str]:
    """Convert to one string a row. A missing value becomes empty, and whole numbers lose their ``.0``."""
    return [_as_text(value, what) for value in as_column(values, rows, what)]


def as_classes(values: ArrayLike, rows: int, what: str) -> list[str]:
    """Convert as `as_texts` does, except that the number -1 means "no class", as it does in scikit-learn."""
    column = as_column(values, rows, what)
    return ["" if isinstance(value, Real) and value == -1 else _as_text(value, what) for value in column]


def as_dates(values: ArrayLike, rows: int, what: str) -> list[str]:
    """Convert to one time a row in ISO 8601, or an empty string. A date alone stands for its midnight."""
    if getattr(getattr(values, "dtype", None), "kind", "") == "M" and not hasattr(getattr(values, "dtype", None), "tz"):
        values = np.asarray(values, "M8[s]")  # finer units would be listed as numbers
    dates = []
    for text in as_texts(values, rows, what):
        try:
            dates.append(read_time(text).isoformat() if text and text not in MISSING else "")
        except NoTime as cause:
            raise FacError(
                f"{what} has {text!r}, which is no time, since it {cause}; write it as in 2024-05-31 18:30"
            ) from None
    return dates


def _as_numbers(values: Any, origin: str) -> np.ndarray:
    """Convert from NumPy, pandas, PyTorch, SciPy or anything that NumPy takes. A missing value becomes NaN."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values  # NumPy has no bfloat16
    elif hasattr(values, "toarray"):
        values = values.toarray()
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise FacError(f"{origin} has rows of unequal length; give every row the same columns") from error
    if array.dtype == object and all(isinstance(value, Real) or _is_missing(value) for value in array.flat):
        array = np.array([np.nan if _is_missing(value) else value for value in array.flat], float).reshape(array.shape)
    if array.dtype.kind not in "fiub":
        raise FacError(f"{origin} holds {array.dtype} values as features; they must be real numbers")
    return np.where(values.mask, np.nan, array) if np.ma.is_masked(values) else array


def as_column(values: Any, rows: int, what: str) -> np.ndarray:
    """Convert to (rows,) Python objects. A table or matrix of one column will do."""
    # These keep masked values apart, and take a tensor off its device.
    is_listed = isinstance(values, np.ma.MaskedArray) or hasattr(values, "detach")
    array = np.asarray(values.tolist() if is_listed else values, dtype=object)
    if array.shape not in ((rows,), (rows, 1)):
        raise FacError(f"{what} has shape {array.shape} for {counted(rows, 'row')} of features; give one value a row")
    return array.reshape(rows)


def _as_text(value: Any, what: str) -> str:
    if getattr(value, "ndim", None) == 0 and not isinstance(value, np.generic) and value is not np.ma.masked:
        value = value.item()  # as in a list of tensors
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    if _is_missing(value):
        return ""
    text = str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)
    if "\0" in text:
        raise FacError(f"{what} holds a NUL character; remove it")
    return text


def _is_missing(value: object) -> bool:
    """Whether it is None, or does not equal itself. NaN and NaT answer False, and pandas' NA answers NA."""
    is_itself = value == value
    if isinstance(is_itself, bool | np.bool_):
        return value is None or not is_itself
    return is_itself is value
