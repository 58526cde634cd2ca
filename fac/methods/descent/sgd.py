"""What every training loop in torch shares. Randomness comes from NumPy, so that it is the same on any device."""

from collections.abc import Iterator, Sequence
from math import ceil, exp

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.core.errors import FacError
from fac.methods.inputs.images import Images
from fac.methods.protocols import Note
from fac.methods.seeds import Seed

MOMENTUM = 0.9  # SLCA's
_DROPOUT = 0.2  # the share of a feature's columns that is zeroed to stand in for an augmented view. Set by hand.


class Minibatches:
    """A session's features as tensors: from the network if it is being tuned, and otherwise as cached."""

    def __init__(self, images: Images, device: str, seed: Seed) -> None:
        self._images = images
        self.device = device
        self.width = images.features.shape[1]
        self.random = seed.generator()
        self.network_parameters = list(images.network.parameters) if images.network else []
        self.untrained = self.tensor(images.views)  # (views, n, d) as the network gave them until this session

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=self.device)

    def parameter(self, array: np.ndarray) -> Tensor:
        return self.tensor(array).requires_grad_()

    def normal(self, *shape: int) -> Tensor:
        return self.tensor(self.random.standard_normal(shape, np.float32))

    def draw_directions(self, count: int, width: int) -> Tensor:
        return functional.normalize(self.normal(count, width))

    def batches(self, epochs: int, size: int) -> Iterator[tuple[float, np.ndarray]]:
        """Yield, for each batch, the share of the training that is done and the batch's row numbers."""
        count = len(self._images.features)
        each_epoch = ceil(count / size)
        for epoch in range(epochs):
            for position, rows in enumerate(np.array_split(self.random.permutation(count), each_epoch)):
                yield (epoch + position / each_epoch) / epochs, rows

    def draw_view(self) -> int:
        return int(self.random.integers(len(self.untrained)))

    def embed(self, view: int, rows: np.ndarray) -> Tensor:
        """Compute the (rows, d) features of a view, with gradients for the network."""
        network = self._images.network
        return network.embed(view, self._images.numbers[rows]) if network else self.untrained[view, rows]

    def embed_other_view(self, view: int, rows: np.ndarray, features: Tensor, note: Note) -> tuple[int, Tensor]:
        """Draw another view, and embed the rows in it. Without one, apply dropout to this view's ``features``."""
        views = len(self.untrained)
        if views > 1:
            other = (view + int(self.random.integers(1, views))) % views
            return other, self.embed(other, rows)
        note("there are no augmented views, so dropout stood in for them; fac extract --views 2 caches some")
        return view, features * self.tensor(self.random.random(features.shape, np.float32) >= _DROPOUT)

    def embed_two_views(self, rows: np.ndarray, note: Note) -> tuple[Tensor, list[int]]:
        """Embed the rows in one random view and then in another, as (2 · rows, d). Also list the distinct views."""
        view = self.draw_view()
        first = self.embed(view, rows)
        other, second = self.embed_other_view(view, rows, first, note)
        return torch.cat([first, second]), [view] if other == view else [view, other]

    def plain_features(self) -> Tensor:
        """Compute the current (n, d) features of every image, without augmentation."""
        network = self._images.network
        return self.tensor(network.features(0, self._images.numbers)) if network else self.untrained[0]


def descend(optimizer: torch.optim.Optimizer, loss: Tensor, rate: float = 1) -> None:
    """Take one step, at ``rate`` times each group's first learning rate."""
    for group in optimizer.param_groups:
        group["lr"] = rate * group.setdefault("initial_lr", group["lr"])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def cosine_decay(progress: float) -> float:
    return (1 + np.cos(np.pi * progress)) / 2


def ramp_up(progress: float) -> float:
    """Compute exp(-5 (1 - t)²), which rises from near 0 to 1, as t runs over the first three quarters of training."""
    return exp(-5 * (1 - min(progress / 0.75, 1)) ** 2)


def check_finite(tensors: Sequence[Tensor], role: str) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise FacError(f"training diverged; lower {role}.learning_rate")


def detached(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
