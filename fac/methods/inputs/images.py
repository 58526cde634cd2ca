"""A session's images, as the parts that learn a representation receive them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from fac.core.types import State

if TYPE_CHECKING:
    from torch import Tensor


class Branch(Protocol):
    """A trainable copy of the backbone's last block, without pooling."""

    @property
    def parameters(self) -> Sequence["Tensor"]: ...

    @property
    def embed(self) -> Callable[[int, np.ndarray], "Tensor"]:
        """A function from a view and the numbers of n images to (n, positions, d) features, with gradients."""


class Network(Protocol):
    """The part of a backbone that is being tuned, bound to some images."""

    @property
    def parameters(self) -> Sequence["Tensor"]: ...

    @property
    def prompts(self) -> dict[str, "Tensor"]:
        """The prompts that it runs under, if it was opened for prompts. A trainer changes them in place."""

    @property
    def hashes(self) -> Sequence[str]:
        """The images' content hashes, in the order of their numbers."""

    @property
    def recall(self) -> Callable[[Sequence[str]], "Network"]:
        """A function that binds the same network to the plain view of any session's images, given their hashes."""

    def local_branch(self) -> Branch:
        """Copy the last block, without its pooling."""

    def prompt(self, pool: State) -> None:
        """Run under PromptCCD's pool of prompts from now on. An empty pool turns prompts off."""

    def embed(self, view: int, images: np.ndarray) -> "Tensor":
        """Compute the (n, d) features of the images with these numbers, with gradients."""

    def features(self, view: int, images: np.ndarray) -> np.ndarray: ...

    def weights(self) -> State: ...

    def load(self, weights: State) -> None:
        """Load an earlier session's weights. An empty state restores those of the feature space."""


@dataclass(frozen=True)
class Images:
    views: np.ndarray  # (1 + augmented views, n, d) features; view 0 is the plain image
    network: Network | None = None
    taken: np.ndarray | None = None  # (n,) which of the network's images these are; None for all

    @property
    def features(self) -> np.ndarray:
        return self.views[0]

    @property
    def numbers(self) -> np.ndarray:
        """The (n,) numbers by which the network knows the images."""
        return np.arange(len(self.features)) if self.taken is None else self.taken

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, views=self.views[:, rows], taken=self.numbers[rows])

    def with_weights(self, weights: State, *, plain_only: bool = False) -> Self:
        """Embed the same images again, with these weights in the network. Without a network, nothing changes."""
        if self.network is None:
            return self
        self.network.load(weights)
        views = [self.network.features(view, self.numbers) for view in range(1 if plain_only else len(self.views))]
        return replace(self, views=np.stack(views))
