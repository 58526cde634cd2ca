"""The search's input: each row's features and context, and its label if it has one."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from fac.compute.neighbours import exact_neighbours
from fac.compute.partitions import renumber_groups
from fac.methods.memory.gaussians import Gaussians

CONTEXTS = ("batch", "site", "time")
_PERIODS = 8  # of equally many rows, into which time is cut
_MOST_LABELLED_SEARCHED = 4000


@dataclass(frozen=True, kw_only=True)
class Observations:
    """m rows, each an image or the mean of a burst."""

    features: np.ndarray  # (m, d) L2-normalised
    labels: np.ndarray  # (m,) from 0 to L - 1 where it is labelled, and otherwise -1
    frames: np.ndarray  # (m,) how many images each stands for
    contexts: np.ndarray  # (3, m) from `contexts_of`
    previous: np.ndarray  # (m,) the category that each had last time, or -1. It steadies the result, within bounds.
    at_cameras: np.ndarray | None = None  # (m,) whether it is of a fixed camera, if any is
    k: int | None = None  # the number of categories beside the L labelled ones, if it is known
    absent: Gaussians | None = None  # earlier categories, of which it is known that no row is
    absent_labelled: np.ndarray | None = None  # the positions of the labelled classes among those

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def classes(self) -> int:
        """L"""
        return int(self.labels.max()) + 1

    @cached_property
    def unlabelled(self) -> np.ndarray:
        """The rows whose category is to be found."""
        return np.flatnonzero(self.labels < 0)

    @cached_property
    def labelled_gaps(self) -> np.ndarray:
        """(m,) 1 less the cosine to the nearest labelled row, before whitening."""
        return 1 - self.nearest_labelled(self.features)[1]

    def nearest_labelled(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For these m rows in any space: the label of the nearest other labelled row, and the cosine to it."""
        labelled = np.flatnonzero(self.labels >= 0)
        if len(labelled) < 2:
            return self.labels.clip(0), np.zeros(len(self), np.float32)
        labelled = labelled[:: ceil(len(labelled) / _MOST_LABELLED_SEARCHED)]
        indices, cosines = exact_neighbours(rows, 2, rows[labelled])
        every = np.arange(len(self))
        ranks = (labelled[indices[:, 0]] == every).astype(int)
        return self.labels[labelled[indices[every, ranks]]], cosines[every, ranks]


def contexts_of(batches: np.ndarray, sites: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(3, m) each row's batch, site and period, numbered from 0. Rows whose time is NaN have a period of their own."""
    is_timed = ~np.isnan(times)
    edges = np.quantile(times[is_timed], np.arange(1, _PERIODS) / _PERIODS) if is_timed.any() else []
    periods = np.where(is_timed, np.searchsorted(edges, times), -1)
    return np.stack([renumber_groups(column) for column in (batches, sites, periods)])
