from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.core.settings import Fraction
from fac.methods.gaussians import Gaussians
from fac.methods.geometry import renumbered, unit
from fac.methods.graph import neighbours
from fac.methods.protocols import Context

_LINKS_A_ROW = 6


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
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        nearest = neighbours(unit(rows), _LINKS_A_ROW, context)
        gaps = np.array([np.square(rows - rows[column]).sum(1) for column in nearest.T]).T.reshape(nearest.shape)
        if gaussians is not None and gaussians.freedom:
            usual = 2 * gaussians.variance
        else:  # with no class to measure, a row's farthest listed neighbour stands in for another of its class
            usual = 2 * np.median(gaps.max(1, initial=0))
        row, column = np.nonzero(gaps <= self.closeness * usual)
        first: dict[str, int] = {}
        leaders = [first.setdefault(name, position) if name else position for position, name in enumerate(groups)]
        ends = np.r_[row, np.arange(len(rows))], np.r_[nearest[row, column], leaders]
        links = coo_array((np.ones(len(ends[0])), ends), shape=(len(rows), len(rows)))
        return renumbered(connected_components(links, directed=False)[1])
