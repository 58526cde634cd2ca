"""Counting a burst of near-identical frames as one image, so that it cannot pass for a class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from fac.compute.blocks import blocks, map_rows
from fac.compute.engines import Engine
from fac.compute.neighbours import exact_neighbours
from fac.compute.partitions import renumber_groups
from fac.compute.vectors import l2_normalise
from fac.core.groups import first_rows
from fac.core.settings import Fraction
from fac.methods.inputs.points import find_neighbours

# These three bound the cost of the search.
_LINKS_PER_ROW = 6  # a longer burst still holds together, as a chain
_SEARCHED_WIDTH = 128  # columns of the random projection
_MAX_SAMPLED = 1024  # rows on which the usual distance is measured, where no class has been seen

# Two (m,) arrays of row numbers: each row of the first is linked to its match in the second.
Links = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class SingleRows:
    """Every row counts separately."""

    def group(self, features: np.ndarray, names: Sequence[str], variance: float | None, engine: Engine) -> np.ndarray:
        return np.arange(len(features))


@dataclass(frozen=True, kw_only=True)
class Bursts:
    """The rows of one of the user's groups count as one, and so does a chain of near-identical rows.

    Rows are linked if ‖x - y‖² ≤ closeness · E‖a - b‖², for a and b of one class. The groups are the
    connected components of those links.
    """

    closeness: Fraction = 0.08  # the largest squared distance within a burst, as a share of that within a class

    def group(self, features: np.ndarray, names: Sequence[str], variance: float | None, engine: Engine) -> np.ndarray:
        limit = self.closeness * _estimate_class_distance(features, variance)
        to_first_of_group = np.arange(len(names)), np.array(first_rows(names))
        links = [to_first_of_group, *_link_close_rows(features, limit, engine)]
        starts, ends = (np.concatenate(side) for side in zip(*links, strict=True))
        return _label_components(len(features), starts, ends)


def _estimate_class_distance(features: np.ndarray, variance: float | None) -> float:
    """Estimate the squared distance between two rows of a class, which is twice the within-class variance."""
    if variance is not None:
        return 2 * variance
    # With no class to measure, a row's farthest listed neighbour stands in for its class's mean.
    sample = features[:: ceil(len(features) / _MAX_SAMPLED)]
    listed = exact_neighbours(l2_normalise(sample), min(_LINKS_PER_ROW + 1, len(features)), l2_normalise(features))
    farthest = features[listed.indices[:, -1]]
    return 2 * np.median(np.square(sample - farthest).sum(1))


def _link_close_rows(features: np.ndarray, limit: float, engine: Engine) -> Iterator[Links]:
    """Link each row to those of its nearest neighbours that lie within the squared distance ``limit``."""
    nearest = find_neighbours(_project_randomly(features), _LINKS_PER_ROW, engine).indices
    for block in blocks(len(features)):
        rows = np.arange(len(features))[block]
        for neighbour in nearest.T:
            offsets = features[rows] - features[neighbour[rows]]
            squared_distances = np.vecdot(offsets, offsets)
            close = rows[squared_distances <= limit]
            yield close, neighbour[close]
            # The order is only approximate, so a row's later neighbours are tried until one is well past the limit.
            rows = rows[squared_distances <= 2 * limit]


def _project_randomly(features: np.ndarray) -> np.ndarray:
    """Reduce the rows to fewer columns, which are quicker to search. Near-identical rows stay nearest to each other."""
    width = features.shape[1]
    if width <= _SEARCHED_WIDTH:
        return l2_normalise(features)
    directions = np.random.default_rng(0).standard_normal((width, _SEARCHED_WIDTH), np.float32)
    return map_rows(lambda block: l2_normalise(block @ directions), features)


def _label_components(count: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Label each of ``count`` rows with its connected component, in the order of the components' first rows.

    This uses hooking and pointer jumping (Shiloach and Vishkin, 1982). SciPy's function imports all of
    ``scipy.linalg``, which takes longer than grouping a batch does.
    """
    roots = np.arange(count)
    while (roots[starts] != roots[ends]).any():
        np.minimum.at(roots, np.maximum(roots[starts], roots[ends]), np.minimum(roots[starts], roots[ends]))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    return renumber_groups(roots)
