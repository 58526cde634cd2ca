"""Classes too rare to form a cluster. Each is held as a count and a mean until it has enough rows to announce."""

import numpy as np

from fac.compute.blocks import blocks
from fac.compute.partitions import group_means, one_hot, rows_by_group
from fac.compute.vectors import leave_one_out_cosines
from fac.core.types import State
from fac.methods.protocols import NoveltySplit, NoveltyTask, PendingClass
from fac.methods.whitening.prototypes import Prototypes, expected_cosine

# These bound the state, and the time of a session.
_MAX_PENDING = 500
_MAX_OUTLIERS = 2000
# These were chosen on held-out training rows. Looser ones announce many false classes.
_MIN_SIMILARITY = 0.65  # an outlier must have this share of the cosine that a true member could expect
_ISOLATION = 0.8  # and this share of the cosine that it has to the nearest inlier
_SMALL_SESSION = 20  # rows; the margin grows with the logarithm of a session's size over this


def hold_rare_classes(
    state: State, task: NoveltyTask, categories: np.ndarray, *, margin: float, size: int
) -> NoveltySplit:
    """Take out of the (n,) ``categories`` the outliers that are much nearer to each other, or to a pending class.

    A pending class starts from two rows that are each other's nearest outlier, so no single row is ever kept. It is
    announced once it has ``size`` rows, from two sessions or more. ``state`` holds the (w,) ``counts`` and (w, d)
    ``means`` of the pending classes.
    """
    features, project = task.features, task.projection
    counts = state.get("counts", np.zeros(0, np.int64))
    means = state.get("means", np.zeros((0, features.shape[1]), np.float32))
    # The more rows there are, the more of them resemble each other by chance.
    margin = margin * max(np.log(len(features) / _SMALL_SESSION), 1)
    outliers = _Outliers(task.projected, task.prototypes, categories, margin)

    # Outliers join the pending classes, pairs of the others start new ones, and the rest may then join those.
    joined = outliers.join(np.full(len(outliers.rows), -1), project(means), counts)
    pairs = outliers.find_pairs(joined < 0)
    joined[pairs] = len(counts) + np.arange(len(pairs))[:, None]
    means = np.vstack([means, features[outliers.rows[pairs]].mean(1)])
    joined = outliers.join(joined, project(means), np.r_[counts, [2] * len(pairs)])

    counts = np.pad(counts, (0, len(pairs)))
    categories = categories.copy()
    first_free = max(len(task.prototypes), categories.max() + 1)
    announced: dict[int, PendingClass] = {}
    for pending, positions in rows_by_group(joined).items():
        if pending < 0:
            continue
        rows = outliers.rows[positions]
        before = int(counts[pending])
        after = before + len(rows)
        if before and after >= size:
            categories[rows] = category = first_free + len(announced)
            announced[category] = PendingClass(before, means[pending].copy())
            counts[pending] = 0
        else:
            categories[rows] = -1
            means[pending] = (before * means[pending] + features[rows].sum(0)) / after
            counts[pending] = after

    # The largest stay, and among equals the newest.
    kept = np.sort(np.argsort(counts, kind="stable")[-_MAX_PENDING:])
    kept = kept[counts[kept] > 0]
    return NoveltySplit(categories, {"counts": counts[kept], "means": means[kept]}, announced)


class _Outliers:
    """The m rows whose cosine to their category falls short of the usual by more than the margin.

    A row's similarity to a mean is its cosine to it, divided by the cosine that a true member could expect.
    """

    def __init__(self, projected: np.ndarray, prototypes: Prototypes, categories: np.ndarray, margin: float) -> None:
        cosines, shortfalls = _compare_with_categories(projected, prototypes, categories)
        self.rows = np.argsort(-shortfalls)[: min(int((shortfalls > margin).sum()), _MAX_OUTLIERS)]
        self._projected = projected[self.rows]
        self._cohesion = float(np.median(prototypes.cohesion))

        # A known class's outliers have neighbours among its inliers, and a rare class's rows have none.
        inliers = np.delete(np.arange(len(projected)), self.rows)
        nearest = np.zeros(len(self.rows), np.float32)
        for block in blocks(len(inliers)):
            nearest = np.maximum(nearest, (self._projected @ projected[inliers[block]].T).max(1))

        to_beat_category = (cosines[self.rows] + margin) / self._cohesion**0.5
        to_beat_neighbour = _ISOLATION * nearest / self._cohesion
        self._thresholds = np.maximum(np.maximum(to_beat_category, to_beat_neighbour), _MIN_SIMILARITY)

    def join(self, joined: np.ndarray, directions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Assign each outlier that has -1 in the (m,) ``joined`` to its best pending class, if any is near enough."""
        if not len(counts):
            return joined
        margins = self._compute_margins(directions, counts)
        return np.where((joined < 0) & (margins.max(1) > 0), margins.argmax(1), joined)

    def find_pairs(self, is_free: np.ndarray) -> np.ndarray:
        """Find the (pairs, 2) free outliers that are each other's nearest, and near enough."""
        if not is_free.any():
            return np.zeros((0, 2), int)
        between = np.where(is_free & is_free[:, None], self._compute_margins(self._projected, np.ones(1)), -1)
        np.fill_diagonal(between, -1)
        each = np.arange(len(is_free))
        best = between.argmax(1)
        is_suited = between.max(1) > 0
        is_mutual = (best[best] == each) & is_suited & is_suited[best]
        return np.column_stack([each, best])[is_mutual & (each < best)]

    def _compute_margins(self, directions: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Compute each outlier's (m, w) similarity to w means of ``counts`` rows, minus its threshold."""
        similarities = self._projected @ directions.T / expected_cosine(self._cohesion, counts)
        return similarities - self._thresholds[:, None]


def _compare_with_categories(
    projected: np.ndarray, prototypes: Prototypes, categories: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's (n,) cosine to its known or new category, and its (n,) shortfall from the usual one there."""
    is_new = categories >= len(prototypes)
    cosines, usual = np.empty((2, len(projected)), np.float32)
    known = categories[~is_new]
    cosines[~is_new] = (projected[~is_new] * prototypes.directions[known]).sum(1)
    usual[~is_new] = prototypes.expected_cosines[known]
    if is_new.any():
        clusters = categories[is_new] - len(prototypes)
        memberships = one_hot(clusters, clusters.max() + 1)
        cosines[is_new] = (leave_one_out_cosines(projected[is_new], memberships) * memberships).sum(1)
        usual[is_new] = group_means(cosines[is_new, None], clusters)[clusters, 0]
    return cosines, usual - cosines
