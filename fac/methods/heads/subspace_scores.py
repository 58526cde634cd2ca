"""The subspace head's scores, in closed form from the categories' statistics."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fac.compute.arrays import Array, namespace, to_numpy
from fac.compute.blocks import blocks
from fac.compute.vectors import l2_normalise
from fac.methods.memory.gaussians import Gaussians
from fac.methods.whitening.projection import Projection, whitening_matrix
from fac.methods.whitening.prototypes import Prototypes

_CATEGORIES_AT_ONCE = 64  # bounds the (n, categories · rank) products
_SCALE_LIMITS = 0.6, 1.5  # times the median expected cosine, so that a category of noise cannot gather every row


class Scores(NamedTuple):
    """Both arrays are (n, C)."""

    scores: Array
    cosines: Array  # to the whitened means


@dataclass
class _Whitened:
    """The projection and prototypes, cached for all scorers of the same statistics and shrinkage."""

    shrinkage: float
    projection: Projection
    prototypes: Prototypes
    # The arguments and the result of the last leave-one-out scoring: a session's rows are classified right after
    # the fit has scored them.
    last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    @classmethod
    def of(cls, gaussians: Gaussians, shrinkage: float) -> Self:
        cached = gaussians.cache.get("subspace")
        if isinstance(cached, cls) and cached.shrinkage == shrinkage:
            return cached
        # A lone category has no direction from its own mean.
        centre = gaussians.centre * (len(gaussians.counts) > 1)
        projection = Projection(centre, whitening_matrix(gaussians, shrinkage, 0.5), gaussians.backend)
        made = gaussians.cache["subspace"] = cls(shrinkage, projection, Prototypes.of(gaussians, projection))
        return made


class SubspaceScorer:
    """Scores a row against each category's mean and principal subspace.

        score = ±√|cos · |cos| + width · zᵀFᵀ(FFᵀ + ridge · I)⁻¹Fz| · e^-leniency + prior · log(count)

    z is the whitened row at length 1, and cos its cosine to the category's whitened mean. FᵀF is the category's
    whitened scatter orthogonal to that mean, in units of its radius. The root takes the sign of what is under it.
    e is the cosine that a member of the category can expect, divided by that of the median category.
    """

    def __init__(
        self, gaussians: Gaussians, *, shrinkage: float, width: float, ridge: float, prior: float, leniency: float = 0
    ) -> None:
        self._gaussians = gaussians
        self._width, self._ridge = width, ridge
        self._whitened = _Whitened.of(gaussians, shrinkage)
        self._projection, self._prototypes = self._whitened.projection, self._whitened.prototypes
        self._directions = gaussians.backend.put(self._prototypes.directions)
        expected = self._prototypes.expected_cosines
        self._scales = (expected / np.median(expected)).clip(*_SCALE_LIMITS) ** -np.float32(leniency)
        self._log_priors = prior * np.log(gaussians.counts, dtype=np.float32)

    def score(self, features: Array) -> Scores:
        """Score (n, d) rows that are not in the statistics. NumPy rows give NumPy scores, whatever the backend."""
        if not isinstance(features, np.ndarray):
            return self._score_on_backend(features)
        return Scores(*map(to_numpy, self._score_on_backend(self._gaussians.backend.put(features))))

    def score_leave_one_out(self, features: np.ndarray, pseudo_labels: np.ndarray) -> Scores:
        """Score (n, d) rows that are in the statistics of their (n,) ``pseudo_labels``, or in none where that is -1.

        A row is left out of its category's mean. The subspaces are not used, since the row helped to span them.
        """
        last = self._whitened.last
        if last and np.array_equal(last[0], pseudo_labels) and np.array_equal(last[1], features):
            cosines = last[2]
        else:
            cosines = self._leave_one_out_cosines(features, pseudo_labels)
            self._whitened.last = pseudo_labels, features, cosines
        return Scores(self._scales * cosines + self._log_priors, cosines)

    def compute_shortfalls(self, scored: Scores) -> Array:
        """Compute how far each of n rows' cosine to its best category is below what a member could expect."""
        xp = namespace(scored.scores)
        best = scored.scores.argmax(1)
        return xp.asarray(self._prototypes.expected_cosines)[best] - scored.cosines[xp.arange(best.shape[0]), best]

    def _score_on_backend(self, features: Array) -> Scores:
        xp, put = namespace(features), self._gaussians.backend.put
        scales, log_priors = put(self._scales), put(self._log_priors)
        projected = l2_normalise(self._projection.linear(features - put(self._projection.centre)))
        cosines = projected @ self._directions.T
        if not self._width:
            return Scores(scales * cosines + log_priors, cosines)
        squares = cosines * xp.abs(cosines) + self._width * self._within_subspaces(projected)
        return Scores(scales * xp.sign(squares) * xp.sqrt(xp.abs(squares)) + log_priors, cosines)

    def _leave_one_out_cosines(self, features: np.ndarray, pseudo_labels: np.ndarray) -> np.ndarray:
        """Compute the (n, C) cosines, with cos(x, s - x) = (‖s‖ cos(x, s) - ‖x‖) / ‖s - x‖ for a row's own category.

        The category's sum s is of whitened rows x of any length, whereas `leave_one_out_cosines` needs length 1.
        """
        prototypes = self._prototypes
        whitened = self._projection.affine(features)
        projected = l2_normalise(whitened)
        cosines = to_numpy(projected @ self._directions.T)

        rows = np.flatnonzero((pseudo_labels >= 0) & (prototypes.counts[pseudo_labels] > 1))
        categories = pseudo_labels[rows]
        row_norms = to_numpy(namespace(projected).linalg.vecdot(whitened, projected))[rows].astype(np.float64)
        sum_norms = (np.linalg.norm(prototypes.means, axis=1) * prototypes.counts)[categories]
        along = sum_norms * cosines[rows, categories]
        rest_norms = np.sqrt(np.maximum(np.square(sum_norms) - 2 * along * row_norms + np.square(row_norms), 1e-24))
        cosines[rows, categories] = np.clip((along - row_norms) / rest_norms, -1, 1)
        return cosines

    def _within_subspaces(self, projected: Array) -> Array:
        """Compute the (n, C) terms zᵀFᵀ(FFᵀ + ridge · I)⁻¹Fz."""
        xp = namespace(projected)
        parts = []
        for bases in self._bases:
            categories, rank, width = bases.shape
            coordinates = (projected @ bases.reshape(-1, width).T).reshape(projected.shape[0], categories, rank)
            parts.append(xp.linalg.vecdot(coordinates, coordinates))
        return xp.concat(parts, axis=1)

    @cached_property
    def _bases(self) -> list[Array]:
        """The matrices L⁻¹F, where L Lᵀ = FFᵀ + ridge · I, in blocks of (categories, rank, d)."""
        xp, put = namespace(self._directions), self._gaussians.backend.put
        _, rank, width = self._gaussians.factors.shape
        scales = (np.sqrt(self._prototypes.counts - 1) / self._prototypes.radii).astype(np.float32)
        bases = []
        for block in blocks(len(scales), _CATEGORIES_AT_ONCE):
            factors = put(self._gaussians.factors[block] * scales[block, None, None])
            factors = self._projection.linear(factors.reshape(-1, width)).reshape(factors.shape)
            factors -= (factors @ self._directions[block, :, None]) * self._directions[block, None]
            exact = xp.astype(factors, xp.float64)
            gram = exact @ exact.mT + put(self._ridge * np.eye(rank))
            bases.append(xp.astype(xp.linalg.inv(xp.linalg.cholesky(gram)), xp.float32) @ factors)
        return bases
