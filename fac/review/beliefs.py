"""How far an answer about one image bears on others: a Gaussian process on the errors of the model's own guesses.

Each image starts with a belief F in the category that the model gave it, in proportion to the model's confidence. The
images that are known to belong (anchors) correct it, by the regression of their residuals R:

    F ← F + C(rows, anchors) (C(anchors, anchors) + noise · I)⁻¹ R
    C(i, j) = exp(decay · (cos(i, j) - 1)) + shared variance · [i and j were discovered as one category]

The same covariance says which answer would tell most: the one that takes most variance from doubtful images.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fac.compute.partitions import one_hot
from fac.review.profiles import LABELLED, REVIEWED, UNJUDGED
from fac.review.structure import Structure
from fac.review.subclusters import subsample
from fac.runs.concluded.assignments import Assignments

# Chosen on simulated answers to the field streams, mostly in other deals than those that are reported.
_DECAY = 0.5
_NOISE = 0.03
_SHARED_VARIANCE = 0.15
_PRIOR_WEIGHT = 0.4
_DOUBT_POWER = 0.3  # of an image's own doubt, in the gain of asking about it
_LEAST_DOUBT = 0.1
_CONFIDENCE_WEIGHT = 0.15  # of the model's confidence in the chance of a mistake, beside the beliefs' margin
_IMAGES_A_UNIT = 2.5  # of variance taken away: how many images simulated answers put right
_LEAST_CHANCE = 0.05  # of a mistake, below which nobody is asked

# These bound the time that an answer takes.
_MOST_ANCHORS = 700
_MOST_FOLLOWERS = 4000
_MOST_CANDIDATES = 1200  # images, among which the next questions are chosen


class Doubt(NamedTuple):
    image: int
    rival: int  # the category that it may belong to
    chance: float  # that it is misplaced
    expected_gain: float  # how many images its answer is expected to put right


class Beliefs:
    """The beliefs about the N images of a run. The prior is each one's category but for answers about single images."""

    def __init__(self, structure: Structure, assignments: Assignments) -> None:
        self._structure = structure
        self._named = {category for category, label in assignments.labels.items() if label}
        self._closed = assignments.confirmed | assignments.junk  # no image leaves these, and none is asked about
        self._confidence = assignments.own_confidence
        self._categories = np.array(list(structure.profiles), int)
        self._predicted = np.where(
            np.isin(assignments.predicted, self._categories), assignments.predicted, structure.categories
        )
        self._is_discovered = ~np.isin(self._predicted, structure.categories[structure.supervision == LABELLED])

    def followers(self, answered: np.ndarray, target: int) -> np.ndarray:
        """Return the images that are likelier in ``target`` than where they are, now that the ``answered`` are in it.

        Each category keeps its example.
        """
        structure = self._structure
        answered = subsample(answered[structure.categories[answered] == target], _MOST_ANCHORS // 2)
        if not len(answered):
            return answered
        similarity = structure.similarity(answered)
        similarity[answered] = np.inf
        is_free = (structure.supervision == UNJUDGED) & ~np.isin(structure.categories, [-1, target, *self._closed])
        is_free[[profile.display_order[0] for profile in structure.profiles.values()]] = False
        rows = _highest(np.flatnonzero(is_free), similarity, _MOST_FOLLOWERS)
        known = np.r_[self._known, self._prototypes({*self._named, *self._predicted[answered].tolist()})]
        anchors = _highest(known, similarity + (structure.supervision != LABELLED), _MOST_ANCHORS)

        inverse, residuals = self._inverse(anchors), self._residuals(anchors)
        covariance, column = self._covariance(rows, anchors), np.searchsorted(self._categories, target)
        beliefs = self._prior(rows) + covariance @ (inverse @ residuals)
        # What the labels and earlier answers alone would move is not this answer's doing.
        is_answered = np.isin(anchors, answered)
        pull = covariance @ (inverse[:, is_answered] @ residuals[is_answered, column])
        return rows[(beliefs.argmax(1) == column) & (pull > 0)]

    def doubts(self) -> Iterator[Doubt]:
        """Yield the images whose answers would gain most, each as if those before it had been answered.

        With u an image's doubt and w the images that it stands for, the gain of an answer about i is

            uᵢ^power · Σⱼ wⱼ uⱼ cov(i, j)² / (cov(i, i) + noise)
        """
        rows, sizes = self._sample_candidates()
        if not len(rows):
            return
        # The question that names a category is asked by itself, so it counts as answered here.
        is_answer = self._structure.supervision[self._known] == REVIEWED
        answers = subsample(
            np.r_[self._known[is_answer], self._prototypes(self._categories.tolist())], _MOST_ANCHORS // 2
        )
        anchors = np.r_[answers, _evenly(self._known[~is_answer], _MOST_ANCHORS - len(answers))]
        to_anchors = self._covariance(rows, anchors)
        regression = to_anchors @ self._inverse(anchors)
        beliefs = self._prior(rows) + regression @ self._residuals(anchors)
        covariance = self._covariance(rows, rows) - regression @ to_anchors.T

        own = np.arange(len(rows)), np.searchsorted(self._categories, self._structure.categories[rows])
        of_own, beliefs[own] = beliefs[own], -np.inf
        doubts = (1 - of_own + beliefs.max(1).clip(0)).clip(0, 1)
        unsure = np.where(self._predicted[rows] == self._structure.categories[rows], 1 - self._confidence[rows], 0.5)
        chances = (doubts**2 / 2) ** (1 - _CONFIDENCE_WEIGHT) * (unsure + 0.02) ** _CONFIDENCE_WEIGHT
        weights = (sizes * (np.sqrt(2 * chances) + _LEAST_DOUBT)).astype(np.float32)
        priority = (np.sqrt(2 * chances) + _LEAST_DOUBT) ** _DOUBT_POWER * (chances >= _LEAST_CHANCE)
        images_a_unit = _IMAGES_A_UNIT * (len(self._predicted) / len(np.unique(self._structure.representatives))) ** 0.5
        for best, gain in _greedy_order(covariance, weights, priority):
            rival, chance = int(self._categories[beliefs[best].argmax()]), float(chances[best])
            yield Doubt(int(rows[best]), rival, chance, chance + images_a_unit * gain)

    def by_doubt(self, category: int) -> np.ndarray:
        """Return its unjudged images: those that an answer brought there, and then from the least confident."""
        structure = self._structure
        members = np.flatnonzero((structure.categories == category) & (structure.supervision == UNJUDGED))
        return members[np.lexsort([self._confidence[members], self._predicted[members] == category])]

    @cached_property
    def _known(self) -> np.ndarray:
        """Every answer, and one labelled image of each burst."""
        structure = self._structure
        is_first = structure.representatives == np.arange(len(self._predicted))
        is_known = (structure.supervision == REVIEWED) | ((structure.supervision == LABELLED) & is_first)
        return np.flatnonzero(is_known & (structure.categories >= 0))

    def _prototypes(self, categories: Collection[int]) -> np.ndarray:
        """Return the most typical image of each of these categories that has no anchor, to stand in for one."""
        profiles = (profile for category, profile in self._structure.profiles.items() if category in categories)
        return np.array([profile.images[0] for profile in profiles if not profile.is_anchored], int)

    def _sample_candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """Return one image of each unjudged burst, or a sample that favours the doubtful, and each one's weight."""
        structure = self._structure
        is_open = (structure.supervision == UNJUDGED) & ~np.isin(structure.categories, [-1, *self._closed])
        is_open[self._prototypes(self._categories.tolist())] = False
        sizes = np.bincount(structure.representatives[is_open], minlength=len(is_open))
        (rows,) = np.nonzero(is_open & (sizes > 0))
        chances = 1.1 - self._confidence[rows].astype(float)
        if len(rows) > _MOST_CANDIDATES:
            chances = np.minimum(_MOST_CANDIDATES * chances / chances.sum(), 1)
        else:
            chances[:] = 1
        is_drawn = np.diff(np.floor(chances.cumsum()), prepend=0) > 0
        return rows[is_drawn], np.sqrt(sizes[rows[is_drawn]]) / chances[is_drawn]

    def _prior(self, rows: np.ndarray) -> np.ndarray:
        """(n, k) F before any correction."""
        predicted = one_hot(np.searchsorted(self._categories, self._predicted[rows]), len(self._categories))
        return _PRIOR_WEIGHT * self._confidence[rows, None] * predicted

    def _residuals(self, anchors: np.ndarray) -> np.ndarray:
        """(a, k) R"""
        return (self._structure.categories[anchors, None] == self._categories) - self._prior(anchors)

    def _inverse(self, anchors: np.ndarray) -> np.ndarray:
        return np.linalg.inv(self._covariance(anchors, anchors) + _NOISE * np.eye(len(anchors), dtype=np.float32))

    def _covariance(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        cosines = self._structure.smoothed[rows] @ self._structure.smoothed[others].T
        share_category = (self._predicted[rows, None] == self._predicted[others]) & self._is_discovered[others]
        return np.exp(_DECAY * (cosines - 1)) + np.float32(_SHARED_VARIANCE) * share_category


def _greedy_order(covariance: np.ndarray, weights: np.ndarray, priority: np.ndarray) -> Iterator[tuple[int, float]]:
    """Yield in turn the row with the highest priority · Σⱼ weightⱼ cov(i, j)² / (cov(i, i) + noise), and that figure.

    A row's own term counts for half. In full it would draw the questions to outliers, and without it none would reach a
    rare class.
    Its answer takes v vᵀ from the covariance. That is kept as a list of vectors, and the sums are updated to match.
    """
    variances, taken = covariance.diagonal().copy(), np.zeros((0, len(weights)), np.float32)
    sums, priority = np.square(covariance) @ weights, priority.copy()
    while priority.any():
        gains = priority * (sums - weights * variances**2 / 2).clip(1e-9) / (variances.clip(0) + _NOISE)
        best = int(gains.argmax())
        yield best, float(gains[best])
        v = (covariance[best] - taken[:, best] @ taken) / np.sqrt(max(variances[best], 0) + np.float32(_NOISE))
        products = covariance @ (v * weights) - taken @ (v * weights) @ taken
        sums += v * v * (v * v @ weights) - 2 * v * products
        variances -= v * v
        taken, priority[best] = np.vstack([taken, v]), 0


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows), min(most, len(rows)), endpoint=False).astype(int)]


def _highest(rows: np.ndarray, values: np.ndarray, most: int) -> np.ndarray:
    """Return the ``most`` of these rows that have the highest of the (N,) values."""
    return rows if len(rows) <= most else np.sort(rows[np.argpartition(-values[rows], most)[:most]])
