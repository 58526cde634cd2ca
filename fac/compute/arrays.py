"""Heavy arithmetic is written once, against the array API, and runs in NumPy or in torch on a device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_torch_array, to_device

# A NumPy array or a torch tensor.
Array = Any


@dataclass(frozen=True)
class Backend:
    device: str | None = None  # a torch device, or None for NumPy

    def put(self, array: np.ndarray) -> Array:
        """Copy a NumPy array to the device. The NumPy backend returns the array itself."""
        if self.device is None:
            return array
        import torch

        return torch.tensor(np.ascontiguousarray(array), device=self.device)


NUMPY = Backend()


def to_numpy(array: Array) -> np.ndarray:
    return np.asarray(to_device(array, "cpu"))


def namespace(array: Array) -> Any:
    """Return the array API's functions for an array. NumPy has them itself, and its wrapper is slow to import."""
    return array_namespace(array, use_compat=is_torch_array(array))
