"""The default method's whitening. It keeps the leading directions, and damps those in which a category varies."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from fac.compute.blocks import map_rows, select_rows
from fac.compute.partitions import group_means, group_sums, one_hot, renumber_groups
from fac.compute.vectors import l2_normalise, nearest_means
from fac.methods.memory.gaussians import Gaussians
from fac.methods.mixture.geometry import Geometry, Reference
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.statistics import row_lengths
from fac.methods.whitening.projection import Projection

_MOST_COLUMNS = 256  # more were no more accurate on any stream
_MOST_SPANNING_ROWS = 20_000
_LEAST_PIVOT = 1e-5  # relative; below it, columns are too nearly dependent for Cholesky's method in float64
_PARALLEL, _MOST_SHIFTS = 0.4, 300  # the cosine between two offsets; how many groups are compared
_MOST_RESIDUAL = 2  # times the usual squared distance from a mean, beyond which a row counts for less
# Absent categories pull the centre as so many rows would. A class that fills a batch then still has a direction.
_ABSENT_WEIGHT = 100
_MOST_ABSENT_DOF = (
    2500  # or as many as the rows have, so that a batch of another kind is whitened by its own scatter too
)


@dataclass(frozen=True)
class WhitenedRows:
    """The observations, whitened by one partition of them."""

    observed: Observations
    projection: Projection
    rows: np.ndarray  # (m, r) in that projection, L2-normalised
    absent_stretch: float  # the factor by which it multiplies the variance within the absent categories

    @cached_property
    def reference(self) -> Reference:
        observed = self.observed
        if observed.absent is None:
            sizes = np.bincount(observed.labels + 1)[1:].astype(np.float32)
            sums, raw_sums = (
                group_sums(rows, observed.labels, observed.classes) for rows in (self.rows, observed.features)
            )
        else:
            sizes = observed.absent.counts[observed.absent_labelled].astype(np.float32)
            means = observed.absent.means[observed.absent_labelled]
            projected = self.projection.affine(means)
            lengths = row_lengths(
                projected, self.absent_stretch * observed.absent.spreads[observed.absent_labelled] / sizes
            )
            sums, raw_sums = projected * (sizes / lengths)[:, None], sizes[:, None] * means
        return Reference.of(Geometry(sums, sizes), Geometry(raw_sums, sizes))


class Subspace:
    """The centred rows in r ≤ 256 orthonormal directions, ready to be whitened by any partition of them."""

    def __init__(self, observed: Observations, shrinkage: float, power: float) -> None:
        self._seen, self._shrinkage, self._power = observed, shrinkage, power
        features, absent = observed.features, observed.absent or Gaussians.empty(observed.features.shape[1])
        centre = features.mean(0, dtype=np.float64).astype(np.float32)
        if observed.absent:
            centre += (absent.centre - centre) * np.float32(_ABSENT_WEIGHT / (_ABSENT_WEIGHT + len(observed)))
        spanning = np.vstack([features[:: ceil(len(observed) / _MOST_SPANNING_ROWS)], absent.means[:_ABSENT_WEIGHT]])
        basis = _leading_directions(spanning - centre)
        self._centre, self._basis = centre, basis
        self._rows = map_rows(lambda block: (block - centre) @ basis, features)
        self._absent_dof = min(absent.degrees_of_freedom, max(len(observed), _MOST_ABSENT_DOF))
        self._absent_covariance = basis.T @ absent.covariance @ basis
        self._absent_variance = max(absent.variance, 1e-12)

    def whitened(self, groups: np.ndarray) -> WhitenedRows:
        """By the scatter within the (m,) groups. A row of group -1 is in none."""
        matrix = self._whitening(groups)
        rows = map_rows(lambda block: l2_normalise(block @ matrix), self._rows)
        stretch = float(np.vdot(matrix, self._absent_covariance @ matrix)) / self._absent_variance
        return WhitenedRows(self._seen, Projection(self._centre, self._basis @ matrix), rows, stretch)

    def _whitening(self, groups: np.ndarray) -> np.ndarray:
        """(r, r) (W / w + λ I)^-power, as in `whitening_matrix`.

        A row far from its group's mean counts for less in W. Or else a small class that has been taken into a larger
        one would have the very direction damped that tells it apart.
        """
        shifts = _shared_shifts(self._rows, groups, self._seen.labels)
        rows, groups = select_rows(self._rows, groups >= 0), renumber_groups(groups[groups >= 0])
        within = self._absent_covariance * np.float32(self._absent_dof)
        dof = self._absent_dof + len(rows) - len(np.unique(groups))
        if len(rows):
            residuals = rows - group_means(rows, groups)[groups]
            squares = np.vecdot(residuals, residuals)
            usual = np.median(squares[squares > 0]) if squares.any() else 0
            residuals *= np.minimum(_MOST_RESIDUAL * usual / squares.clip(1e-20), 1)[:, None]
            within = within + residuals.T @ residuals
        if within.trace() <= 1e-9 * dof or not dof:  # what is left is rounding
            return np.eye(len(within), dtype=np.float32)
        variances, axes = np.linalg.eigh(within + shifts.T @ shifts)
        ridge = self._shrinkage * (1 + len(within) / dof)
        return (axes * (variances.clip(0) * len(within) / within.trace() + ridge) ** -self._power).astype(np.float32)


def _shared_shifts(rows: np.ndarray, groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(s, r) whose outer square is the scatter along the ways in which several labelled classes seem to have moved.

    Night or another site moves many classes alike, and that is no more a sign of a new class than a change of pose is.
    Each unlabelled group is set against the nearest labelled class. Its offset counts as far as it is parallel to the
    offsets from at least two other classes.
    """
    known, sizes = labels.max() + 1, np.bincount(groups + 1)[1:]
    found = known + np.argsort(-sizes[known:], kind="stable")[:_MOST_SHIFTS]
    if known < 3 or len(found) < 3:
        return rows[:0]
    means = group_sums(rows, groups, len(sizes))[found] / sizes[found, None].astype(np.float32)
    classes = group_sums(rows, labels, known) / np.bincount(labels + 1)[1:, None].astype(np.float32)
    nearest_classes = nearest_means(means, classes)
    offsets = means - classes[nearest_classes]
    directions = l2_normalise(offsets)
    are_parallel = (directions @ directions.T > _PARALLEL) & (nearest_classes[:, None] != nearest_classes)
    is_shared = np.count_nonzero(are_parallel @ one_hot(nearest_classes, known), axis=1) >= 2
    shared = l2_normalise(are_parallel[is_shared] @ offsets)
    return (
        shared
        * (np.vecdot(shared, offsets[is_shared]) * np.sqrt(sizes[found[is_shared]] / 2, dtype=np.float32))[:, None]
    )


def _leading_directions(rows: np.ndarray) -> np.ndarray:
    """(d, r) orthonormal, by one round of subspace iteration from some of the (n, d) rows themselves."""
    count, width = rows.shape
    if width <= _MOST_COLUMNS:
        return np.eye(width, dtype=np.float32)
    if count <= _MOST_COLUMNS:
        return np.linalg.qr(rows.T).Q
    start = rows[np.linspace(0, count - 1, _MOST_COLUMNS).astype(int)]
    return _orthonormal(rows.T @ (rows @ start.T))


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """The Q of (d, r) columns = Q R. With R from Cholesky's factor of their Gram matrix, it takes a fifth as long."""
    precise = columns.astype(np.float64)
    with suppress(np.linalg.LinAlgError):
        lower = np.linalg.cholesky(precise.T @ precise)
        if lower.diagonal().min() > _LEAST_PIVOT * lower.diagonal().max():
            return (precise @ np.linalg.inv(lower).T).astype(np.float32)
    return np.linalg.qr(columns).Q
