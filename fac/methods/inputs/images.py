"""A session's images as the parts that learn a representation see them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from fac.core.types import State

if TYPE_CHECKING:
    from torch import Tensor


class Branch(Protocol):
    @property
    def parameters(self) -> Sequence["Tensor"]: ...

    @property
    def embed(self) -> Callable[[int, np.ndarray], "Tensor"]:
        """From a view and the numbers of n images to (n, places, d), with gradients."""


class Network(Protocol):
    """The part of a backbone that is being tuned, bound to some images."""

    @property
    def parameters(self) -> Sequence["Tensor"]: ...

    @property
    def prompts(self) -> dict[str, "Tensor"]:
        """Those that it runs under, if it was opened for prompts. A trainer changes them in place."""

    @property
    def hashes(self) -> Sequence[str]:
        """Of the images, by their numbers."""

    @property
    def recall(self) -> Callable[[Sequence[str]], "Network"]:
        """The same network, bound to the plain view of the images with these hashes, from any session."""

    def local_branch(self) -> Branch:
        """A copy of the last block that pools nothing."""

    def prompt(self, pool: State) -> None:
        """From now on, run under PromptCCD's pool of prompts or, for an empty one, under none."""

    def embed(self, view: int, images: np.ndarray) -> "Tensor":
        """The features of the images with these numbers, with gradients."""

    def features(self, view: int, images: np.ndarray) -> np.ndarray: ...

    def weights(self) -> State: ...

    def load(self, weights: State) -> None:
        """Take the weights of an earlier session or, for none, the feature space's own."""


@dataclass(frozen=True)
class Images:
    views: np.ndarray  # (1 + augmented views, n, d) features; view 0 is the plain image
    network: Network | None = None
    numbers: np.ndarray | None = None  # under which the network knows the images

    @property
    def features(self) -> np.ndarray:
        return self.views[0]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, views=self.views[:, rows], numbers=rows if self.numbers is None else self.numbers[rows])

    def with_weights(self, weights: State, *, plain_only: bool = False) -> Self:
        """The same images, as the network sees them with those weights."""
        if self.network is None:
            return self
        self.network.load(weights)
        numbers = np.arange(len(self.features)) if self.numbers is None else self.numbers
        views = [self.network.features(view, numbers) for view in range(1 if plain_only else len(self.views))]
        return replace(self, views=np.stack(views), numbers=numbers)
