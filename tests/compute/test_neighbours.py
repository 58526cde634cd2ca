"""The searches for neighbours against a full sort."""

import numpy as np
import pytest
from conftest import blobs

from fac.compute.neighbours import approximate_neighbours, exact_neighbours
from fac.compute.vectors import l2_normalise


@pytest.mark.parametrize("k", [1, 6, 41, 700])
@pytest.mark.parametrize("distinct", [1, 5, 350, 700])
def test_exact_neighbours_are_those_of_a_full_sort(k, distinct):
    rows = np.resize(np.random.default_rng(0).integers(-9, 10, (distinct, 16)), (700, 16)).astype(np.float32)
    found, products = exact_neighbours(rows, k)
    np.testing.assert_array_equal(products, -np.sort(-rows @ rows.T)[:, :k])
    np.testing.assert_array_equal(products, np.vecdot(rows[:, None], rows[found]))
    assert {len(set(listed)) for listed in found} == {k}


def test_approximate_neighbours_are_nearly_the_exact_ones():
    rows = l2_normalise(blobs(range(100), each=30, noise=0.8)[0])
    (found, products), (exact, _) = approximate_neighbours(rows, 10), exact_neighbours(rows, 10)
    assert np.mean([len(set(listed) & set(other)) for listed, other in zip(found, exact, strict=True)]) > 9.5
    np.testing.assert_allclose(products, np.vecdot(rows[:, None], rows[found]), atol=1e-5)


def test_a_row_whose_cells_are_too_small_is_searched_exactly():
    rows = l2_normalise(blobs(range(40), each=10)[0])
    np.testing.assert_allclose(approximate_neighbours(rows, 399)[1], exact_neighbours(rows, 399)[1], atol=1e-5)
