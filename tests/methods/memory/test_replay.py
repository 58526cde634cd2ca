"""Replayed samples are what the statistics stand for."""

import numpy as np
from conftest import blobs

from fac.compute.vectors import l2_normalise
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.memory.replay import Replay


def test_replayed_samples_have_the_stored_covariance():
    rows, truth = blobs([0], width=4, noise=1)
    draws = GaussianMemory().update(None, rows, truth).sample(50_000, np.random.default_rng(0), ridge=0.1)[0]
    np.testing.assert_allclose(np.cov(draws.T), np.cov(rows.T) + 0.1 * np.eye(4), atol=0.03)


def test_replay_gives_the_draws_that_it_stands_for():
    rows, classes = blobs(range(12), noise=1.2, width=80)
    gaussians = GaussianMemory().update(None, l2_normalise(rows), classes)
    centre = l2_normalise(gaussians.means).mean(0)
    plain = l2_normalise(l2_normalise(gaussians.sample(9, np.random.default_rng(0))) - centre).reshape(-1, 80)
    np.testing.assert_allclose(Replay(gaussians, centre).draw(9, np.random.default_rng(0), None), plain, atol=1e-5)
