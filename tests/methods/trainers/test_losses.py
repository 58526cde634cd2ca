"""Each trainer's loss against its formula, written out with loops."""

from math import acos, cos, exp, log

import numpy as np
import pytest
import torch
from conftest import SEED
from formulas import CLASSES, COLUMNS, COSINES, FEATURES, ROWS, cross_entropy, softmax
from sklearn.metrics.pairwise import cosine_similarity

from fac.compute.vectors import l2_normalise
from fac.methods.descent import losses as proxy_losses
from fac.methods.descent.sgd import Minibatches
from fac.methods.inputs.images import Images
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.trainers.continual import FRoST, LwF, TrainingStep


def proxy_loss(function):
    return function(torch.tensor(COSINES), torch.tensor(CLASSES)).item()


def test_proxy_anchor_is_equation_1():
    pull = [log(1 + sum(exp(-32 * (COSINES[i, p] - 0.1)) for i in ROWS if CLASSES[i] == p)) for p in set(CLASSES)]
    push = [log(1 + sum(exp(32 * (COSINES[i, p] + 0.1)) for i in ROWS if CLASSES[i] != p)) for p in COLUMNS]
    assert proxy_loss(proxy_losses.proxy_anchor) == pytest.approx(sum(pull) / 3 + sum(push) / 4)


def test_arcface_adds_its_margin_to_the_angle():
    logits = [[cos(acos(COSINES[i, p]) + 0.5 * (p == CLASSES[i])) for p in COLUMNS] for i in ROWS]
    expected = np.mean([-log(softmax(logits[i], 1 / 64)[CLASSES[i]]) for i in ROWS])
    assert proxy_loss(proxy_losses.arcface) == pytest.approx(expected)


def test_proxy_nca_is_a_softmax_of_squared_distances():
    embeddings, proxies = l2_normalise(FEATURES), l2_normalise(np.random.default_rng(1).normal(size=(4, 3)))
    distances = [[-np.square(row - proxy).sum() for proxy in proxies] for row in embeddings]
    expected = np.mean([-log(softmax(distances[i], 1 / 9)[CLASSES[i]]) for i in ROWS])
    cosines = proxy_losses.cosines_to(torch.tensor(FEATURES), 3 * torch.tensor(proxies))
    assert proxy_losses.proxy_nca(cosines, torch.tensor(CLASSES)).item() == pytest.approx(expected)


def test_distillation_is_the_mean_distance_moved():
    now, before = torch.tensor([[2.0, 0], [0, 3]]), torch.tensor([[0, 5.0], [0, 1]])
    assert proxy_losses.feature_distillation(now, before).item() == pytest.approx(2**0.5 / 2)


@pytest.fixture
def step():
    random = np.random.default_rng(1)
    arrays = FEATURES, random.normal(size=(4, 3)), random.normal(size=(6, 3)), random.normal(size=(2, 3))
    return TrainingStep(*(torch.tensor(array, dtype=torch.float32) for array in arrays), torch.tensor(CLASSES), 1.0)


def test_lwf_distils_the_old_categories_alone(step):
    now, then = (
        cosine_similarity(FEATURES, step.weights[:2]),
        cosine_similarity(step.earlier_features, step.earlier_weights),
    )
    expected = np.mean([cross_entropy(softmax(then[i], 0.2), softmax(now[i], 0.2)) for i in ROWS])
    assert sum(LwF().retention_losses(step, None, None)).item() == pytest.approx(expected, rel=1e-4)


def test_frost_distils_features_and_teaches_its_joint_head(step):
    old = FEATURES[:1].astype(np.float32)  # one category without spread, so that every replayed row is this one
    gaussians = GaussianMemory().update(None, old, np.zeros(1, int))
    chances = [softmax(row, 0.1) for row in cosine_similarity(FEATURES, step.weights)]
    earlier = step.earlier_features.numpy()
    moved = np.linalg.norm(FEATURES / np.linalg.norm(FEATURES) - earlier / np.linalg.norm(earlier))  # of whole batches
    expected = [10 * moved, 0.05 * np.mean([-log(chances[i][CLASSES[i]]) for i in ROWS]), -log(chances[0][0])]
    losses = FRoST().retention_losses(step, gaussians, Minibatches(Images(old[None]), "cpu", SEED))
    assert [loss.item() for loss in losses] == pytest.approx(expected, rel=1e-3, abs=1e-5)
