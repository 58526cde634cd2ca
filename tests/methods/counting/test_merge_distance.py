"""The greedy merges against a search of every pair."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fac.compute.vectors import l2_normalise
from fac.methods.counting.merge_distance import merge_distances


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(seed=st.integers(0, 999), count=st.integers(1, 15))
def test_merging_always_takes_the_closest_pair(seed, count):
    sums = np.random.default_rng(seed).standard_normal((count, 4))
    left, expected = list(sums), []
    while len(left) > 1:
        pairs = [
            (np.linalg.norm(l2_normalise(a) - l2_normalise(b)), i, j)
            for i, a in enumerate(left)
            for j, b in enumerate(left[:i])
        ]
        distance, i, j = min(pairs)
        left[j] = left[j] + left.pop(i)
        expected.append(distance)
    np.testing.assert_allclose(merge_distances(sums), expected, atol=1e-6)
