"""The greedy merges against a search of every pair, and the threshold that they give."""

import numpy as np
import pytest
from conftest import SEED, as_points, blobs
from hypothesis import given, settings
from hypothesis import strategies as st

from fac.compute.vectors import l2_normalise
from fac.methods.clustering.kmeans import k_means
from fac.methods.counting import merge_distance
from fac.methods.counting.merge_distance import MergeDistance, merge_distances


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


def test_one_over_clustering_with_a_subcluster_of_outliers_does_not_raise_the_threshold(monkeypatch):
    features, classes = blobs(range(6), each=30)
    thirds = np.minimum(3 * classes + np.arange(180) % 3, 16)
    unlucky = [np.where(np.arange(180) < 18, 17, thirds)]  # the first rows are of every class
    monkeypatch.setattr(merge_distance, "k_means", lambda *given: unlucky.pop() if unlucky else k_means(*given))
    state = MergeDistance().calibrate(as_points(features), classes, SEED)
    assert not unlucky
    assert state["threshold"] < 0.5  # the classes lie about √2 apart


def test_new_classes_that_share_a_direction_which_the_labelled_ones_lack_are_all_counted():
    labelled, classes = blobs(range(20), each=30, width=64, noise=1)
    new, _ = blobs(range(20, 40), each=30, width=64, noise=1)
    shared = np.random.default_rng(0).standard_normal(64, np.float32)
    state = MergeDistance().calibrate(as_points(labelled), classes, SEED)
    assert 18 <= MergeDistance().count(state, as_points(new + shared), SEED).k <= 23


@pytest.mark.parametrize(("labelled_classes", "new_classes"), [(1, 3), (2, 1), (6, 1), (6, 2)])
def test_a_class_that_fills_a_session_keeps_its_direction(labelled_classes, new_classes):
    labelled, classes = blobs(range(labelled_classes), each=60)
    new, _ = blobs(range(10, 10 + new_classes), each=60, noise=0.15)
    state = MergeDistance().calibrate(as_points(labelled), classes, SEED)
    assert MergeDistance().count(state, as_points(new), SEED).k == new_classes
