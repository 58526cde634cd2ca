"""Where the heavy arithmetic runs: in NumPy, or in torch on a device. The same code serves both."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fac.compute.threads import side_by_side

# A NumPy array or a torch tensor, used only in ways that the two have in common.
Array = Any

_ROWS_AT_ONCE, _FEWEST_HALVED = 4096, 512


@dataclass(frozen=True)
class Backend:
    device: str | None = None  # of torch; None for NumPy

    def put(self, array: np.ndarray) -> Array:
        if self.device is None:
            return array
        import torch

        return torch.tensor(np.ascontiguousarray(array), device=self.device)


HOST = Backend()


def to_numpy(array: Array) -> np.ndarray:
    return np.asarray(array) if isinstance(array, np.ndarray | np.generic) else array.cpu().numpy()


def namespace(array: Array) -> Any:
    """The module whose functions take this array."""
    if isinstance(array, np.ndarray):
        return np
    import torch

    return torch


def slices(count: int, size: int = _ROWS_AT_ONCE) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def halves(count: int) -> list[slice]:
    """For `side_by_side`. Few rows stay whole, and many are cut further."""
    return slices(max(count, 1), min(_ROWS_AT_ONCE, max(-(-count // 2), _FEWEST_HALVED)))


def in_parts(function: Callable[[np.ndarray], Array], rows: np.ndarray) -> np.ndarray:
    """``function(rows)`` for one that treats each row alone, without temporaries of the size of all the rows."""
    parts = halves(len(rows))
    if len(parts) < 2:
        return to_numpy(function(rows))
    first = to_numpy(function(rows[:1]))
    result = np.empty((len(rows), *first.shape[1:]), first.dtype)
    side_by_side(lambda part: result.__setitem__(part, to_numpy(function(rows[part]))), parts)
    return result
