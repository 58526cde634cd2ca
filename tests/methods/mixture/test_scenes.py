"""A fixed camera's scene moves a known class a little, and a new species lies much further off."""

import numpy as np

from fac.compute.vectors import l2_normalise
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.partition import Partition
from fac.methods.mixture.scenes import split_off_distant_rows

FOX, BOAR, HARE, COW, GRASS = np.eye(16, dtype=np.float32)[:5]


def parted(guesses, *, at_cameras=True):
    """Three classes have four labels each, and eight unlabelled rows have been taken for the fox and for the boar."""
    centres = np.r_[np.repeat([FOX, BOAR, HARE], 4, 0), np.repeat(guesses, 8, 0)]
    features = l2_normalise(centres + np.random.default_rng(0).normal(0, 0.05, centres.shape).astype(np.float32))
    categories = np.r_[np.repeat([0, 1, 2], 4), np.repeat([0, 1], 8)]
    observed = Observations(
        features=features,
        labels=np.where(np.arange(28) < 12, categories, -1),
        frames=np.ones(28, int),
        contexts=np.zeros((3, 28), int),
        previous=np.full(28, -1),
        at_cameras=np.full(28, at_cameras),
    )
    return split_off_distant_rows(Partition.of(categories, categories), observed).categories[[0, 4, 12, 20]].tolist()


def test_a_class_keeps_its_animals_of_another_season_and_gives_up_a_new_species():
    assert parted([FOX + GRASS, COW + GRASS]) == [0, 1, 0, 3]
    assert parted([FOX + GRASS, BOAR + GRASS]) == [0, 1, 0, 1]
    assert parted([FOX + GRASS, COW + GRASS], at_cameras=False) == [0, 1, 0, 1]
