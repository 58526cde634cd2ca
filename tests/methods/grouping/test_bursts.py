"""Which rows count as one."""

import numpy as np
import pytest
from conftest import blobs
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from fac.compute.engines import CpuEngine
from fac.methods.grouping.bursts import Bursts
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


@pytest.mark.parametrize("limit", [0.001, 0.01, 0.03, 0.06])
def test_bursts_are_the_connected_components_of_close_rows(limit):
    angles = np.random.default_rng(0).permutation(np.arange(200) * 0.03 + np.sin(np.arange(200) ** 2) * 0.014)
    features = np.c_[np.cos(angles), np.sin(angles)].astype(np.float32)
    _, expected = connected_components(cdist(features, features) <= limit, directed=False)
    groups = Bursts(closeness=0.5).group(features, [""] * 200, limit**2, CpuEngine())
    assert groups.tolist() == expected.tolist()
