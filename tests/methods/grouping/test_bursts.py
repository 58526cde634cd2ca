"""Which rows count as one."""

import numpy as np
from conftest import blobs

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

    groups = Bursts().group(features, names, gaussians, CpuEngine())
    assert np.flatnonzero(groups == groups[0]).tolist() == [*range(10), 50]
    assert len(set(groups)) == 90
