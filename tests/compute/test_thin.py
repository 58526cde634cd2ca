"""Wide features with few rows give what plain matrices would, in room that follows the rows."""

from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, save_session

import fac
from fac.compute import thin
from fac.core.files import size_of


def test_sums_products_and_powers_are_those_of_the_plain_matrix():
    rows = np.random.default_rng(0).standard_normal((40, 1100), np.float32)
    matrix = (thin.compute_scatter(rows[:25]) + thin.compute_scatter(rows[25:]) - thin.compute_scatter(rows[:5])) / 35
    plain = rows[5:].T @ rows[5:] / 35
    assert len(matrix.values) == 35
    np.testing.assert_allclose(np.asarray(matrix), plain, atol=1e-4)
    np.testing.assert_allclose(matrix.diagonal(), plain.diagonal(), atol=1e-4)
    np.testing.assert_allclose(plain - matrix, 0, atol=1e-4)
    np.testing.assert_allclose(
        matrix.power(-1, 2) @ rows.T, np.linalg.solve(plain + 2 * np.eye(1100), rows.T), atol=1e-3
    )


@pytest.mark.parametrize("method", ["graph", "revisit"])
def test_a_run_agrees_with_one_on_plain_matrices_as_it_outgrows_thin_ones(monkeypatch, method):
    def run():
        learner = fac.Learner(method)
        learner.learn(*blobs(range(4), each=15, width=1100, noise=2))
        later = [blobs(range(2, 7), each=each, seed=each, width=1100, noise=2)[0] for each in (15, 40)]
        return [learner.learn(features) for features in later]

    found = run()
    monkeypatch.setattr(thin, "MOST_PLAIN_COLUMNS", 2000)
    for ours, plain in zip(found, run(), strict=True):
        assert ours.categories.tolist() == plain.categories.tolist()
        np.testing.assert_allclose(ours.confidence, plain.confidence, atol=0.01)


def test_a_store_and_a_model_hold_no_square_matrix_and_resume(cli):
    cli("import", save_session("s0.npz", range(3), "labels", width=4096), "--session", 0)
    cli("discover")
    cli("import", save_session("s1.npz", range(2, 5), seed=1, width=4096), "--session", 1)
    cli("discover")
    cli.decide((3, "merge", 4), (0, "split"))
    cli("export", "--model", "model.fac")
    assert fac.predict("s1.npz", model="model.fac").rows == fac.predict("s1.npz").rows
    assert size_of(Path("features"), Path("model.fac")) < 4096**2
