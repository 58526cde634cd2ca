"""The reviser's steps against their formulas."""

import numpy as np
import pytest
from conftest import blobs

from fac.compute.vectors import l2_normalise
from fac.methods.revision.mixture import Anchors, FreeRows, Mixture
from fac.methods.revision.pool import LABELLED, PLACED, Pool
from fac.methods.revision.shifts import Blindness


def test_a_row_is_compared_with_means_that_leave_it_out():
    features, truth = blobs(range(3), 6, noise=2)
    rows, anchor = l2_normalise(features), l2_normalise(np.ones(32, np.float32))
    free = FreeRows(rows, np.zeros(18, int), np.ones(18), np.full(18, -1))
    flags = np.zeros(1, bool)
    mixture = Mixture(
        free, Anchors(anchor[None], np.ones((1, 1)), np.ones(1), np.zeros(1, int), flags, flags), truth, 30
    )

    sums = np.array([rows[truth == name].sum(0) + anchor * (name == 0) for name in range(3)])
    sizes = np.array([7, 6, 6])
    for row, (vector, name) in enumerate(zip(rows, truth, strict=True)):
        cosines = l2_normalise(sums - np.outer(np.arange(3) == name, vector)) @ vector
        logits = 30 * cosines + 0.5 * np.log(sizes + 1)
        rival = np.where(np.arange(3) == name, -np.inf, logits).argmax()
        expected = cosines[name], rival, cosines[rival], logits[rival] - logits[name]
        assert [column[row] for column in mixture.contenders] == pytest.approx(expected, abs=1e-4)


def test_thinning_takes_from_the_largest_keeps_the_weight_and_is_even_over_sessions():
    categories, standing = np.repeat([0, 1, 1], [900, 40, 5]), np.repeat([PLACED, PLACED, LABELLED], [900, 40, 5])
    numbers = np.arange(945)
    pool = Pool(numbers % 3, numbers // 3, standing, np.ones(945), categories, np.zeros((945, 2)))
    for each, total, left in [(90, 1000, [90, 40, 5]), (90, 45, [20, 20, 5])]:
        thinned = pool.thinned(each, total)
        strata = thinned.categories + (thinned.standing == LABELLED)
        assert np.bincount(strata).tolist() == left
        assert np.bincount(strata, thinned.weights) == pytest.approx([900, 40, 5])
    assert np.bincount(pool.thinned(90, 1000).sessions[:90]).min() >= 25


def test_blindness_is_the_limit_of_a_growing_covariance():
    random = np.random.default_rng(0)
    root, shifts, rows = random.standard_normal((6, 6)), random.standard_normal((2, 6)), random.standard_normal((4, 6))
    inverse = root @ root.T
    grown = np.linalg.inv(np.linalg.inv(inverse) + 1e7 * shifts.T @ shifts)
    assert Blindness.to(shifts, root)(rows) @ inverse == pytest.approx(rows @ grown, abs=1e-4)
