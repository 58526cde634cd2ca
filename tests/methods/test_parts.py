"""One suite over every name table, then what is particular to single parts."""

from dataclasses import is_dataclass

import numpy as np
import pytest
import torch
from conftest import blobs
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from fac.compute.engines import CpuEngine
from fac.compute.vectors import l2_normalise
from fac.methods.clustering.kmeans import KMeans
from fac.methods.clustering.objectives import Objective
from fac.methods.counting.merge_distance import merge_distances
from fac.methods.heads.linear import LinearHead
from fac.methods.memory.gaussians import GaussianMemory
from fac.methods.presets import PRESETS, build_method
from fac.methods.protocols import Context
from fac.methods.registry import ROLES, find_part
from fac.methods.whitening.whitened import WhitenedMetric

seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)


def parts(role, but=None):
    """Those left out need a trainer or a clusterer beside them, and are run in test_methods.py."""
    return [find_part(role, name).kind for name in ROLES[role] if name != but]


@pytest.fixture
def context():
    return Context(0, 0, CpuEngine())


@pytest.mark.parametrize("part", [part for role in ROLES for part in parts(role)])
def test_a_part_is_its_frozen_settings(part):
    assert is_dataclass(part)
    assert hash(part()) == hash(part())


@pytest.mark.parametrize("name", PRESETS)
def test_a_method_is_rebuilt_from_its_settings_as_text(name):
    method = build_method(name)
    assert build_method(name, {key: str(value) for key, value in method.settings.items()}) == method


@pytest.mark.parametrize("part", parts("grouper"))
def test_a_grouper_leaves_ordinary_rows_apart(part, context):
    rows = l2_normalise(blobs(range(5))[0])
    assert sorted(part().group(rows, [""] * 100, None, context)) == list(range(100))


@pytest.mark.parametrize("part", parts("metric"))
def test_a_metric_keeps_classes_apart(part):
    known, truth = blobs(range(5))
    rows, classes = blobs(range(5, 10))
    for gaussians in (None, GaussianMemory().update(None, l2_normalise(known), truth)):
        seen = part().projection(gaussians, l2_normalise(rows))(l2_normalise(rows))
        cosines, same = seen @ seen.T, classes[:, None] == classes
        assert cosines[same].min() > cosines[~same].max()


@pytest.mark.parametrize("part", parts("splitter", but="proxy"))
def test_a_splitter_returns_known_rows_and_clusters_the_others(part, context):
    known, truth = blobs(range(8))
    gaussians, (rows, classes) = GaussianMemory().update(None, l2_normalise(known), truth), blobs(range(4, 11), seed=1)

    view = WhitenedMetric().projection(gaussians, l2_normalise(rows))

    def propose(chosen, k):
        return KMeans().cluster(view(l2_normalise(rows))[chosen], k or chosen.sum() // 20, context)

    found = part().split({}, l2_normalise(rows), gaussians, view, propose, None, context)
    np.testing.assert_array_equal(found.categories[classes < 8], classes[classes < 8])
    assert set(found.categories[classes >= 8]) == {8, 9, 10}
    assert adjusted_rand_score(classes, found.categories) == 1


@pytest.mark.parametrize("part", parts("clusterer"))
def test_a_clusterer_recovers_classes_and_leaves_no_cluster_empty(part, context):
    features, truth = blobs(range(25), each=8)
    clusters = part().cluster(features, 25, context)
    # Gradient descent from random weights ends in a local optimum.
    assert adjusted_rand_score(truth, clusters) >= (0.6 if issubclass(part, Objective) else 1)
    np.testing.assert_array_equal(clusters, part().cluster(features, 25, context))
    for k in (1, 9, 10):
        assert set(part().cluster(features[:10], k, context)) == set(range(k))


@pytest.mark.parametrize("part", parts("counter", but="none"))
@pytest.mark.parametrize("classes", [1, 4, 20])
def test_a_counter_counts(part, classes, context):
    state = part().calibrate(*blobs(range(10)), context)
    assert abs(part().count(state, blobs(range(50, 50 + classes))[0], context) - classes) <= max(1, classes // 10)


@pytest.mark.parametrize("part", parts("memory"))
@seeded
@given(seed=st.integers(0, 999), cut=st.integers(3, 29))
def test_a_memory_takes_rows_in_any_batches(part, seed, cut):
    rows, classes = part().prepare(np.random.default_rng(seed).standard_normal((30, 6), np.float32)), np.arange(30) % 3
    memory = part().update(part().update(None, rows[:cut], classes[:cut]), rows[cut:], classes[cut:])
    for category, factor in enumerate(memory.factors):
        own = rows[classes == category]
        np.testing.assert_allclose(memory.means[category], own.mean(0), atol=1e-5)
        np.testing.assert_allclose(factor.T @ factor, np.cov(own.T), atol=1e-5)
    offsets = rows - memory.means[classes]
    np.testing.assert_allclose(memory.scatter, offsets.T @ offsets, atol=1e-5)
    np.testing.assert_allclose(memory.spreads, np.bincount(classes, np.square(offsets).sum(1)), atol=1e-5)


@pytest.mark.parametrize("part", parts("head", but="trained"))
def test_a_head_keeps_old_categories_without_their_rows(part, context):
    gaussians, state = None, {}
    for classes in (range(2), range(2, 9)):
        rows, truth = blobs(classes)
        gaussians = GaussianMemory().update(gaussians, l2_normalise(rows), truth)
        state = part().fit(state, gaussians, l2_normalise(rows), truth, truth < 2, context)
    rows, truth = blobs(range(9), seed=1)
    probabilities = part().classifier(state, gaussians)(l2_normalise(rows), None).probabilities
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(probabilities.argmax(1), truth)


def test_replayed_samples_have_the_stored_covariance():
    rows, truth = blobs([0], width=4, noise=1)
    draws = GaussianMemory().update(None, rows, truth).sample(50_000, np.random.default_rng(0), ridge=0.1)[0]
    np.testing.assert_allclose(np.cov(draws.T), np.cov(rows.T) + 0.1 * np.eye(4), atol=0.03)


@pytest.mark.parametrize("logit_norm", [True, False])
def test_the_linear_heads_gradient_is_that_of_the_papers_loss(logit_norm):
    random = np.random.default_rng(0)
    state = {"weights": random.standard_normal((5, 8)), "bias": random.standard_normal(5)}
    inputs, targets = random.standard_normal((12, 8)), random.integers(5, size=12)
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in state.items()}
    logits = torch.tensor(inputs) @ tensors["weights"].T + tensors["bias"]
    logits = logits / (0.1 * (logits.norm(dim=1, keepdim=True) if logit_norm else 1))
    torch.nn.functional.cross_entropy(logits, torch.tensor(targets)).backward()

    for name, gradient in LinearHead(logit_norm=logit_norm).gradients(state, inputs, targets).items():
        np.testing.assert_allclose(gradient, tensors[name].grad, atol=1e-6)


@seeded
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
