"""Each head against its formula, or against another library."""

import numpy as np
import pytest
import torch
from conftest import SEED, blobs
from formulas import CLASSES, FEATURES
from scipy.spatial.distance import mahalanobis
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

from fac.compute.vectors import l2_normalise
from fac.methods.heads.fecam import FeCAM
from fac.methods.heads.linear import LinearHead
from fac.methods.heads.prototype import CosineHead, NearestMean
from fac.methods.heads.ranpac import RanPAC, choose_ridge
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.protocols import TrainingSet


def learnt(head, width=12):
    """The head after two sessions, and all their rows."""
    rows, truth = blobs(range(5), each=9, width=width, noise=0.8)
    rows, gaussians, state = l2_normalise(rows), None, {}
    for session in (truth < 3, truth >= 3):
        gaussians = GaussianMemory().update(gaussians, rows[session], truth[session])
        state = head.fit(state, TrainingSet(rows[session], truth[session], truth[session] < 3, gaussians), SEED)
    return state, gaussians, rows, truth


def assert_softmax_of(head, state, gaussians, rows, scores):
    expected = torch.tensor(state["sharpness"] * scores).softmax(1)
    np.testing.assert_allclose(head.classifier(state, gaussians)(rows, None).probabilities, expected, atol=1e-3)


def test_the_nearest_mean_is_by_cosine():
    state, gaussians, rows, truth = learnt(NearestMean())
    scores = cosine_similarity(rows, [rows[truth == name].mean(0) for name in range(5)])
    assert_softmax_of(NearestMean(), state, gaussians, rows, scores)


@pytest.mark.parametrize("width", [4, 20])
def test_fecam_is_the_mahalanobis_distance_under_shrunk_correlations(width):
    _, gaussians, rows, truth = learnt(FeCAM(), width)
    expected = np.empty((len(rows), 5))
    for name in range(5):
        covariance = np.cov(rows[truth == name].T)
        covariance += 0.5 * covariance.diagonal().mean() * np.eye(width)
        inverse = np.linalg.inv(covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal())))
        expected[:, name] = [
            -(mahalanobis(row, l2_normalise(rows[truth == name].mean(0)), inverse) ** 2) for row in rows
        ]
    np.testing.assert_allclose(FeCAM(shrinkage=0.5).build_scorer(gaussians)(rows), expected, rtol=1e-3, atol=1e-4)


def test_ranpac_is_ridge_regression_on_all_sessions_at_once():
    head = RanPAC(width=60, ridge=3)
    state, gaussians, rows, truth = learnt(head)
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

    assert 1 < choose_ridge(hidden, targets) == min(10.0 ** np.arange(-8, 9), key=error) < 1e8


def test_the_cosine_head_keeps_old_categories_beside_a_large_session():
    rows, truth = blobs(range(4), each=1500, width=12, noise=2)
    rows, gaussians, states = l2_normalise(rows), None, [{}]
    for session in (truth < 2, truth >= 2):
        gaussians = GaussianMemory().update(gaussians, rows[session], truth[session])
        data = TrainingSet(rows[session], truth[session], truth[session] < 2, gaussians)
        states.append(CosineHead(batch_size=60, epochs=3).fit(states[-1], data, SEED))
    shares = np.bincount((rows @ states[-1]["weights"].T).argmax(1)) / len(rows)
    np.testing.assert_allclose(shares, 0.25, atol=0.03)


def test_the_cosine_heads_gradient_is_that_of_its_loss():
    weights, inputs = (
        torch.tensor(l2_normalise(np.random.default_rng(1).normal(size=(4, 3))), requires_grad=True),
        l2_normalise(FEATURES),
    )
    logits = torch.tensor(inputs) @ (weights / weights.norm(dim=1, keepdim=True)).T / 0.1
    torch.nn.functional.cross_entropy(logits, torch.tensor(CLASSES)).backward()
    np.testing.assert_allclose(
        CosineHead().compute_gradient(weights.detach().numpy(), inputs, CLASSES), weights.grad, atol=1e-9
    )


@pytest.mark.parametrize("logit_norm", [True, False])
def test_the_linear_heads_gradient_is_that_of_the_papers_loss(logit_norm):
    random = np.random.default_rng(0)
    state = {"weights": random.standard_normal((5, 8)), "bias": random.standard_normal(5)}
    inputs, targets = random.standard_normal((12, 8)), random.integers(5, size=12)
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in state.items()}
    logits = torch.tensor(inputs) @ tensors["weights"].T + tensors["bias"]
    logits = logits / (0.1 * (logits.norm(dim=1, keepdim=True) if logit_norm else 1))
    torch.nn.functional.cross_entropy(logits, torch.tensor(targets)).backward()

    for name, gradient in LinearHead(logit_norm=logit_norm).compute_gradients(state, inputs, targets).items():
        np.testing.assert_allclose(gradient, tensors[name].grad, atol=1e-6)
