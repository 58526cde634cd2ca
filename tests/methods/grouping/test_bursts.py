"""Which rows count as one."""

import numpy as np
from conftest import blobs
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fac.compute.engines import CpuEngine
from fac.methods.grouping.bursts import Bursts, _components
from fac.methods.memory.low_rank import GaussianMemory


def test_a_chain_of_frames_and_a_named_group_that_share_a_row_are_one():
    features, truth = blobs(range(5))
    gaussians = GaussianMemory().update(None, features, truth)
    # Each frame is near-identical to the next alone, and the last is far from the first.
    step = 0.9 * (Bursts().closeness * 2 * gaussians.variance) ** 0.5 * np.eye(32, dtype=np.float32)[0]
    features[:10] = features[0] + np.arange(10, dtype=np.float32)[:, None] * step
    names = ["walk" if row in (9, 50) else "" for row in range(100)]

    groups = Bursts().group(features, names, gaussians.variance, CpuEngine())
    assert np.flatnonzero(groups == groups[0]).tolist() == [*range(10), 50]
    assert len(set(groups)) == 90


def test_groups_are_the_connected_components_of_the_links():
    random = np.random.default_rng(0)
    for links in (0, 20, 100, 150, 400):
        starts, ends = random.integers(200, size=(2, links))
        graph = coo_array((np.ones(links), (starts, ends)), shape=(200, 200))
        assert _components(200, starts, ends).tolist() == connected_components(graph, directed=False)[1].tolist()
