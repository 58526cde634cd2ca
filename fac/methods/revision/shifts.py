"""Changes of look that many classes share, such as night or another site, and batches that are unlike everything."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from fac.compute.partitions import rows_by_group
from fac.compute.thin import Matrix, ThinMatrix
from fac.compute.vectors import l2_normalise
from fac.methods.memory.gaussians import Gaussians
from fac.methods.revision.axes import principal_axes
from fac.methods.whitening.projection import Projection, whitening_matrix
from fac.methods.whitening.prototypes import Prototypes

# These were chosen on training rows.
_SHRINKAGE = 0.5  # of the whitening in which shifts are sought
_AXES = 4  # principal axes of a batch's residuals that are tried
_PROMINENCE = 2.5  # a shift has this many times the variance of the last of twice as many axes
_CLASS_AXES = 12  # along which variety is measured
_LEAST_VARIETY = 0.35  # few single classes have more
_GOOD_FIT = 0.9  # of the cosine that a member can expect
_LEAST_SITE_SHIFT = 0.1  # of the variance of the site's residuals
_FEWEST_ROWS = 6  # that a shift is measured on
_MOST_MEASURED = 4096  # rows
_MOST_COMPARED = 512  # rows, with every category
_FAR = 1.5  # times the squared distance at which a further class of the same kind would lie


@dataclass(frozen=True)
class Blindness:
    """x ↦ x - x Wᵀ(B Wᵀ)⁻¹ B, for the (s, d) shifts B and W = B Σ⁻¹. It is the limit of adding ∞ · BᵀB to Σ."""

    shifts: np.ndarray  # (s, d)
    readers: np.ndarray  # (d, s) how much of each shift a row has

    @classmethod
    def to(cls, shifts: np.ndarray, root: Matrix) -> "Blindness":
        """``root`` is (d, d), with root @ root.T = Σ⁻¹."""
        return cls(shifts, root @ np.linalg.pinv(shifts @ root, rcond=1e-3))

    @classmethod
    def to_nothing(cls, width: int) -> "Blindness":
        return cls(np.zeros((0, width), np.float32), np.zeros((width, 0), np.float32))

    def damping(self, direction: np.ndarray, share: float) -> "Blindness":
        """One that then also takes this share off a row's part along the (d,) direction."""
        axis = l2_normalise(direction)
        reader = np.float32(share) * (axis - self.readers @ (self.shifts @ axis))
        return Blindness(np.vstack([self.shifts, axis]), np.column_stack([self.readers, reader]))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features - (features @ self.readers) @ self.shifts if len(self.shifts) else features


def shared_shifts(
    features: np.ndarray, sites: np.ndarray, gaussians: Gaussians, earlier: np.ndarray, random: np.random.Generator
) -> Blindness:
    """The (s, d) ``earlier`` shifts, and those that a batch's (n, d) features show.

    A row's residual is its offset from the nearest category. Tried are the mean residual of each of the (n,)
    ``sites``, and then the residuals' prominent principal axes. One is a change of look if the rows that have it
    are of several classes, by `_Variety`, or because without it most of them fit known categories well, and no one
    takes three quarters of those. The residual of a single new class is not.
    """
    root = whitening_matrix(gaussians, _SHRINKAGE, 0.5)
    if root is None or len(gaussians.counts) < 2:
        return Blindness.to_nothing(features.shape[1])
    step = ceil(len(features) / _MOST_MEASURED)
    rows, sites = (features[::step] - gaussians.centre) @ root, sites[::step]
    prototypes = Prototypes.of(gaussians, Projection(gaussians.centre, root))
    means, variety = prototypes.means, _Variety.of(gaussians, root)
    found = list(earlier @ root)

    def residuals() -> np.ndarray:
        seen, known = _across(rows, found), _across(means, found)
        return seen - known[(seen @ l2_normalise(known).T).argmax(1)]

    def try_as_shift(direction: np.ndarray, candidates: np.ndarray, offsets: np.ndarray) -> None:
        along = offsets[candidates] @ direction
        # Of the rows that have it, however few they are. Two new classes may have it with opposite signs.
        usual = np.copysign(np.sum(np.abs(along) ** 3), np.sum(along**3)) / (np.sum(along**2) + 1e-30)
        bearers = candidates[along * usual > usual**2 / 2]
        if len(bearers) < _FEWEST_ROWS:
            return
        seen = _across(rows[bearers], [*found, direction])
        cosines = l2_normalise(seen) @ l2_normalise(_across(means, [*found, direction])).T
        nearest = cosines.argmax(1)
        fits = cosines.max(1) >= _GOOD_FIT * prototypes.expected_cosines[nearest]
        is_recognised = fits.mean() >= 0.5 and np.bincount(nearest[fits]).max() <= 0.75 * fits.sum()
        if is_recognised or variety(_across(rows[bearers], [direction])) >= _LEAST_VARIETY:
            found.append(direction)

    for site, of_site in rows_by_group(sites).items():
        if site and len(of_site) >= _FEWEST_ROWS:
            offsets = residuals()
            shift = offsets[of_site].mean(0)
            if shift @ shift >= _LEAST_SITE_SHIFT * offsets[of_site].var(0).sum() * (1 + _FEWEST_ROWS / len(of_site)):
                try_as_shift(l2_normalise(shift), of_site, offsets)
    offsets = residuals()
    for axis in _prominent_axes(offsets, random):
        try_as_shift(axis, np.arange(len(rows)), offsets)
    if not found:
        return Blindness.to_nothing(features.shape[1])
    whitened = l2_normalise(np.array(found))
    shifts = whitened @ root.power(-1) if isinstance(root, ThinMatrix) else np.linalg.solve(root.T, whitened.T).T
    return Blindness.to(shifts, root)


@dataclass(frozen=True)
class _Variety:
    """Of some whitened rows: (their variance - that within a category) / that between categories.

    Variances are summed over the axes along which the categories differ most. It is about 0 for rows of one class,
    and 1 for a fair sample of the known classes.
    """

    axes: np.ndarray  # (d, at most 12)
    within: float
    between: float

    @classmethod
    def of(cls, gaussians: Gaussians, root: Matrix) -> "_Variety":
        largest = np.argsort(-gaussians.counts, kind="stable")[: len(root)]
        shares = (gaussians.counts[largest] / gaussians.counts[largest].sum()).astype(np.float32)
        weighted = np.sqrt(shares)[:, None] * (gaussians.means[largest] - gaussians.centre) @ root
        variances, vectors = np.linalg.eigh(weighted @ weighted.T)
        count = min(_CLASS_AXES, len(largest) - 1)
        axes = l2_normalise(vectors[:, -count:].T @ weighted).T
        unwhitened = root @ axes
        within = np.sum(unwhitened * (gaussians.covariance @ unwhitened))
        return cls(axes, float(within), float(variances[-count:].sum()) + 1e-30)

    def __call__(self, rows: np.ndarray) -> float:
        return float((rows @ self.axes).var(0, ddof=1).sum() - self.within) / self.between


def is_far(features: np.ndarray, gaussians: Gaussians) -> bool:
    """Whether three quarters of the (n, d) rows are much further from every category than a new class would be.

    A row of a new class is expected at ‖x - nearest mean‖² = the variance within classes + the median squared
    distance from a category's mean to the nearest other.
    """
    if len(gaussians.counts) < 2 or len(features) < _FEWEST_ROWS or not gaussians.degrees_of_freedom:
        return False
    means = gaussians.means
    among_means = squared_distances(means[:_MOST_MEASURED], means)
    np.fill_diagonal(among_means, np.inf)
    expected = gaussians.variance + np.median(among_means.min(1))
    sample = features[:: ceil(len(features) / _MOST_COMPARED)]
    return bool(np.quantile(squared_distances(sample, means).min(1), 0.25) > _FAR * expected)


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m) between (n, d) and (m, d) rows."""
    return np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * first @ second.T


def _across(rows: np.ndarray, shifts: list[np.ndarray]) -> np.ndarray:
    """What is left of the rows at right angles to the shifts."""
    if not shifts:
        return rows
    basis, _ = np.linalg.qr(np.array(shifts).T)
    return rows - (rows @ basis) @ basis.T


def _prominent_axes(residuals: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(at most 4, d)"""
    if min(residuals.shape) < 4 * _AXES:
        return residuals[:0]
    axes, variances = principal_axes(residuals, 2 * _AXES, random)
    return axes[:_AXES][variances[:_AXES] > _PROMINENCE * variances[-1]]
