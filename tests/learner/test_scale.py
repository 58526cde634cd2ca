"""The paths that large input takes, with their thresholds lowered, and the limits."""

import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import blobs, paint_classes, save_session
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_info

import fac
from fac.compute.engines import CpuEngine, approximate_nearest, exact_nearest
from fac.compute.vectors import l2_normalise
from fac.methods.clustering.kmeans import KMeans
from fac.methods.grouping.bursts import _components
from fac.methods.protocols import Context
from fac.runs import execution
from fac.store.root import Store


@pytest.mark.parametrize("k", [1, 6, 41, 700])
@pytest.mark.parametrize("distinct", [1, 5, 350, 700])
def test_exact_neighbours_are_those_of_a_full_sort(k, distinct):
    rows = np.resize(np.random.default_rng(0).integers(-9, 10, (distinct, 16)), (700, 16)).astype(np.float32)
    found, products = exact_nearest(rows, k)
    np.testing.assert_array_equal(products, -np.sort(-rows @ rows.T)[:, :k])
    np.testing.assert_array_equal(products, np.vecdot(rows[:, None], rows[found]))
    assert {len(set(own)) for own in found} == {k}


def test_approximate_neighbours_are_nearly_the_exact_ones():
    rows = l2_normalise(blobs(range(100), each=30, noise=0.8)[0])
    (found, products), (exact, _) = approximate_nearest(rows, 10), exact_nearest(rows, 10)
    assert np.mean([len(set(own) & set(other)) for own, other in zip(found, exact, strict=True)]) > 9.5
    np.testing.assert_allclose(products, np.vecdot(rows[:, None], rows[found]), atol=1e-5)


def test_a_row_whose_cells_are_too_small_is_searched_exactly():
    rows = l2_normalise(blobs(range(40), each=10)[0])
    np.testing.assert_allclose(approximate_nearest(rows, 399)[1], exact_nearest(rows, 399)[1], atol=1e-5)


def test_k_means_tries_its_starts_on_a_sample(monkeypatch):
    monkeypatch.setattr("fac.methods.clustering.kmeans._MOST_TRIED", 100)
    monkeypatch.setattr("fac.compute.lloyd._MOST_PAIRS", 3000)
    rows, classes = blobs(range(8), each=100)
    clusters = KMeans().cluster(rows, 8, Context(0, 0, CpuEngine()))
    assert len(set(zip(clusters, classes, strict=True))) == 8


@pytest.mark.parametrize(("method", "returning"), [("graph", 0), ("graph", 4), ("fac", 0)])
def test_a_large_session_is_clustered_on_a_sample(monkeypatch, method, returning):
    monkeypatch.setattr("fac.learner.stages.find_clusters.MOST_SORTED", 400)
    monkeypatch.setattr("fac.compute.engines.MOST_SEARCHED_EXACTLY", 300)
    learner = fac.Learner(method, settings={"head.min_steps": 40} if method == "fac" else {})
    learner.learn(*blobs(range(8), each=100))
    rows, classes = blobs(range(8 - returning, 18), each=500, seed=1)
    found = learner.learn(rows, novel_only=not returning, k=10 if method == "fac" else None)
    pairs = {(learner.names[category], str(name)) for category, name in zip(found.categories, classes, strict=True)}
    assert len(pairs) == len(dict(pairs)) == 10 + returning
    assert sum(name == truth for name, truth in pairs) == returning
    assert "found among 400" in learner.notes[0]


def test_prediction_in_parts_gives_the_same_table(cli, tiny, monkeypatch):
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, "--no-adapt", *tiny)
    cli("discover")
    whole = cli.rows("predict", paint_classes("later", ["red", "green"], each=6, seed=1))
    monkeypatch.setattr("fac.extraction.unstored_photos._PHOTOS_AT_ONCE", 4)
    assert cli.rows("predict", "later") == whole


def test_input_past_a_limit_is_refused(imported, tiny, monkeypatch):
    np.save("wide.npy", np.ones((2, 8193)))
    assert "the limit is 8,192" in imported.refuses("import", "wide.npy", "--session", 0, "--space", "wide")
    np.save("long.npy", np.ones((1_000_001, 2), np.float16))
    assert "the limit is 1,000,000" in imported.refuses("import", "long.npy", "--session", 0, "--space", "long")
    assert "the limit for one session is 5,000" in imported.refuses("discover", "--k", 5001)
    monkeypatch.setattr("fac.learner.checks.MOST_CATEGORIES", 5)
    assert "limit of 5 categories" in imported.refuses("discover")
    monkeypatch.setattr("fac.core.limits.MOST_IMAGES", 90)
    assert "100 images" in imported.refuses("import", save_session("more.npz", [6], seed=5), "--session", 1)
    photos = paint_classes("known", ["red", "green"], each=46)
    assert "92 images" in imported.refuses("extract", photos, "--session", 0, "--space", "photos", *tiny)


def test_a_session_that_cannot_fit_in_memory_is_refused(monkeypatch):
    small = psutil.virtual_memory()._replace(total=10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: small)
    with pytest.raises(fac.FacError, match="needs about 5 GB of memory, and this machine has 1 GB"):
        fac.Learner().learn(blobs(range(100), each=500, width=4)[0], k=5000)


@pytest.mark.parametrize("method", ["graph", "fac"])
def test_sessions_in_a_relay_end_as_they_do_one_by_one(imported, method):
    options = {"method": method, "settings": {"head.min_steps": 40} if method == "fac" else {}}
    shutil.copytree("features", "singly")
    fac.discover(**options)
    for session in range(3):
        fac.discover(session, store="singly", **options)
    assert fac.export("all") == fac.export("all", store="singly")
    stores = Store("features"), Store("singly")
    np.testing.assert_equal(*(own.results.state(own.existing_run(None)[1].steps) for own in stores))


@pytest.mark.parametrize("step", ["prepare_lesson", "learn_head"])
def test_a_session_that_fails_in_a_relay_costs_none_before_it(imported, monkeypatch, step):
    real = getattr(execution, step)

    def failing(*arguments, **named):
        if named.get("context", arguments[-1]).session == 1:
            raise fac.FacError("no")
        return real(*arguments, **named)

    threads = threadpool_info()
    monkeypatch.setattr(execution, step, failing)
    assert imported.attempt("discover").status == 1
    assert (fac.status().runs[0].last_session, len(list(Path("features/results").iterdir()))) == (0, 1)
    assert all(own in threadpool_info() for own in threads)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), min_size=1, max_size=40))
def test_chains_of_frames_are_joined_as_scipy_joins_them(links):
    own, other = np.array(links).T
    expected = connected_components(coo_array((np.ones(len(own)), (own, other)), shape=(30, 30)), directed=False)[1]
    np.testing.assert_array_equal(_components(30, own, other), expected)
