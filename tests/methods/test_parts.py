"""One suite for each role, which runs every part in the registry."""

from dataclasses import is_dataclass
from functools import partial

import numpy as np
import pytest
from conftest import SEED, as_points, blobs, no_notes
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from fac.compute.engines import CpuEngine
from fac.compute.vectors import l2_normalise
from fac.methods.clustering.kmeans import KMeans
from fac.methods.clustering.objectives import Objective
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.presets import PRESETS, build_method
from fac.methods.protocols import NoveltyTask, TrainingSet
from fac.methods.registry import ROLES, find_part
from fac.methods.whitening.prototypes import Prototypes
from fac.methods.whitening.whitened import WhitenedMetric

seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)


def parts(role, but=None):
    """Those left out need a trainer or a clusterer beside them, and are run in test_default_method.py."""
    return [find_part(role, name).kind for name in ROLES[role] if name != but]


@pytest.mark.parametrize("part", [part for role in ROLES for part in parts(role)])
def test_a_part_is_its_frozen_settings(part):
    assert is_dataclass(part)
    assert hash(part()) == hash(part())


@pytest.mark.parametrize("name", PRESETS)
def test_a_method_is_rebuilt_from_its_settings_as_text(name):
    method = build_method(name)
    texts = {key: "null" if value is None else str(value) for key, value in method.settings.items()}
    assert build_method(name, texts) == method


@pytest.mark.parametrize("part", parts("grouper"))
def test_a_grouper_leaves_ordinary_rows_apart(part):
    rows = l2_normalise(blobs(range(5))[0])
    assert sorted(part().group(rows, [""] * 100, None, CpuEngine())) == list(range(100))


@pytest.mark.parametrize("part", parts("metric"))
def test_a_metric_keeps_classes_apart(part):
    known, truth = blobs(range(5))
    rows, classes = blobs(range(5, 10))
    for gaussians in (None, GaussianMemory().update(None, l2_normalise(known), truth)):
        seen = part().projection(gaussians, l2_normalise(rows))(l2_normalise(rows))
        cosines, same = seen @ seen.T, classes[:, None] == classes
        assert cosines[same].min() > cosines[~same].max()


@pytest.mark.parametrize("name", sorted(ROLES["splitter"].keys() - {"proxy"}))
def test_a_splitter_returns_known_rows_and_clusters_the_others(name):
    part = partial(find_part("splitter", name).kind, **{"share": 3 / 7} if name == "share" else {})
    known, truth = blobs(range(8))
    # Happy's makes a cluster for every class so far, so all must return. VB-CGCD's needs most rows to be new.
    classes = {"centroids": range(11), "relabelling": [6, 7, *[8, 9, 10] * 4]}.get(name, range(4, 11))
    gaussians, (rows, classes) = GaussianMemory().update(None, l2_normalise(known), truth), blobs(classes, seed=1)

    features = l2_normalise(rows)
    projection = WhitenedMetric().projection(gaussians, features)
    prototypes, k = Prototypes.of(gaussians, projection), None if name == "evidence" else 3
    task = NoveltyTask(features, projection, projection(features), prototypes, None, k, "cpu", gaussians)

    def cluster(mask, k):
        return KMeans().cluster(as_points(task.projected[mask]), k or mask.sum() // 20, SEED, no_notes)

    found = part().split({}, task, cluster, SEED, no_notes)
    np.testing.assert_array_equal(found.categories[classes < 8], classes[classes < 8])
    assert set(found.categories[classes >= 8]) == {8, 9, 10}
    assert adjusted_rand_score(classes, found.categories) == 1


@pytest.mark.parametrize("part", parts("clusterer"))
def test_a_clusterer_recovers_classes_and_leaves_no_cluster_empty(part):
    features, truth = blobs(range(25), each=8)
    clusters = part().cluster(as_points(features), 25, SEED, [].append)
    # Gradient descent from random weights ends in a local optimum.
    assert adjusted_rand_score(truth, clusters) >= (0.6 if issubclass(part, Objective) else 1)
    np.testing.assert_array_equal(clusters, part().cluster(as_points(features), 25, SEED, [].append))
    for n, k in [(1, 1), (10, 1), (10, 9), (10, 10)]:
        assert set(part().cluster(as_points(features[:n]), k, SEED, [].append)) == set(range(k))


@pytest.mark.parametrize("part", parts("counter", but="none"))
@pytest.mark.parametrize("classes", [1, 4, 20])
def test_a_counter_counts(part, classes):
    features, truth = blobs(range(10))
    state = part().calibrate(as_points(features), truth, SEED)
    estimate = part().count(state, as_points(blobs(range(50, 50 + classes))[0]), SEED)
    # A merge distance is the largest that session 0 needed, so a later session passes it a few times by chance.
    assert abs(estimate.k - classes) <= max(1, classes // (5 if part.__name__ == "MergeDistance" else 10))


@pytest.mark.parametrize("part", parts("memory"))
@seeded
@given(seed=st.integers(0, 999), cut=st.integers(3, 29))
def test_a_memory_takes_rows_in_any_batches(part, seed, cut):
    rows, classes = part().prepare(np.random.default_rng(seed).standard_normal((30, 6), np.float32)), np.arange(30) % 3
    memory = part().update(part().update(None, rows[:cut], classes[:cut]), rows[cut:], classes[cut:])
    for category, factor in enumerate(memory.factors):
        members = rows[classes == category]
        np.testing.assert_allclose(memory.means[category], members.mean(0), atol=1e-5)
        np.testing.assert_allclose(factor.T @ factor, np.cov(members.T), atol=1e-5)
    offsets = rows - memory.means[classes]
    np.testing.assert_allclose(memory.scatter, offsets.T @ offsets, atol=1e-5)
    np.testing.assert_allclose(memory.spreads, np.bincount(classes, np.square(offsets).sum(1)), atol=1e-5)


@pytest.mark.parametrize("part", parts("head", but="trained"))
def test_a_head_keeps_old_categories_without_their_rows(part):
    gaussians, state = None, {}
    for classes in (range(2), range(2, 9)):
        rows, truth = blobs(classes)
        gaussians = GaussianMemory().update(gaussians, l2_normalise(rows), truth)
        state = part().fit(state, TrainingSet(l2_normalise(rows), truth, truth < 2, gaussians), SEED)
    rows, truth = blobs(range(9), seed=1)
    probabilities = part().classifier(state, gaussians)(l2_normalise(rows), None).probabilities
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(probabilities.argmax(1), truth)
