"""Where the heavy arithmetic runs: in NumPy, or in torch on a device. It is written once, to the array API."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_torch_array, to_device

# A NumPy array or a torch tensor.
Array = Any


@dataclass(frozen=True)
class Backend:
    device: str | None = None  # of torch; None for NumPy

    def put(self, array: np.ndarray) -> Array:
        if self.device is None:
            return array
        import torch

        return torch.tensor(np.ascontiguousarray(array), device=self.device)


NUMPY = Backend()


def to_numpy(array: Array) -> np.ndarray:
    return np.asarray(to_device(array, "cpu"))


def namespace(array: Array) -> Any:
    """The array API's functions for this array. NumPy has them itself, and its wrapper is slow to import."""
    return array_namespace(array, use_compat=is_torch_array(array))
