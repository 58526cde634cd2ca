"""Each loss and head against its formula, written out with loops, or against another library."""

from math import acos, cos, exp, log

import numpy as np
import pytest
import torch
from conftest import blobs
from scipy.spatial.distance import mahalanobis
from sklearn.cluster import AffinityPropagation as TheirAffinity
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity

from fac.compute.engines import CpuEngine
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.methods.clustering import objectives
from fac.methods.clustering.affinity import AffinityPropagation
from fac.methods.heads.fecam import FeCAM
from fac.methods.heads.prototype import CosineHead, NearestMean
from fac.methods.heads.ranpac import RanPAC, best_ridge
from fac.methods.memory.gaussians import GaussianMemory
from fac.methods.novelty.proxy import ProxySplitter
from fac.methods.novelty.scores import SIGNS, Contest
from fac.methods.protocols import Context, Task
from fac.methods.trainers import losses as proxy_losses
from fac.methods.trainers.continual import FRoST, LwF, TrainingStep
from fac.methods.trainers.images import Images
from fac.methods.trainers.sgd import Source
from fac.methods.whitening.projection import Projection, Prototypes

RANDOM = np.random.default_rng(0)
COSINES, OTHERS, FEATURES = (
    RANDOM.uniform(-0.9, 0.9, (6, 4)),
    RANDOM.uniform(-0.9, 0.9, (6, 4)),
    RANDOM.normal(size=(6, 3)),
)
CLASSES = [0, 0, 1, 2, 2, 2]  # the last proxy has no row
ROWS, COLUMNS = range(6), range(4)


@pytest.fixture
def context():
    return Context(0, 0, CpuEngine())


def softmax(row, temperature=1.0):
    return np.array([exp(value / temperature) / sum(exp(other / temperature) for other in row) for value in row])


def cross_entropy(target, predicted):
    return -sum(q * log(p) for q, p in zip(target, predicted, strict=True))


def proxy_loss(function):
    return function(torch.tensor(COSINES), torch.tensor(CLASSES)).item()


def objective_loss(objective, done=1.0):
    return objective.loss(*map(torch.tensor, (COSINES, OTHERS, FEATURES)), done).item()


def test_proxy_anchor_is_equation_1():
    pull = [log(1 + sum(exp(-32 * (COSINES[i, p] - 0.1)) for i in ROWS if CLASSES[i] == p)) for p in set(CLASSES)]
    push = [log(1 + sum(exp(32 * (COSINES[i, p] + 0.1)) for i in ROWS if CLASSES[i] != p)) for p in COLUMNS]
    assert proxy_loss(proxy_losses.proxy_anchor) == pytest.approx(sum(pull) / 3 + sum(push) / 4)


def test_arcface_adds_its_margin_to_the_angle():
    logits = [[cos(acos(COSINES[i, p]) + 0.5 * (p == CLASSES[i])) for p in COLUMNS] for i in ROWS]
    expected = np.mean([-log(softmax(logits[i], 1 / 64)[CLASSES[i]]) for i in ROWS])
    assert proxy_loss(proxy_losses.arcface) == pytest.approx(expected)


def test_proxy_nca_is_a_softmax_of_squared_distances():
    embeddings, proxies = l2_normalise(FEATURES), l2_normalise(RANDOM.normal(size=(4, 3)))
    distances = [[-np.square(row - proxy).sum() for proxy in proxies] for row in embeddings]
    expected = np.mean([-log(softmax(distances[i], 1 / 9)[CLASSES[i]]) for i in ROWS])
    cosines = proxy_losses.cosines_to(torch.tensor(FEATURES), 3 * torch.tensor(proxies))
    assert proxy_losses.proxy_nca(cosines, torch.tensor(CLASSES)).item() == pytest.approx(expected)


def test_distillation_is_the_mean_distance_moved():
    now, before = torch.tensor([[2.0, 0], [0, 3]]), torch.tensor([[0, 5.0], [0, 1]])
    assert proxy_losses.drift(now, before).item() == pytest.approx(2**0.5 / 2)


def test_the_pairwise_loss_is_equation_1():
    nearest = (cosine_similarity(FEATURES) - 3 * np.eye(6)).argmax(1)
    one, other = ([softmax(row, 0.1) for row in view] for view in (COSINES, OTHERS))
    mean = np.mean(one, 0)
    expected = np.mean([-log(one[i] @ other[nearest[i]]) for i in ROWS]) - 2 * cross_entropy(mean, mean)
    assert objective_loss(objectives.Pairwise(entropy=2)) == pytest.approx(expected)


def transport(cosines, iterations):
    plan = np.exp(cosines / 0.05)
    for _ in range(iterations):
        plan /= plan.sum(0) * 4
        plan /= plan.sum(1, keepdims=True) * 6
    return 6 * plan


def test_self_labelling_is_equation_2_with_swapped_views():
    pairs = [(COSINES, transport(OTHERS, 3)), (OTHERS, transport(COSINES, 3))]
    expected = np.mean([cross_entropy(targets[i], softmax(view[i], 0.1)) for view, targets in pairs for i in ROWS])
    assert objective_loss(objectives.SelfLabelling()) == pytest.approx(expected)
    np.testing.assert_allclose(objectives.sinkhorn(torch.tensor(COSINES), 200).sum(0), 6 / 4)


def test_self_distillation_is_equation_4_with_the_entropy_subtracted():
    pairs = [(view[i], other[i]) for view, other in [(COSINES, OTHERS), (OTHERS, COSINES)] for i in ROWS]
    mean = np.mean([softmax(row, 0.1) for row, _ in pairs], 0)
    expected = np.mean([cross_entropy(softmax(other, 0.05), softmax(row, 0.1)) for row, other in pairs])
    assert objective_loss(objectives.SelfDistillation()) == pytest.approx(expected - 2 * cross_entropy(mean, mean))


def test_rank_statistics_pairs_rows_with_the_same_largest_features():
    tops = [set(np.argsort(row)[-2:]) for row in FEATURES]
    one, other = (np.array([softmax(row, 0.5) for row in view]) for view in (COSINES, OTHERS))
    chances = [one[i] @ other[j] if tops[i] == tops[j] else 1 - one[i] @ other[j] for i in ROWS for j in ROWS]
    expected = -np.log(chances).mean() + 5 * exp(-5) * np.square(one - other).mean()
    assert objective_loss(objectives.RankStatistics(top=2, temperature=0.5), done=0) == pytest.approx(expected)


@pytest.fixture
def step():
    arrays = FEATURES, RANDOM.normal(size=(4, 3)), RANDOM.normal(size=(6, 3)), RANDOM.normal(size=(2, 3))
    return TrainingStep(*(torch.tensor(array, dtype=torch.float32) for array in arrays), torch.tensor(CLASSES), 1.0)


def test_lwf_distils_the_old_categories_alone(step):
    now, then = (
        cosine_similarity(FEATURES, step.weights[:2]),
        cosine_similarity(step.earlier_features, step.earlier_weights),
    )
    expected = np.mean([cross_entropy(softmax(then[i], 0.2), softmax(now[i], 0.2)) for i in ROWS])
    assert sum(LwF().retention(step, None, None)).item() == pytest.approx(expected, rel=1e-4)


def test_frost_distils_features_and_teaches_its_joint_head(step, context):
    old = FEATURES[:1].astype(np.float32)  # one category without spread, so that every replayed row is this one
    task = Task(Images(old[None]), None, None, GaussianMemory().update(None, old, np.zeros(1, int)), None)
    chances = [softmax(row, 0.1) for row in cosine_similarity(FEATURES, step.weights)]
    moved = np.linalg.norm(l2_normalise(FEATURES) - l2_normalise(step.earlier_features.numpy()), axis=1).mean()
    expected = [10 * moved, np.mean([-log(chances[i][CLASSES[i]]) for i in ROWS]), -log(chances[0][0])]
    losses = FRoST().retention(step, task, Source(task.images, context))
    assert [loss.item() for loss in losses] == pytest.approx(expected, rel=1e-3, abs=1e-5)


def learnt(head, context, width=12):
    """The head after two sessions, and all their rows."""
    rows, truth = blobs(range(5), each=9, width=width, noise=0.8)
    rows, gaussians, state = l2_normalise(rows), None, {}
    for own in (truth < 3, truth >= 3):
        gaussians = GaussianMemory().update(gaussians, rows[own], truth[own])
        state = head.fit(state, gaussians, rows[own], truth[own], truth[own] < 3, context)
    return state, gaussians, rows, truth


def assert_softmax_of(head, state, gaussians, rows, scores):
    expected = torch.tensor(state["sharpness"] * scores).softmax(1)
    np.testing.assert_allclose(head.classifier(state, gaussians)(rows, None).probabilities, expected, atol=1e-3)


def test_the_nearest_mean_is_by_cosine(context):
    state, gaussians, rows, truth = learnt(NearestMean(), context)
    scores = cosine_similarity(rows, [rows[truth == name].mean(0) for name in range(5)])
    assert_softmax_of(NearestMean(), state, gaussians, rows, scores)


@pytest.mark.parametrize("width", [4, 20])
def test_fecam_is_the_mahalanobis_distance_under_shrunk_correlations(context, width):
    _, gaussians, rows, truth = learnt(FeCAM(), context, width)
    expected = np.empty((len(rows), 5))
    for name in range(5):
        covariance = np.cov(rows[truth == name].T)
        covariance += 0.5 * covariance.diagonal().mean() * np.eye(width)
        inverse = np.linalg.inv(covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal())))
        expected[:, name] = [
            -(mahalanobis(row, l2_normalise(rows[truth == name].mean(0)), inverse) ** 2) for row in rows
        ]
    np.testing.assert_allclose(FeCAM(shrinkage=0.5).scorer(gaussians)(rows), expected, rtol=1e-3, atol=1e-4)


def test_ranpac_is_ridge_regression_on_all_sessions_at_once(context):
    head = RanPAC(width=60, ridge=3)
    state, gaussians, rows, truth = learnt(head, context)
    hidden = np.maximum(rows @ state["projection"], 0)
    scores = Ridge(3, fit_intercept=False).fit(hidden, np.eye(5)[truth]).predict(hidden)
    assert_softmax_of(head, state, gaussians, rows, scores)


def test_ranpac_chooses_the_ridge_that_is_best_on_the_last_fifth():
    hidden, truth = blobs(range(4), width=50, noise=4)
    targets, hidden = np.eye(4)[truth], hidden.astype(np.float64)

    def error(ridge):
        return np.square(
            Ridge(ridge, fit_intercept=False).fit(hidden[:64], targets[:64]).predict(hidden[64:]) - targets[64:]
        ).mean()

    assert 1 < best_ridge(hidden, targets) == min(10.0 ** np.arange(-8, 9), key=error) < 1e8


def test_the_cosine_heads_gradient_is_that_of_its_loss():
    weights, inputs = torch.tensor(l2_normalise(RANDOM.normal(size=(4, 3))), requires_grad=True), l2_normalise(FEATURES)
    logits = torch.tensor(inputs) @ (weights / weights.norm(dim=1, keepdim=True)).T / 0.1
    torch.nn.functional.cross_entropy(logits, torch.tensor(CLASSES)).backward()
    np.testing.assert_allclose(
        CosineHead().gradient(weights.detach().numpy(), inputs, CLASSES), weights.grad, atol=1e-9
    )


def test_affinity_propagation_finds_what_scikit_learn_finds(context):
    rows = l2_normalise(blobs(range(9), noise=1.2)[0])
    theirs = TheirAffinity(random_state=0).fit_predict(rows.astype(np.float64))
    assert adjusted_rand_score(AffinityPropagation().find(rows, context), theirs) == 1
    assert context.notes == []


def test_affinity_propagation_that_does_not_converge_is_no_result(context):
    with pytest.raises(FacError, match="did not converge"):
        AffinityPropagation(iterations=5).find(blobs(range(9))[0], context)


def test_affinity_propagation_says_when_it_took_another_attempt(context):
    # On a ring every row is as good an exemplar as the next.
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    clusters = AffinityPropagation().find(np.column_stack([np.cos(angles), np.sin(angles)]), context)
    assert 2 < len(set(clusters)) < 10
    assert "did not converge as it was set" in context.notes[0]


def test_affinity_propagation_says_when_it_took_a_sample(context):
    rows, truth = blobs(range(6), each=50)
    assert adjusted_rand_score(AffinityPropagation(most_rows=100).find(rows, context), truth) == 1
    assert "among 100 of them" in context.notes[0]


@pytest.mark.parametrize("fine", [False, True])
def test_the_fine_split_mends_what_the_threshold_gets_wrong(fine):
    # Column 0 is the cosine to the proxy, and is misleading in 10 rows. The others tell old from new.
    is_new, random = np.arange(200) >= 100, np.random.default_rng(0)
    cosines = np.where(is_new, -0.4, 0.4) + 0.08 * random.standard_normal(200)
    cosines[95:105] = np.where(is_new[95:105], 0.02, -0.02)
    rest = l2_normalise(np.eye(8)[is_new.astype(int)] + 0.1 * random.standard_normal((200, 8)))
    rows = np.column_stack([cosines, rest * np.sqrt(1 - cosines[:, None] ** 2)]).astype(np.float32)
    context, known = (
        Context(0, 1, CpuEngine(), prototypes=np.eye(9)[:1]),
        GaussianMemory().update(None, rows, np.zeros(200, int)),
    )

    split = ProxySplitter(fine=fine).split(
        {}, rows, known, None, lambda mask, k: np.zeros(mask.sum(), int), None, context
    )
    assert (split.categories != is_new).sum() == (0 if fine else 10)


def test_a_cluster_is_not_doubted_for_being_one_of_many():
    (known, classes), (rows, clusters) = blobs(range(3), each=50), blobs(range(3, 153), each=10)
    view = Projection(np.zeros(32, np.float32))
    contest = Contest(
        l2_normalise(rows), Prototypes.of(GaussianMemory().update(None, l2_normalise(known), classes), view), 30
    )
    assert np.abs(contest.signs(clusters - 3)[:, SIGNS.index("excess")]).max() < 0.1
