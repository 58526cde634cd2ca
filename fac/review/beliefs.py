"""How far an answer about one image bears on others: a Gaussian process on the errors of the run's own guesses.

Each image starts with a belief F, a chance for each category, of which the guessed one has 1 - p. The images that
are known to belong (anchors) correct it, by the regression of their residuals R:

    F ← F + C(rows, anchors) (C(anchors, anchors) + noise · I)⁻¹ R
    C(i, j) = s_i s_j exp(decay · (cos(i, j) - 1) / (1 - cohesion)),    s = 2 √(p (1 - p) + least variance)

So an answer moves doubtful images sooner than sure ones, and none that lies nearer to an anchor that says otherwise.
The frames of a burst are taken one by one, as its last may be empty.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from fac.compute.vectors import l2_normalise, softmax
from fac.review.profiles import REVIEWED, UNJUDGED
from fac.review.structure import Structure
from fac.review.subclusters import thinned

# Of log(p / (1 - p)), by logistic regression in tools/fit_questions.py. The predictors are the image's margin, its
# typicality less its category's mean, the method's confidence, and 1.
WEIGHTS = np.array([-5.1, -2.1, -1.1, 0.6], np.float32)

# Chosen by hand, on validation rows and with the camera trap in view.
_DECAY = 0.6
_NOISE = 0.02
_LEAST_VARIANCE = 0.05
_SHARE_OF_RIVALS = 0.7  # of p; the rest is the chance of a class that has no category
_RIVAL_SHARPNESS = 10  # the inverse temperature at which they share it

# These bound the time that an answer takes.
_MOST_ANCHORS = 400
_MOST_FOLLOWERS = 2000
_MOST_DOUBTED = 250  # of a category
_MOST_SEARCHED_FROM = 8  # of the images that were answered together


@dataclass(frozen=True)
class Doubt:
    image: int
    rival: int  # the category that it may belong to
    chance: float  # that it is misplaced
    gain: float  # how many images its answer then puts right, itself included


class Beliefs:
    """About the N images of a run.

    Parameters
    ----------
    structure : where they are now
    confidence : (N,) the method's
    guessed : (N,) the category that each would be in, but for answers about single images
    """

    def __init__(self, structure: Structure, confidence: np.ndarray, guessed: np.ndarray) -> None:
        self._structure = structure
        self._confidence = confidence
        self._guessed = np.where(np.isin(guessed, list(structure.profiles)), guessed, structure.categories)

    def followers(self, answered: np.ndarray, target: int, closed: Collection[int]) -> np.ndarray:
        """The images that are likelier in ``target`` than where they are, now that the ``answered`` are in it.

        None leaves a ``closed`` category, and each category keeps its leading image.
        """
        structure = self._structure
        answered = thinned(answered[structure.categories[answered] == target], _MOST_ANCHORS // 2)
        if not len(answered):
            return answered
        searched_from = structure.projected[thinned(answered, _MOST_SEARCHED_FROM)]
        likeness = (structure.projected @ searched_from.T).max(1)
        likeness[answered] = np.inf
        is_free = (structure.supervision == UNJUDGED) & ~np.isin(structure.categories, [-1, target, *closed])
        is_free[[profile.display_order[0] for profile in structure.profiles.values()]] = False
        rows = _highest(np.flatnonzero(is_free), likeness, _MOST_FOLLOWERS)
        is_anchor = (structure.supervision != UNJUDGED) & (structure.categories >= 0)
        anchors = _highest(np.flatnonzero(is_anchor), likeness, _MOST_ANCHORS)

        among = np.array(list(structure.profiles))
        prior, chances = self._prior(rows, among)
        residuals, of_anchors = self._residuals(anchors, among)
        weights, _ = self._regression(rows, chances, anchors, of_anchors)
        beliefs = prior + weights @ residuals
        # What earlier answers alone would move is not this one's doing.
        is_answered = np.isin(anchors, answered)
        column = np.searchsorted(among, target)
        pull = weights[:, is_answered] @ residuals[is_answered, column]
        return rows[(beliefs.argmax(1) == column) & (pull > _NOISE)]

    def doubts(self, category: int, most: int) -> Iterator[Doubt]:
        """Its images whose answers are worth most, each as if those before it had been answered.

        With u the chance that an image is misplaced, and k_ij = cov(i, j) / (cov(i, i) + noise) the share of i's
        residual that j takes on, i's gain is 1 + Σ_j k_ij² u_j over the others.
        """
        structure = self._structure
        rows = self.by_doubt(category)[:_MOST_DOUBTED]
        if not len(rows):
            return
        nearby = [category, *(other for other, _ in structure.neighbours[category])]
        anchors = self._anchors_around(category, nearby)
        among = np.unique(np.r_[nearby, structure.categories[anchors], self._guessed[anchors], self._guessed[rows]])
        own = np.searchsorted(among, category)
        prior, chances = self._prior(rows, among)
        residuals, of_anchors = self._residuals(anchors, among)
        weights, to_anchors = self._regression(rows, chances, anchors, of_anchors)
        beliefs = prior + weights @ residuals
        misplaced = np.clip(1 - beliefs[:, own], 0, 1)
        beliefs[:, own] = -np.inf
        covariance = self._covariance(rows, chances, rows, chances) - weights @ to_anchors.T

        for _ in range(min(most, len(rows))):
            shares = covariance / (covariance.diagonal() + _NOISE)[:, None]
            reach = np.square(shares.clip(0, 1))
            np.fill_diagonal(reach, 0)
            gains = 1 + reach @ misplaced
            best = int((misplaced * gains).argmax())
            yield Doubt(int(rows[best]), int(among[beliefs[best].argmax()]), float(misplaced[best]), float(gains[best]))
            covariance -= np.outer(shares[best], covariance[best])
            misplaced *= 1 - reach[best]
            misplaced[best] = 0

    def by_doubt(self, category: int) -> np.ndarray:
        """Its unjudged images, the likeliest to be misplaced first. For speed, each has its group's margin."""
        structure = self._structure
        members = np.flatnonzero((structure.categories == category) & (structure.supervision == UNJUDGED))
        margins = np.zeros(len(self._confidence), np.float32)
        margins[structure.profiles[category].images] = structure.margins(category).values
        log_odds = WEIGHTS[0] * margins[structure.representatives[members]] + WEIGHTS[2] * self._confidence[members]
        log_odds[self._guessed[members] != category] = np.inf
        return members[np.argsort(-log_odds, kind="stable")]

    def predictors(self, rows: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, 4) as in WEIGHTS; and (n, k) the cosines to the categories ``among``, with -1 for the guessed one."""
        structure = self._structure
        profiles = [structure.profiles[category] for category in among.tolist()]
        now, guessed = np.searchsorted(among, [structure.categories[rows], self._guessed[rows]])
        sums = np.stack([profile.mean * len(profile.images) for profile in profiles])
        projected, each = structure.projected[rows], np.arange(len(rows))
        cosines = projected @ l2_normalise(sums).T
        without_group = l2_normalise(sums[now] - structure.projected[structure.representatives[rows]])
        cosines[each, now] = np.einsum("nd,nd->n", projected, without_group)
        typicality = cosines[each, guessed]
        cosines[each, guessed] = -1
        usual = np.array([profile.usual_typicality for profile in profiles], np.float32)[guessed]
        columns = [typicality - cosines.max(1), typicality - usual, self._confidence[rows], np.ones_like(usual)]
        return np.stack(columns, 1), cosines

    def _prior(self, rows: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, k) F, and (n,) p."""
        predictors, cosines = self.predictors(rows, among)
        chances = (1 + np.tanh(predictors @ WEIGHTS / 2)) / 2
        prior = _SHARE_OF_RIVALS * chances[:, None] * softmax(_RIVAL_SHARPNESS * cosines)
        prior[np.arange(len(rows)), np.searchsorted(among, self._guessed[rows])] = 1 - chances
        return prior, chances

    def _residuals(self, anchors: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(a, k) R, and (a,) p. A label has no residual: the run has learnt it."""
        structure = self._structure
        prior, chances = self._prior(anchors, among)
        residuals = (structure.categories[anchors, None] == among) - prior
        return residuals * (structure.supervision[anchors, None] == REVIEWED), chances

    def _regression(
        self, rows: np.ndarray, chances: np.ndarray, anchors: np.ndarray, of_anchors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(n, a) each anchor's weight for each row, and (n, a) their covariance."""
        to_anchors = self._covariance(rows, chances, anchors, of_anchors)
        between = self._covariance(anchors, of_anchors, anchors, of_anchors)
        between[np.diag_indices(len(anchors))] += _NOISE
        return to_anchors @ np.linalg.inv(between), to_anchors

    def _covariance(self, rows: np.ndarray, chances: np.ndarray, others: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        structure = self._structure
        cosines = np.minimum(structure.projected[rows] @ structure.projected[others].T, 1)
        spread = max(1 - float(structure.cohesion), _NOISE)
        return np.exp(_DECAY / spread * (cosines - 1)) * np.outer(_deviations(chances), _deviations(theirs))

    def _anchors_around(self, category: int, nearby: list[int]) -> np.ndarray:
        """Those of the categories ``nearby``, and those that have left this one. Answers come before labels."""
        structure = self._structure
        known = np.flatnonzero((structure.supervision != UNJUDGED) & (structure.categories >= 0))
        known = known[np.isin(structure.categories[known], nearby) | (self._guessed[known] == category)]
        is_answer = structure.supervision[known] == REVIEWED
        answers = thinned(known[is_answer], _MOST_ANCHORS // 2)
        return np.r_[answers, thinned(known[~is_answer], _MOST_ANCHORS - len(answers))]


def _deviations(chances: np.ndarray) -> np.ndarray:
    return 2 * np.sqrt(chances * (1 - chances) + _LEAST_VARIANCE)


def _highest(rows: np.ndarray, values: np.ndarray, most: int) -> np.ndarray:
    """The ``most`` of these rows that have the highest of the (N,) values."""
    return rows if len(rows) <= most else np.sort(rows[np.argpartition(-values[rows], most)[:most]])
