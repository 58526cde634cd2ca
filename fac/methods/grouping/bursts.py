from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fac.compute.arrays import in_parts, slices
from fac.compute.engines import exact_nearest
from fac.compute.partitions import renumbered
from fac.compute.vectors import l2_normalise
from fac.core.settings import Fraction
from fac.methods.clustering.graph import neighbours
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Context

_LINKS_A_ROW, _SEARCHED_WIDTH, _MEASURED = 6, 128, 1024


@dataclass(frozen=True, kw_only=True)
class SingleRows:
    """Every row counts."""

    def group(
        self, rows: np.ndarray, groups: Sequence[str], gaussians: Gaussians | None, context: Context
    ) -> np.ndarray:
        return np.arange(len(rows))


@dataclass(frozen=True, kw_only=True)
class Bursts:
    """The rows of one of the user's groups count as one, and so does a chain of near-identical rows."""

    closeness: Fraction = 0.08  # near-identical: this share of the squared distance between two rows of a class

    def group(
        self, rows: np.ndarray, groups: Sequence[str], gaussians: Gaussians | None, context: Context
    ) -> np.ndarray:
        if gaussians is not None and gaussians.degrees_of_freedom:
            usual = 2 * gaussians.variance
        else:  # with no class to measure, a row's farthest listed neighbour stands in for another of its class
            some = rows[:: -(-len(rows) // _MEASURED)]
            farthest = exact_nearest(l2_normalise(some), min(_LINKS_A_ROW + 1, len(rows)), l2_normalise(rows))[0][:, -1]
            usual = 2 * np.median(np.square(some - rows[farthest]).sum(1))
        first: dict[str, int] = {}
        leaders = [first.setdefault(name, position) if name else position for position, name in enumerate(groups)]
        links = [(np.arange(len(rows)), np.array(leaders)), *_close_pairs(rows, self.closeness * usual, context)]
        own, other = (np.concatenate(ends) for ends in zip(*links, strict=True))
        return _components(len(rows), own, other)


def _components(count: int, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """As SciPy's connected_components, whose import takes longer than a session."""
    first = np.arange(count)
    while (first[own] != first[other]).any():
        np.minimum.at(first, np.maximum(first[own], first[other]), np.minimum(first[own], first[other]))
        while (first[first] != first).any():
            first = first[first]
    return renumbered(first)


def _close_pairs(rows: np.ndarray, limit: float, context: Context) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Near-identical rows are still nearest to each other in a random projection, which is quicker to search."""
    projection = np.random.default_rng(0).standard_normal((rows.shape[1], _SEARCHED_WIDTH), np.float32)
    narrow = (
        in_parts(lambda part: l2_normalise(l2_normalise(part) @ projection), rows)
        if rows.shape[1] > _SEARCHED_WIDTH
        else None
    )
    nearest, _ = neighbours(l2_normalise(rows) if narrow is None else narrow, _LINKS_A_ROW, context)
    for part in slices(len(rows)):
        own = np.arange(len(rows))[part]
        for column in nearest.T:
            gaps = np.vecdot(offsets := rows[own] - rows[column[own]], offsets)
            yield own[gaps <= limit], column[own[gaps <= limit]]
            own = own[gaps <= 2 * limit]
