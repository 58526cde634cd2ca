"""The model. A category is a mixture of components, each a direction in the whitened space.

With sⱼ the sum of a component's nⱼ rows, and μ the mean of its category's n rows, the category's logit for a row x is

    vⱼ    = sⱼ + κ μ                                        a component is drawn toward its category
    logit = g log Σⱼ wⱼ exp(β cos(x, vⱼ))                   wⱼ ∝ √nⱼ, summing to 1
            + (1 - g) β cos(x, μ)
            + log n

Among the labelled classes, a second such mixture of the labelled rows alone counts for most. Without it, a class
that takes in a few wrong rows would draw in more of their kind.

A row that helped to make a category is first taken out of its sⱼ and μ.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from fac.compute.arrays import Array, namespace
from fac.compute.partitions import group_sums
from fac.compute.vectors import l2_normalise
from fac.methods.mixture.partition import Partition

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PULL = 3.0  # κ
_SHARE_OF_COMPONENTS = 0.65  # g
_SHARE_OF_LABELS = 0.9
_LEAST_EXPONENT = -60  # keeps the exponentials clear of subnormal numbers, which are slow


class Cosines(NamedTuple):
    """Of n rows, with a column for each."""

    components: Array  # (J, n)
    means: Array  # (K, n)


@dataclass(frozen=True)
class Mixture:
    component_sums: np.ndarray  # (J, r) of L2-normalised rows
    component_sizes: np.ndarray  # (J,)
    category_of_component: np.ndarray  # (J,)
    sharpness: float  # β
    pull: float = PULL

    @classmethod
    def of(cls, rows: np.ndarray, partition: Partition, sharpness: float) -> Self:
        sizes = np.bincount(partition.components).astype(np.float32)
        return cls(
            group_sums(rows, partition.components, len(sizes)), sizes, partition.category_of_component, sharpness
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        """(K,)"""
        return np.bincount(self.category_of_component, self.component_sizes).astype(np.float32)

    @cached_property
    def sums(self) -> np.ndarray:
        """(K, r)"""
        return group_sums(self.component_sums, self.category_of_component, len(self.sizes))

    @cached_property
    def weights(self) -> "csr_array":
        """(K, J) wⱼ"""
        from scipy.sparse import csr_array

        roots = np.sqrt(self.component_sizes)
        shares = roots / np.bincount(self.category_of_component, roots)[self.category_of_component]
        return csr_array((shares.astype(np.float32), (self.category_of_component, np.arange(len(roots)))))

    @cached_property
    def directions(self) -> Cosines:
        """(J, r) and (K, r), of length 1."""
        return Cosines(l2_normalise(self._pulled), l2_normalise(self.sums))

    @cached_property
    def log_priors(self) -> np.ndarray:
        """(K,)"""
        return np.log(self.sizes)

    def cosines(self, rows: np.ndarray, own_components: np.ndarray | None = None) -> Cosines:
        """Of (n, r) rows. ``own_components`` has the component that holds each, if they are the mixture's own."""
        components, means = (directions @ rows.T for directions in self.directions)
        if own_components is not None:
            own, columns = self.category_of_component[own_components], np.arange(len(rows))
            means[own, columns] = self.own_cosines(means[own, columns], own)
            columns, touched = self.components_of(own)
            shares = (touched == own_components[columns]) + self.pull / self.sizes[own[columns]]
            components[touched, columns] = _without(
                components[touched, columns], self._lengths.components[touched], shares
            )
        return Cosines(components, means)

    def own_cosines(self, cosines: np.ndarray, categories: np.ndarray) -> np.ndarray:
        """Rows' cosines to the means of their own categories, corrected to what they would be without them."""
        return _without(cosines, self._lengths.means[categories], np.float32(1))

    def components_of(self, categories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every component of each of the categories, after the position of that category among them."""
        chosen = self.weights[categories]
        return np.repeat(np.arange(len(categories)), np.diff(chosen.indptr)), chosen.indices

    def logits(self, cosines: Cosines) -> np.ndarray:
        """(K, n)"""
        return log_likelihoods(cosines, self.weights, self.sharpness) + self.log_priors[:, None]

    @cached_property
    def _pulled(self) -> np.ndarray:
        return self.component_sums + (self.pull * self.sums / self.sizes[:, None])[self.category_of_component]

    @cached_property
    def _lengths(self) -> Cosines:
        return Cosines(np.linalg.norm(self._pulled, axis=1), np.linalg.norm(self.sums, axis=1))


def log_likelihoods(cosines: Cosines, weights: Array, sharpness: float) -> Array:
    """(K, n) the logit's first two terms, up to a constant, on any backend."""
    xp = namespace(cosines.components)
    exponents = (sharpness * cosines.components - sharpness).clip(_LEAST_EXPONENT)
    of_components = xp.log(weights @ xp.exp(exponents))
    return _SHARE_OF_COMPONENTS * of_components + (1 - _SHARE_OF_COMPONENTS) * sharpness * cosines.means


def blend_with_labels(logits: Array, of_labels: Array) -> Array:
    """(L, n) the logits of the labelled classes, blended with the labels' own. The highest stays as high."""
    xp = namespace(logits)
    highest = xp.max(logits, axis=0)
    blended = (1 - _SHARE_OF_LABELS) * (logits - highest) + _SHARE_OF_LABELS * of_labels
    return blended - xp.max(blended, axis=0) + highest


def well_labelled(sizes: np.ndarray) -> np.ndarray:
    """Of the classes with so many labelled rows each, those with enough to be compared by them alone."""
    if not sizes.any():
        return np.zeros(0, int)
    chosen = np.flatnonzero(sizes >= np.clip(np.median(sizes[sizes > 0]) / 4, 2, 5))
    return chosen if len(chosen) > 1 else chosen[:0]


def cohesions(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(K,) the mean cosine between two rows of a category, (‖s‖² - n) / (n (n - 1)).

    One pair at the usual cosine is added, so that a category of one row has a value too.
    """
    products, pairs = np.vecdot(sums, sums) - sizes, sizes * (sizes - 1)
    usual = np.median(products[pairs > 0] / pairs[pairs > 0]) if (pairs > 0).any() else 0.5
    return ((products + usual) / (pairs + 1)).clip(0.02, 1).astype(np.float32)


def _without(cosines: np.ndarray, lengths: np.ndarray, shares: np.ndarray | np.float32) -> np.ndarray:
    """cos(x, v - a x) from cos(x, v), ‖v‖ and a, for ‖x‖ = 1. It is about 0 where nothing is left of v."""
    products = cosines * lengths
    return (products - shares) / np.sqrt(np.maximum(lengths**2 - 2 * shares * products + shares**2, 0.01))
