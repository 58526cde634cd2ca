"""Where the heavy arithmetic runs: in NumPy, or in torch on a device. The same code serves both."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# A NumPy array or a torch tensor, used only in ways that the two have in common.
Array = Any

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Arrays:
    device: str | None = None  # of torch; None for NumPy

    def put(self, array: np.ndarray) -> Array:
        if self.device is None:
            return array
        import torch

        return torch.tensor(np.ascontiguousarray(array), device=self.device)


HOST = Arrays()


def fetch(array: Array) -> np.ndarray:
    return np.asarray(array) if isinstance(array, np.ndarray | np.generic) else array.cpu().numpy()


def library(array: Array) -> Any:
    """The module whose functions take this array."""
    if isinstance(array, np.ndarray):
        return np
    import torch

    return torch


def slices(count: int, size: int = _ROWS_AT_ONCE) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def in_parts(function: Callable[[np.ndarray], Array], rows: np.ndarray) -> np.ndarray:
    """``function(rows)`` for one that treats each row alone, without temporaries of the size of all the rows."""
    first = fetch(function(rows[:_ROWS_AT_ONCE]))
    if len(rows) <= _ROWS_AT_ONCE:
        return first
    result = np.empty((len(rows), *first.shape[1:]), first.dtype)
    result[:_ROWS_AT_ONCE] = first
    for part in slices(len(rows))[1:]:
        result[part] = fetch(function(rows[part]))
    return result
