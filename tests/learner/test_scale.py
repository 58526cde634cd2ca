"""The paths that large input takes, with their thresholds lowered, and the limits."""

import numpy as np
import psutil
import pytest
from conftest import SEED, as_points, blobs, no_notes, paint_classes, save_session

import fac
from fac.methods.clustering.kmeans import KMeans


def test_k_means_tries_its_starts_on_a_sample(monkeypatch):
    monkeypatch.setattr("fac.methods.clustering.kmeans.MOST_TRIED", 100)
    monkeypatch.setattr("fac.compute.lloyd.MOST_PAIRS", 3000)
    rows, classes = blobs(range(8), each=100)
    clusters = KMeans().cluster(as_points(rows), 8, SEED, no_notes)
    assert len(set(zip(clusters, classes, strict=True))) == 8


@pytest.mark.parametrize(("method", "returning"), [("graph", 0), ("graph", 4), ("fac", 0)])
def test_a_large_session_is_clustered_on_a_sample(monkeypatch, method, returning):
    monkeypatch.setattr("fac.learner.stages.find_clusters.MOST_CLUSTERED", 400)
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
    monkeypatch.setattr("fac.extraction.unstored_photos.PHOTOS_AT_ONCE", 4)
    in_parts = cli.rows("predict", "later")
    confidences = [[float(row.pop("confidence")) for row in rows] for rows in (in_parts, whole)]
    np.testing.assert_allclose(*confidences, atol=2e-4)  # a table has four decimals
    assert in_parts == whole


def test_input_past_a_limit_is_refused(copied, tiny, monkeypatch):
    np.save("wide.npy", np.ones((2, 8193)))
    assert "the limit is 8,192" in copied.refuses("import", "wide.npy", "--session", 0, "--space", "wide")
    np.save("long.npy", np.ones((1_000_001, 2), np.float16))
    assert "the limit is 1,000,000" in copied.refuses("import", "long.npy", "--session", 0, "--space", "long")
    assert "the limit for one session is 5,000" in copied.refuses("discover", "--k", 5001)
    monkeypatch.setattr("fac.learner.checks.MOST_CATEGORIES", 5)
    assert "limit of 5 categories" in copied.refuses("discover")
    monkeypatch.setattr("fac.core.limits.MOST_IMAGES", 90)
    assert "100 images" in copied.refuses("import", save_session("more.npz", [6], seed=5), "--session", 1)
    photos = paint_classes("known", ["red", "green"], each=46)
    assert "92 images" in copied.refuses("extract", photos, "--session", 0, "--space", "photos", *tiny)


def test_a_session_that_cannot_fit_in_memory_is_refused(monkeypatch):
    small = psutil.virtual_memory()._replace(total=10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: small)
    with pytest.raises(fac.FacError, match="needs about 5 GB of memory, and this machine has 1 GB"):
        fac.Learner().learn(blobs(range(100), each=500, width=4)[0], k=5000)
