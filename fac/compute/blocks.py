"""Processing many rows a block at a time, which bounds the size of temporary arrays."""

from collections.abc import Callable
from math import ceil

import numpy as np

from fac.compute.arrays import Array, to_numpy
from fac.compute.threads import parallel_map

_BLOCK_ROWS = 4096  # 12 MB at 768 columns
_MIN_PARALLEL_ROWS = 512  # a smaller block is not worth handing to a thread


def blocks(count: int, size: int = _BLOCK_ROWS) -> list[slice]:
    """Cut ``range(count)`` into slices of ``size``. The last may be shorter."""
    return [slice(start, start + size) for start in range(0, count, size)]


def parallel_blocks(count: int, max_size: int = _BLOCK_ROWS) -> list[slice]:
    """Cut ``range(count)`` for `parallel_map`: into one slice if it is short, and otherwise into an even number."""
    pairs = max(ceil(count / max_size / 2), 1)
    return blocks(max(count, 1), max(ceil(count / pairs / 2), min(_MIN_PARALLEL_ROWS, max_size)))


def map_rows(function: Callable[[np.ndarray], Array], rows: np.ndarray) -> np.ndarray:
    """Compute ``function(rows)`` in blocks. The function must treat each row independently."""
    parts = parallel_blocks(len(rows))
    if len(parts) < 2:
        return to_numpy(function(rows))
    first = to_numpy(function(rows[:1]))
    result = np.empty((len(rows), *first.shape[1:]), first.dtype)

    def fill(block: slice) -> None:
        result[block] = to_numpy(function(rows[block]))

    parallel_map(fill, parts)
    return result


def select_rows(rows: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return ``rows[mask]``, without a copy if the mask selects every row."""
    return rows if mask.all() else rows[mask]
