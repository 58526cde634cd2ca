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
_COMPONENT_SIZE = 11  # rows; fewer in a small collection, and more where there would be over `MOST_COMPONENTS`
MOST_COMPONENTS = 3000


@dataclass(frozen=True)
class Neighbourhood:
    space: WhitenedRows
    nearest: Neighbours

    @classmethod
    def of(cls, space: WhitenedRows, engine: Engine) -> Self:
        return cls(space, find_neighbours(space.rows, min(_NEIGHBOURS, ceil(len(space.rows) ** 0.5)), engine))

    @property
    def observed(self) -> Observations:
        return self.space.observed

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
        return (self.observed.labels[self.nearest.indices] >= 0) @ self.weights

    @cached_property
    def nearest_labelled(self) -> tuple[np.ndarray, np.ndarray]:
        return self.observed.nearest_labelled(self.rows)

    def communities(self, random: np.random.Generator, *, scale: float = 1, cut_share: float = 0) -> np.ndarray:
        """(m,) Leiden's clusters of about a dozen rows, times ``scale``. None holds rows that differ in their labels.

        An edge between two previous categories loses the share ``cut_share`` of its weight.
        """
        observed, edges = self.observed, self.graph.tocoo(copy=True)
        starts, ends = observed.previous[edges.row], observed.previous[edges.col]
        edges.data = edges.data.astype(np.float64) * (observed.labels[edges.row] == observed.labels[edges.col])
        edges.data[(starts != ends) & (starts >= 0) & (ends >= 0)] *= 1 - cut_share
        graph = (edges + edges.T).tocsr()
        if not graph.nnz:
            return np.arange(len(observed))
        size = (
            min(_COMPONENT_SIZE, max(3, len(observed.unlabelled) ** 0.5 / 2.5))
            if len(observed.unlabelled)
            else _COMPONENT_SIZE
        )
        size = max(size, len(observed) / MOST_COMPONENTS)
        if observed.k:
            size = min(size, max(len(observed.unlabelled) / observed.k / 3, 1))
        resolution = len(observed) / (4 * scale * size)
        communities = find_communities(graph, resolution, random)
        # Where the rows form no clumps, the same resolution cuts much finer.
        shortfall = np.quantile(np.bincount(communities)[communities], 0.6) / (scale * size)
        return communities if shortfall > 0.75 else find_communities(graph, resolution * shortfall, random)
