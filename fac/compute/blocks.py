"""Working through many rows a block at a time, which bounds the size of temporary arrays."""

from collections.abc import Callable
from math import ceil

import numpy as np

from fac.compute.arrays import Array, to_numpy
from fac.compute.threads import parallel_map

_BLOCK_ROWS = 4096  # 12 MB at 768 columns
_SMALLEST_HALF = 512  # rows; less work does not repay handing it to a thread


def blocks(count: int, size: int = _BLOCK_ROWS) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def parallel_blocks(count: int, most: int = _BLOCK_ROWS) -> list[slice]:
    """For `parallel_map`: one block of a few rows, and otherwise an even number of blocks of at ``most`` rows."""
    pairs = max(ceil(count / most / 2), 1)
    return blocks(max(count, 1), max(ceil(count / pairs / 2), min(_SMALLEST_HALF, most)))


def map_rows(function: Callable[[np.ndarray], Array], rows: np.ndarray) -> np.ndarray:
    """``function(rows)``, for a function that treats each row alone."""
    parts = parallel_blocks(len(rows))
    if len(parts) < 2:
        return to_numpy(function(rows))
    first = to_numpy(function(rows[:1]))
    result = np.empty((len(rows), *first.shape[1:]), first.dtype)

    def fill(block: slice) -> None:
        result[block] = to_numpy(function(rows[block]))

    parallel_map(fill, parts)
    return result


def map_blocks(function: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
    """``function(slice(count))``, for one that treats each row alone, and would make large temporary arrays."""
    return np.concatenate(parallel_map(function, parallel_blocks(count)))


def masked(rows: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """``rows[mask]``, without a copy where that is all of them."""
    return rows if mask.all() else rows[mask]
