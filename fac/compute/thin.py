"""Low-rank symmetric (d, d) matrices. With wide features and few rows, their cost follows the rows, not d² or d³."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fac.compute.arrays import Array, to_numpy

MOST_PLAIN_COLUMNS = 1024  # up to here, a plain matrix costs little
_NEGLIGIBLE = 1e-6  # of the largest eigenvalue: float32's rounding


@dataclass(frozen=True)
class ThinMatrix:
    """The matrix scale · I + axes · diag(values) · axesᵀ. It can replace an array in products and sums."""

    axes: np.ndarray  # (d, r) orthonormal
    values: np.ndarray  # (r,)
    scale: float = 0

    __array_ufunc__ = None  # so that NumPy leaves `array @ self` and `array + self` to this class

    def __len__(self) -> int:
        return len(self.axes)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        matrix = (self.axes * self.values) @ self.axes.T
        matrix.flat[:: len(self) + 1] += self.scale
        return matrix.astype(dtype or np.float32, copy=False)

    def __rmatmul__(self, rows: np.ndarray) -> np.ndarray:
        return self.scale * rows + (rows @ self.axes * self.values) @ self.axes.T

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        return (columns.T @ self).T

    def __add__(self, other: "Matrix") -> "Matrix":
        if not isinstance(other, ThinMatrix) or not _is_thin(len(self.values) + len(other.values), len(self)):
            return np.asarray(self) + np.asarray(other)
        return _diagonalise(np.c_[self.axes, other.axes], np.r_[self.values, other.values], self.scale + other.scale)

    __radd__ = __add__

    def __truediv__(self, number: float) -> Self:
        return type(self)(self.axes, self.values / np.float32(number), self.scale / number)

    def __sub__(self, other: "Matrix") -> "Matrix":
        return self + other / -1

    def __rsub__(self, other: np.ndarray) -> "Matrix":
        return self / -1 + other

    def diagonal(self) -> np.ndarray:
        return np.square(self.axes) @ self.values + self.scale

    def power(self, exponent: float, ridge: float = 0) -> Self:
        """Compute (self + ridge · I)^exponent. Eigenvalues that rounding has made negative are clipped."""
        scale = self.scale + ridge
        values = np.maximum(self.values + scale, _NEGLIGIBLE * scale) ** exponent - scale**exponent
        return type(self)(self.axes, values.astype(np.float32), scale**exponent)


Matrix = np.ndarray | ThinMatrix


def compute_scatter(rows: Array) -> Matrix:
    """Compute rowsᵀ rows for (n, d) rows on any backend. The result is in NumPy, and thin if the rows are few."""
    count, width = rows.shape
    if not _is_thin(count, width):
        return to_numpy(rows.T @ rows).astype(np.float32, copy=False)
    return _diagonalise(to_numpy(rows).T, np.ones(count), 0)


def _is_thin(rank: int, width: int) -> bool:
    return width > MOST_PLAIN_COLUMNS and 4 * rank <= width


def _diagonalise(columns: np.ndarray, weights: np.ndarray, scale: float) -> ThinMatrix:
    """Eigendecompose columns · diag(weights) · columnsᵀ. Unlike the columns, the eigenvectors reveal no single row."""
    span, within = np.linalg.qr(columns)
    values, rotation = np.linalg.eigh((within * weights) @ within.T)
    is_kept = np.abs(values) > _NEGLIGIBLE * np.abs(values).max(initial=0)
    return ThinMatrix((span @ rotation[:, is_kept]).astype(np.float32), values[is_kept].astype(np.float32), scale)
