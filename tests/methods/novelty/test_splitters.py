"""Telling new from known, in cases that are worked out by hand."""

import numpy as np
import pytest
from conftest import blobs, no_notes

from fac.compute.vectors import l2_normalise
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.novelty.proxy import ProxySplitter
from fac.methods.novelty.scores import KnownFit, score_novelty
from fac.methods.protocols import NoveltyTask
from fac.methods.seeds import Seed
from fac.methods.whitening.projection import Projection
from fac.methods.whitening.prototypes import Prototypes


@pytest.mark.parametrize("fine", [False, True])
def test_the_fine_split_mends_what_the_threshold_gets_wrong(fine):
    # Column 0 is the cosine to the proxy, and is misleading in 10 rows. The others tell old from new.
    is_new, random = np.arange(200) >= 100, np.random.default_rng(0)
    cosines = np.where(is_new, -0.4, 0.4) + 0.08 * random.standard_normal(200)
    cosines[95:105] = np.where(is_new[95:105], 0.02, -0.02)
    rest = l2_normalise(np.eye(8)[is_new.astype(int)] + 0.1 * random.standard_normal((200, 8)))
    rows = np.column_stack([cosines, rest * np.sqrt(1 - cosines[:, None] ** 2)]).astype(np.float32)
    projection = Projection(np.zeros(9, np.float32))
    prototypes = Prototypes.of(GaussianMemory().update(None, rows, np.zeros(200, int)), projection)
    task = NoveltyTask(rows, projection, rows, prototypes, proxies=np.eye(9)[:1], k=None, device="cpu")

    split = ProxySplitter(fine=fine).split({}, task, lambda mask, k: np.zeros(mask.sum(), int), Seed(0, 1), no_notes)
    assert (split.categories != is_new).sum() == (0 if fine else 10)


def test_a_cluster_is_not_doubted_for_being_one_of_many():
    (known, classes), (rows, clusters) = blobs(range(3), each=50), blobs(range(3, 153), each=10)
    gaussians = GaussianMemory().update(None, l2_normalise(known), classes)
    fit = KnownFit.of(l2_normalise(rows), Prototypes.of(gaussians, Projection(np.zeros(32, np.float32))), 30)
    assert np.abs(score_novelty(fit, clusters - 3).excess).max() < 0.1
