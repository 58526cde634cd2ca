"""Splitters for the methods that must be given the number of new classes, or the share of new images."""

from dataclasses import dataclass

import numpy as np

from fac.compute.partitions import group_means
from fac.compute.vectors import count_distinct_rows, l2_normalise
from fac.core.errors import FacError
from fac.core.settings import Fraction
from fac.core.types import State
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.memory.variational import StoppedGaussians, choose_progress, prior_variance
from fac.methods.protocols import ClusterRows, Note, NoveltySplit, NoveltyTask
from fac.methods.seeds import Seed


@dataclass(frozen=True, kw_only=True)
class CentroidSplitter:
    """Happy's start: make a cluster for every class so far, and call new the k that are least like any known one.

    Centroids are compared with the trainer's prototypes, if it has any. Every image outside those k clusters goes to
    the nearest of their centroids and the known categories.
    """

    def split(self, state: State, task: NoveltyTask, cluster: ClusterRows, seed: Seed, note: Note) -> NoveltySplit:
        k, known, rows = _require_count(task, seed), task.prototypes.directions, task.projected
        if not k:
            return NoveltySplit((rows @ known.T).argmax(1), state)
        clusters = cluster(np.ones(len(rows), bool), min(len(known) + k, count_distinct_rows(rows)))
        centroids = l2_normalise(group_means(rows, clusters))
        trained = known if task.proxies is None else task.projection(l2_normalise(task.proxies))
        new = np.argsort((centroids @ trained.T).max(1), kind="stable")[:k]

        # A mean goes out of date as the backbone is trained, and a classifier's weights need not be like any image.
        known_cosines = np.maximum(rows @ known.T, rows @ trained.T)
        categories = np.hstack([known_cosines, rows @ centroids[new].T]).argmax(1)
        for category, chosen in enumerate(new, len(known)):
            categories[clusters == chosen] = category
        return NoveltySplit(categories, state)


@dataclass(frozen=True, kw_only=True)
class ShareSplitter:
    """As in Grow and Merge, a given share of the images is new: those farthest from every known prototype."""

    share: Fraction = 0.5  # the share of a session's images that is new

    def split(self, state: State, task: NoveltyTask, cluster: ClusterRows, seed: Seed, note: Note) -> NoveltySplit:
        if task.proxies is None:
            cosines = task.projected @ task.prototypes.directions.T
        else:
            cosines = l2_normalise(task.features) @ l2_normalise(task.proxies).T
        categories = cosines.argmax(1)
        count = 0 if task.k == 0 else max(round(self.share * len(cosines)), task.k or 0)
        if count:
            is_new = np.zeros(len(cosines), bool)
            is_new[np.argsort(cosines.max(1), kind="stable")[:count]] = True
            categories[is_new] = len(task.prototypes) + cluster(is_new, task.k)
        return NoveltySplit(categories, state)


@dataclass(frozen=True, kw_only=True)
class RelabellingSplitter:
    """As in VB-CGCD, put every image into one of k clusters, then relabel those that a known Gaussian fits better.

    The clusters' Gaussians are fitted until their mean log-determinant meets that of the known ones.
    """

    progress: Fraction | None = None  # how far known covariances move from the prior; by default, set by size

    def split(self, state: State, task: NoveltyTask, cluster: ClusterRows, seed: Seed, note: Note) -> NoveltySplit:
        assert task.gaussians is not None
        k, features = _require_count(task, seed), task.features
        old = StoppedGaussians(task.gaussians, prior_variance(task.gaussians))
        progress = choose_progress(task.gaussians, self.progress)
        old_densities = old.log_densities(features, progress)
        if not k:
            return NoveltySplit(old_densities.argmax(1), state)

        clusters = cluster(np.ones(len(features), bool), k)
        memory = GaussianMemory(rank=features.shape[1])
        new = StoppedGaussians(memory.update(None, features, clusters), old.prior)
        new_densities = new.log_densities(features, new.match_progress(old.log_determinants(progress).mean()))
        gains = new_densities.max(1) - old_densities.max(1)
        is_new = gains > 0
        for number in range(k):  # the user gave the count, so each cluster keeps an image
            is_new[np.where(clusters == number, gains, -np.inf).argmax()] = True

        categories = old_densities.argmax(1)
        categories[is_new] = len(task.prototypes) + clusters[is_new]
        return NoveltySplit(categories, state)


def _require_count(task: NoveltyTask, seed: Seed) -> int:
    if task.k is None:
        raise FacError(
            f"this method needs the number of new classes in session {seed.session}; "
            "give --k, or have it estimated with --set splitter=evidence"
        )
    return task.k
