"""Counting a burst of near-identical frames as one image, so that it cannot pass for a class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from fac.compute.blocks import blocks, map_rows
from fac.compute.engines import Engine
from fac.compute.neighbours import exact_neighbours
from fac.compute.partitions import renumbered
from fac.compute.vectors import l2_normalise
from fac.core.groups import first_rows
from fac.core.settings import Fraction
from fac.methods.inputs.points import nearest_others

# These three bound the cost of the search.
_LINKS_A_ROW = 6  # a longer burst still holds together, as a chain
_SEARCHED_WIDTH = 128  # columns of the random projection
_MOST_MEASURED = 1024  # rows on which the usual distance is measured, where no class has been seen

# Two (m,) arrays of row numbers: each row of the first is linked to its match in the second.
Links = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class SingleRows:
    """Every row counts."""

    def group(self, features: np.ndarray, names: Sequence[str], variance: float | None, engine: Engine) -> np.ndarray:
        return np.arange(len(features))


@dataclass(frozen=True, kw_only=True)
class Bursts:
    """The rows of one of the user's groups count as one, and so does a chain of near-identical rows.

    Rows are linked if ‖x - y‖² ≤ closeness · E‖a - b‖², for a and b of one class. The groups are the
    connected components of those links.
    """

    closeness: Fraction = 0.08  # near-identical is this share of the squared distance between two rows of a class

    def group(self, features: np.ndarray, names: Sequence[str], variance: float | None, engine: Engine) -> np.ndarray:
        limit = self.closeness * _usual_squared_distance(features, variance)
        links = [_named_links(names), *_close_links(features, limit, engine)]
        starts, ends = (np.concatenate(side) for side in zip(*links, strict=True))
        return _components(len(features), starts, ends)


def _usual_squared_distance(features: np.ndarray, variance: float | None) -> float:
    """Between two rows of a class: twice the variance within classes."""
    if variance is not None:
        return 2 * variance
    # With no class to measure, a row's farthest listed neighbour stands in for its class's mean.
    sample = features[:: ceil(len(features) / _MOST_MEASURED)]
    listed = exact_neighbours(l2_normalise(sample), min(_LINKS_A_ROW + 1, len(features)), l2_normalise(features))
    farthest = features[listed.indices[:, -1]]
    return 2 * np.median(np.square(sample - farthest).sum(1))


def _named_links(names: Sequence[str]) -> Links:
    """From each row to the first of its group, or to itself."""
    return np.arange(len(names)), np.array(first_rows(names))


def _close_links(features: np.ndarray, limit: float, engine: Engine) -> Iterator[Links]:
    """From each row to those of its nearest neighbours that lie within the squared distance ``limit``."""
    nearest = nearest_others(_narrowed(features), _LINKS_A_ROW, engine).indices
    for block in blocks(len(features)):
        rows = np.arange(len(features))[block]
        for neighbour in nearest.T:
            offsets = features[rows] - features[neighbour[rows]]
            squared_distances = np.vecdot(offsets, offsets)
            close = rows[squared_distances <= limit]
            yield close, neighbour[close]
            # The order is only approximate, so a row's later neighbours are tried until one is well past the limit.
            rows = rows[squared_distances <= 2 * limit]


def _narrowed(features: np.ndarray) -> np.ndarray:
    """Near-identical rows are still nearest to each other in a random projection, which is quicker to search."""
    width = features.shape[1]
    if width <= _SEARCHED_WIDTH:
        return l2_normalise(features)
    directions = np.random.default_rng(0).standard_normal((width, _SEARCHED_WIDTH), np.float32)
    return map_rows(lambda block: l2_normalise(block @ directions), features)


def _components(count: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(count,) each row's connected component, numbered in the order of their first rows.

    By hooking and pointer jumping (Shiloach and Vishkin, 1982). SciPy's takes longer to load than a batch to group.
    """
    roots = np.arange(count)
    while (roots[starts] != roots[ends]).any():
        np.minimum.at(roots, np.maximum(roots[starts], roots[ends]), np.minimum(roots[starts], roots[ends]))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return renumbered(roots)
