"""What every training loop here shares. Randomness comes from NumPy, so that it is the same on any device."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor

from fac.core.errors import FacError
from fac.methods.protocols import Context
from fac.methods.trainers.images import Images

# The share of a feature's columns that is zeroed to stand in for an augmented view.
_DROPOUT = 0.2


class Source:
    """Batches of a session's features: from the network if it is being tuned, and otherwise as cached."""

    def __init__(self, images: Images, context: Context) -> None:
        self._images, self._context = images, context
        self.random = context.random()
        self.parameters = list(images.network.parameters) if images.network else []
        self.before = self.tensor(images.views)  # as the network gave them until this session

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(
            array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=self._context.engine.device
        )

    def parameter(self, array: np.ndarray) -> Tensor:
        return self.tensor(array).requires_grad_()

    def normal(self, *shape: int) -> Tensor:
        return self.tensor(self.random.standard_normal(shape, np.float32))

    def batches(self, epochs: int, size: int) -> Iterator[tuple[float, np.ndarray]]:
        """The share of the training that is done, and the rows of each batch."""
        count = len(self._images.features)
        each = ceil(count / size)
        for epoch in range(epochs):
            for position, rows in enumerate(np.array_split(self.random.permutation(count), each)):
                yield (epoch + position / each) / epochs, rows

    def any_view(self) -> int:
        return int(self.random.integers(len(self.before)))

    def embed(self, view: int, rows: np.ndarray) -> Tensor:
        if (network := self._images.network) is None:
            return self.before[view, rows]
        assert self._images.numbers is not None
        return network.embed(view, self._images.numbers[rows])

    def plain(self) -> Tensor:
        """Every image's features as they are now."""
        if (network := self._images.network) is None:
            return self.before[0]
        assert self._images.numbers is not None
        return self.tensor(network.features(0, self._images.numbers))

    def other_view(self, view: int, rows: np.ndarray, features: Tensor) -> Tensor:
        """The rows, whose ``features`` in one view are given, in another."""
        if len(self.before) > 1:
            return self.embed((view + int(self.random.integers(1, len(self.before)))) % len(self.before), rows)
        self._context.note(
            "there are no augmented views, so dropout stood in for them; fac extract --views 2 caches some"
        )
        return features * self.tensor(self.random.random(features.shape, np.float32) >= _DROPOUT)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor, rate: float = 1) -> None:
    """One step, at ``rate`` times each group's first learning rate."""
    for group in optimizer.param_groups:
        group["lr"] = rate * group.setdefault("initial_lr", group["lr"])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def cosine_decay(done: float) -> float:
    return (1 + np.cos(np.pi * done)) / 2


def finite(tensors: Sequence[Tensor], role: str) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise FacError(f"training diverged; lower {role}.learning_rate")


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
