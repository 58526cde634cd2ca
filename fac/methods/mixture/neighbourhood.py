"""The observations in one whitened space: each row's nearest others, and the small clusters that those make."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, Self

import numpy as np

from fac.compute.engines import Engine
from fac.compute.neighbours import Neighbours, adjacency_matrix
from fac.methods.clustering.graph import find_communities
from fac.methods.inputs.points import find_neighbours
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.space import WhitenedRows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NEIGHBOURS = 10
_MODE_SIZE = 11  # rows; fewer in a small collection, and more where there would be over `_MOST_MODES`
_MOST_MODES = 3000


@dataclass(frozen=True)
class Neighbourhood:
    space: WhitenedRows
    nearest: Neighbours

    @classmethod
    def of(cls, space: WhitenedRows, engine: Engine) -> Self:
        return cls(space, find_neighbours(space.rows, min(_NEIGHBOURS, ceil(len(space.rows) ** 0.5)), engine))

    @property
    def seen(self) -> Observations:
        return self.space.seen

    @property
    def rows(self) -> np.ndarray:
        return self.space.rows

    @cached_property
    def weights(self) -> np.ndarray:
        """Of a row's neighbours by their rank: 1 / √rank, summing to 1."""
        weights = np.arange(1, self.nearest.indices.shape[1] + 1, dtype=np.float32) ** -0.5
        return weights / weights.sum()

    @cached_property
    def graph(self) -> "csr_array":
        """(m, m) from each row to its neighbours."""
        indices = self.nearest.indices.copy()  # which SciPy may sort in place
        return adjacency_matrix(indices, np.tile(self.weights, (len(indices), 1)))

    @cached_property
    def labelled_shares(self) -> np.ndarray:
        """(m,) of each row's neighbours."""
        return (self.seen.labels[self.nearest.indices] >= 0) @ self.weights

    @cached_property
    def nearest_labelled(self) -> tuple[np.ndarray, np.ndarray]:
        return self.seen.nearest_labelled(self.rows)

    def modes(self, random: np.random.Generator, *, scale: float = 1, parting: float = 0) -> np.ndarray:
        """(m,) Leiden's clusters of about a dozen rows, times ``scale``. None holds rows that differ in their labels.

        An edge between two previous categories loses the share ``parting`` of its weight.
        """
        seen, edges = self.seen, self.graph.tocoo(copy=True)
        starts, ends = seen.previous[edges.row], seen.previous[edges.col]
        edges.data = edges.data.astype(np.float64) * (seen.labels[edges.row] == seen.labels[edges.col])
        edges.data[(starts != ends) & (starts >= 0) & (ends >= 0)] *= 1 - parting
        graph = (edges + edges.T).tocsr()
        if not graph.nnz:
            return np.arange(len(seen))
        size = min(_MODE_SIZE, max(3, len(seen.free) ** 0.5 / 2.5)) if len(seen.free) else _MODE_SIZE
        size = max(size, len(seen) / _MOST_MODES)
        if seen.k:
            size = min(size, max(len(seen.free) / seen.k / 3, 1))
        resolution = len(seen) / (4 * scale * size)
        modes = find_communities(graph, resolution, random)
        # Where the rows form no clumps, the same resolution cuts much finer.
        shortfall = np.quantile(np.bincount(modes)[modes], 0.6) / (scale * size)
        return modes if shortfall > 0.75 else find_communities(graph, resolution * shortfall, random)
