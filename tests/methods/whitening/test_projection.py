"""The whitening's fast path against its definition."""

import numpy as np
import pytest
from conftest import blobs

from fac.compute.vectors import l2_normalise
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.whitening.projection import whitening_matrix


@pytest.mark.parametrize("power", [0.5, 1])
def test_whitening_by_a_factor_measures_as_eigenvectors_do(power):
    rows, classes = blobs(range(12), noise=1.2, width=80)
    gaussians = GaussianMemory().update(None, l2_normalise(rows), classes)
    quick, plain = whitening_matrix(gaussians, 0.1, power), whitening_matrix(gaussians, 0.1, power + 1e-7)
    np.testing.assert_allclose(quick @ quick.T, plain @ plain.T, atol=1e-3)
