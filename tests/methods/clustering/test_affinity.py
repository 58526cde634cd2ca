"""Affinity propagation against scikit-learn's, and what it says when it falls short."""

import numpy as np
import pytest
from conftest import SEED, as_points, blobs, no_notes
from sklearn.cluster import AffinityPropagation as TheirAffinity
from sklearn.metrics import adjusted_rand_score

from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.methods.clustering.affinity import AffinityPropagation


def test_affinity_propagation_finds_what_scikit_learn_finds():
    rows = l2_normalise(blobs(range(9), noise=1.2)[0])
    theirs = TheirAffinity(random_state=0).fit_predict(rows.astype(np.float64))
    assert adjusted_rand_score(AffinityPropagation().find(as_points(rows), SEED, no_notes), theirs) == 1


def test_affinity_propagation_that_does_not_converge_is_no_result():
    with pytest.raises(FacError, match="did not converge"):
        AffinityPropagation(iterations=5).find(as_points(blobs(range(9))[0]), SEED, no_notes)


def test_affinity_propagation_says_when_it_took_another_attempt():
    # On a ring every row is as good an exemplar as the next.
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    notes = []
    clusters = AffinityPropagation().find(as_points(np.c_[np.cos(angles), np.sin(angles)]), SEED, notes.append)
    assert 2 < len(set(clusters)) < 10
    assert "did not converge as it was set" in notes[0]


def test_affinity_propagation_says_when_it_took_a_sample():
    rows, truth = blobs(range(6), each=50)
    notes = []
    clusters = AffinityPropagation(most_rows=100).find(as_points(rows), SEED, notes.append)
    assert adjusted_rand_score(clusters, truth) == 1
    assert "among 100 of them" in notes[0]
