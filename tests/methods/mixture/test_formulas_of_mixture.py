"""The mixture's quick formulas give what the slow, literal ones do."""

import numpy as np
import pytest
from conftest import blobs

from fac.compute.engines import CpuEngine
from fac.compute.vectors import l2_normalise
from fac.learner.revisit.renumber import renumber
from fac.methods.grouping.bursts import Bursts
from fac.methods.mixture.bursts import ImageTable, observe
from fac.methods.mixture.geometry import Geometry
from fac.methods.mixture.mixture import Mixture
from fac.methods.mixture.partition import Partition


def test_a_logit_is_the_formula_with_the_row_left_out():
    features, classes = blobs(range(3), each=12, noise=1)
    rows, partition = l2_normalise(features), Partition.of(classes, np.arange(36) % 3)
    mixture = Mixture.of(rows, partition, 25)
    found = mixture.logits(mixture.cosines(rows, partition.components))
    for row, x in enumerate(rows):
        others = np.arange(36) != row
        for category in range(3):
            total, size = rows[others & (classes == category)].sum(0), 12
            components = np.unique(partition.components[classes == category])
            pulled = [
                rows[others & (partition.components == component)].sum(0) + 3 * total / size for component in components
            ]
            weights = np.sqrt(np.bincount(partition.components)[components])
            of_components = np.log(weights / weights.sum() @ np.exp(25 * (l2_normalise(np.array(pulled)) @ x - 1)))
            expected = 0.65 * of_components + 0.35 * 25 * l2_normalise(total) @ x + np.log(size)
            assert found[category, row] == pytest.approx(expected, abs=1e-3)


def test_the_cosine_between_two_samples_of_a_class_is_about_one_however_small_they_are():
    rows = l2_normalise(blobs([0], each=408, noise=1, width=400)[0])
    parts = np.split(rows, [4, 8, 208])
    geometry = Geometry(np.stack([part.sum(0) for part in parts]), np.array([4, 4, 200, 200], np.float32))
    assert l2_normalise(parts[0].sum(0)) @ l2_normalise(parts[1].sum(0)) < 0.85
    assert [geometry.cosines[0, 1], geometry.cosines[2, 3]] == pytest.approx([1, 1], abs=0.06)


def test_a_burst_and_its_copies_in_other_batches_are_one_row_unless_their_labels_differ():
    features = l2_normalise(blobs(range(2), each=10)[0])
    labels = np.r_[np.arange(20) % 2, -1, -1, -1, -1]
    other = l2_normalise(blobs([7], each=2)[0])
    images = ImageTable(
        features=np.vstack([features, features[5], features[6], other]),
        labels=labels,
        groups=np.r_[0, 0, 2:22, 22, 22],
        batches=(labels < 0).astype(int),
        sites=np.zeros(24),
        times=np.full(24, np.nan),
        previous=np.full(24, -1),
    )
    observed, rows = observe(images, Bursts(closeness=0.001), CpuEngine())
    assert rows.tolist() == [*range(20), 5, 6, 20, 20]
    assert (observed.labels[rows][20:].tolist(), observed.frames[20]) == ([1, 0, -1, -1], 2)


def test_an_id_stays_with_most_of_its_images_and_one_that_goes_points_at_them():
    before = np.repeat([3, 3, 5, 6, 8], [10, 4, 6, 2, 9])
    after = np.repeat([2, 1, 3, 3, 0], [10, 4, 6, 2, 9])
    ids, merges = renumber(np.array([0, -1, -1, -1]), np.arange(4), before, after, issued=9)
    assert (ids.tolist(), merges.tolist()) == ([0, 9, 3, 5], [[6, 5], [8, 0]])
