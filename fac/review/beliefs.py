"""How far an answer about one image bears on others: a Gaussian process on the errors of the model's own guesses.

Each image starts with a belief F in the category that the model gave it, in proportion to the model's confidence. The
images that are known to belong (anchors) correct it, by the regression of their residuals R:

    F ← F + C(rows, anchors) (C(anchors, anchors) + noise · I)⁻¹ R
    C(i, j) = exp(decay · (cos(i, j) - 1)) + kinship · [i and j were found as one category]

The same covariance says which answer would teach most: the one that takes most variance from doubtful images.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fac.compute.partitions import one_hot
from fac.review.profiles import LABELLED, REVIEWED, UNJUDGED
from fac.review.structure import Structure
from fac.review.subclusters import thinned

# Chosen on simulated answers to the field streams, mostly in other deals than those that are reported.
_DECAY = 0.5
_NOISE = 0.03
_KINSHIP = 0.15
_PRIOR_WEIGHT = 0.4
_CURIOSITY = 0.3  # the power of an image's own doubt in its worth
_LEAST_DOUBT = 0.1
_CONFIDENCE_WEIGHT = 0.15  # of the model's confidence in the chance of a mistake, beside the beliefs' margin
_IMAGES_A_UNIT = 2.5  # of variance taken away: how many images simulated answers put right
_LEAST_CHANCE = 0.05  # of a mistake, below which nobody is asked

# These bound the time that an answer takes.
_MOST_ANCHORS = 700
_MOST_FOLLOWERS = 4000
_MOST_WEIGHED = 1200  # images, among which the next questions are chosen
_MOST_SEARCHED_FROM = 8  # of the images that were answered together


@dataclass(frozen=True)
class Doubt:
    image: int
    rival: int  # the category that it may belong to
    chance: float  # that it is misplaced
    worth: float  # how many images its answer is expected to put right


class Beliefs:
    """About the N images of a run.

    Parameters
    ----------
    structure : where they are now
    confidence : (N,) the model's
    named : the categories that have a name
    guessed : (N,) the category that each would be in, but for answers about single images
    """

    def __init__(
        self, structure: Structure, confidence: np.ndarray, guessed: np.ndarray, named: Collection[int]
    ) -> None:
        self._named = named
        self._structure = structure
        self._confidence = confidence
        self._among = np.array(list(structure.profiles), int)
        self._guessed = np.where(np.isin(guessed, self._among), guessed, structure.categories)
        self._is_found = ~np.isin(self._guessed, structure.categories[structure.supervision == LABELLED])

    def followers(self, answered: np.ndarray, target: int, closed: Collection[int]) -> np.ndarray:
        """The images that are likelier in ``target`` than where they are, now that the ``answered`` are in it.

        None leaves a ``closed`` category, and each category keeps its leading image.
        """
        structure = self._structure
        answered = thinned(answered[structure.categories[answered] == target], _MOST_ANCHORS // 2)
        if not len(answered):
            return answered
        likeness = (structure.in_bursts @ structure.in_bursts[thinned(answered, _MOST_SEARCHED_FROM)].T).max(1)
        likeness[answered] = np.inf
        is_free = (structure.supervision == UNJUDGED) & ~np.isin(structure.categories, [-1, target, *closed])
        is_free[[profile.display_order[0] for profile in structure.profiles.values()]] = False
        rows = _highest(np.flatnonzero(is_free), likeness, _MOST_FOLLOWERS)
        known = np.r_[self._known, self._leaders({*self._named, *self._guessed[answered].tolist()})]
        anchors = _highest(known, likeness + (structure.supervision != LABELLED), _MOST_ANCHORS)

        inverse, residuals = self._inverse(anchors), self._residuals(anchors)
        covariance, column = self._covariance(rows, anchors), np.searchsorted(self._among, target)
        beliefs = self._prior(rows) + covariance @ (inverse @ residuals)
        # What the labels and earlier answers alone would move is not this answer's doing.
        is_answered = np.isin(anchors, answered)
        pull = covariance @ (inverse[:, is_answered] @ residuals[is_answered, column])
        return rows[(beliefs.argmax(1) == column) & (pull > 0)]

    def doubts(self, closed: Collection[int]) -> Iterator[Doubt]:
        """The images whose answers are worth most, each as if those before it had been answered.

        With u an image's doubt and w the images that it stands for, an answer about i is worth

            uᵢ^curiosity · Σⱼ wⱼ uⱼ cov(i, j)² / (cov(i, i) + noise)
        """
        rows, weights = self._weighed(closed)
        if not len(rows):
            return
        # The question that names a category is asked by itself, so it counts as answered here.
        is_answer = self._structure.supervision[self._known] == REVIEWED
        answers = thinned(np.r_[self._known[is_answer], self._leaders(self._among.tolist())], _MOST_ANCHORS // 2)
        anchors = np.r_[answers, _evenly(self._known[~is_answer], _MOST_ANCHORS - len(answers))]
        to_anchors = self._covariance(rows, anchors)
        regression = to_anchors @ self._inverse(anchors)
        beliefs = self._prior(rows) + regression @ self._residuals(anchors)
        covariance = self._covariance(rows, rows) - regression @ to_anchors.T

        own = np.arange(len(rows)), np.searchsorted(self._among, self._structure.categories[rows])
        of_own, beliefs[own] = beliefs[own], -np.inf
        doubts = (1 - of_own + beliefs.max(1).clip(0)).clip(0, 1)
        unsure = np.where(self._guessed[rows] == self._structure.categories[rows], 1 - self._confidence[rows], 0.5)
        chances = (doubts**2 / 2) ** (1 - _CONFIDENCE_WEIGHT) * (unsure + 0.02) ** _CONFIDENCE_WEIGHT
        stakes = (weights * (np.sqrt(2 * chances) + _LEAST_DOUBT)).astype(np.float32)
        appeal = (np.sqrt(2 * chances) + _LEAST_DOUBT) ** _CURIOSITY * (chances >= _LEAST_CHANCE)
        images_a_unit = _IMAGES_A_UNIT * (len(self._guessed) / len(np.unique(self._structure.representatives))) ** 0.5
        for best, worth in _greedy_order(covariance, stakes, appeal):
            rival, chance = int(self._among[beliefs[best].argmax()]), float(chances[best])
            yield Doubt(int(rows[best]), rival, chance, chance + images_a_unit * worth)

    def by_doubt(self, category: int) -> np.ndarray:
        """Its unjudged images: those that an answer brought there, and then from the least confident."""
        structure = self._structure
        members = np.flatnonzero((structure.categories == category) & (structure.supervision == UNJUDGED))
        return members[np.lexsort([self._confidence[members], self._guessed[members] == category])]

    @cached_property
    def _known(self) -> np.ndarray:
        """Every answer, and one labelled image of each burst."""
        structure = self._structure
        is_first = structure.representatives == np.arange(len(self._guessed))
        is_known = (structure.supervision == REVIEWED) | ((structure.supervision == LABELLED) & is_first)
        return np.flatnonzero(is_known & (structure.categories >= 0))

    def _leaders(self, categories: Collection[int]) -> np.ndarray:
        """The most typical image of those of the categories that have no anchor. It stands in for one."""
        profiles = (profile for category, profile in self._structure.profiles.items() if category in categories)
        return np.array([profile.images[0] for profile in profiles if not profile.is_anchored], int)

    def _weighed(self, closed: Collection[int]) -> tuple[np.ndarray, np.ndarray]:
        """One image of each unjudged burst, or a sample that favours the doubtful; and how much each stands for."""
        structure = self._structure
        is_open = (structure.supervision == UNJUDGED) & ~np.isin(structure.categories, [-1, *closed])
        is_open[self._leaders(self._among.tolist())] = False
        sizes = np.bincount(structure.representatives[is_open], minlength=len(is_open))
        (rows,) = np.nonzero(is_open & (sizes > 0))
        chances = 1.1 - self._confidence[rows].astype(float)
        chances = (
            np.minimum(_MOST_WEIGHED * chances / chances.sum(), 1) if len(rows) > _MOST_WEIGHED else np.ones(len(rows))
        )
        is_drawn = np.diff(np.floor(chances.cumsum()), prepend=0) > 0
        return rows[is_drawn], np.sqrt(sizes[rows[is_drawn]]) / chances[is_drawn]

    def _prior(self, rows: np.ndarray) -> np.ndarray:
        """(n, k) F before any correction."""
        guessed = one_hot(np.searchsorted(self._among, self._guessed[rows]), len(self._among))
        return _PRIOR_WEIGHT * self._confidence[rows, None] * guessed

    def _residuals(self, anchors: np.ndarray) -> np.ndarray:
        """(a, k) R"""
        return (self._structure.categories[anchors, None] == self._among) - self._prior(anchors)

    def _inverse(self, anchors: np.ndarray) -> np.ndarray:
        return np.linalg.inv(self._covariance(anchors, anchors) + _NOISE * np.eye(len(anchors), dtype=np.float32))

    def _covariance(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        cosines = self._structure.in_bursts[rows] @ self._structure.in_bursts[others].T
        are_kin = (self._guessed[rows, None] == self._guessed[others]) & self._is_found[others]
        return np.exp(_DECAY * (cosines - 1)) + np.float32(_KINSHIP) * are_kin


def _greedy_order(covariance: np.ndarray, stakes: np.ndarray, appeal: np.ndarray) -> Iterator[tuple[int, float]]:
    """Each time, the row with the highest appeal · Σⱼ stakeⱼ cov(i, j)² / (cov(i, i) + noise), and that figure.

    A row's own term counts for half. In full it would draw the questions to outliers, and without it none would reach a
    rare class.
    Its answer takes v vᵀ from the covariance. That is kept as a list of vectors, and the sums are updated to match.
    """
    variances, taken = covariance.diagonal().copy(), np.zeros((0, len(stakes)), np.float32)
    sums, appeal = np.square(covariance) @ stakes, appeal.copy()
    while appeal.any():
        worths = appeal * (sums - stakes * variances**2 / 2).clip(1e-9) / (variances.clip(0) + _NOISE)
        best = int(worths.argmax())
        yield best, float(worths[best])
        v = (covariance[best] - taken[:, best] @ taken) / np.sqrt(max(variances[best], 0) + np.float32(_NOISE))
        products = covariance @ (v * stakes) - taken @ (v * stakes) @ taken
        sums += v * v * (v * v @ stakes) - 2 * v * products
        variances -= v * v
        taken, appeal[best] = np.vstack([taken, v]), 0


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows), min(most, len(rows)), endpoint=False).astype(int)]


def _highest(rows: np.ndarray, values: np.ndarray, most: int) -> np.ndarray:
    """The ``most`` of these rows that have the highest of the (N,) values."""
    return rows if len(rows) <= most else np.sort(rows[np.argpartition(-values[rows], most)[:most]])
