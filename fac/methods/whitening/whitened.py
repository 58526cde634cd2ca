"""Choosing a session's projection."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from fac.compute.blocks import map_rows
from fac.compute.thin import Matrix
from fac.core.digests import random_stream
from fac.core.settings import Positive
from fac.methods.memory.gaussians import Gaussians
from fac.methods.whitening.projection import Projection, whitening_matrix

Power = Annotated[float, msgspec.Meta(ge=0, le=2)]

# Ordinary whitening takes over if it separates the known categories this many times as well. Set by hand.
_SEPARATION_RATIO = 2
# The number of random probes, and of the largest categories, on which that is estimated.
_PROBES = 64


@dataclass(frozen=True, kw_only=True)
class PlainMetric:
    """Compare the features as they are, by their cosines."""

    def projection(self, gaussians: Gaussians | None, features: np.ndarray) -> Projection:
        return Projection(np.zeros(features.shape[1], np.float32))


@dataclass(frozen=True, kw_only=True)
class WhitenedMetric:
    """Compare by cosines, after damping the directions in which known categories vary, such as pose and background.

    Features are centred on all rows so far, and multiplied by `whitening_matrix`.
    """

    shrinkage: Positive = 0.8  # added to the covariance's eigenvalues, in units of their mean
    power: Power = 1.0  # the power of the inverse covariance; 0.5 is ordinary whitening

    def projection(self, gaussians: Gaussians | None, features: np.ndarray) -> Projection:
        session_centre = _weighted_centre(features)
        if gaussians is None:
            return Projection(session_centre)
        share = np.float32(len(features) / (len(features) + gaussians.counts.sum()))
        centre = share * session_centre + (1 - share) * gaussians.centre
        matrix = whitening_matrix(gaussians, self.shrinkage, self.power)
        if self.power == 1 and matrix is not None and _amplifies_noise(gaussians, matrix):
            matrix = whitening_matrix(gaussians, self.shrinkage, 0.5)
        return Projection(centre, matrix, gaussians.backend)


def _weighted_centre(features: np.ndarray) -> np.ndarray:
    """Compute the (d,) mean of the rows under the weights ‖x - mean‖².

    A class that fills the session lies at its plain mean, where it would have no direction left.
    """
    mean = features.mean(0)

    def squared_distances(block: np.ndarray) -> np.ndarray:
        offsets = block - mean
        return np.vecdot(offsets, offsets)

    weights = map_rows(squared_distances, features) + 1e-12
    return weights @ features / weights.sum()


def _amplifies_noise(gaussians: Gaussians, inverse: Matrix) -> bool:
    """Return whether the power 1, whose matrix is ``inverse``, separates the categories much worse than the power ½.

    It does where classes differ only in the directions that vary most, and each wrong merge would then damp
    those further. With W the within-category covariance after a map,

        separation = mean(‖class mean‖² - tr(W) / count) / ‖W‖_F

    which is the spread of the true means over the deviation of the product of two rows' noise. The trace and,
    up to a factor, the norm are estimated on random probes z: tr(W) = E zᵀWz, and ‖W‖²_F = E‖Wz‖².
    """
    largest = np.argsort(-gaussians.counts, kind="stable")[:_PROBES]
    means = gaussians.means[largest] - gaussians.centre
    counts = gaussians.counts[largest]
    probes = random_stream(0, "probes").standard_normal((_PROBES, len(inverse)), np.float32)

    def separation(squared_norms: np.ndarray, probed: np.ndarray) -> float:
        trace = np.vecdot(probes, probed).mean()
        spread = np.average(squared_norms - trace / counts, weights=counts)
        return float(spread / (np.linalg.norm(probed) + 1e-30))

    mapped_means = means @ inverse
    probed = probes @ gaussians.covariance @ inverse
    at_half = separation(np.vecdot(means, mapped_means), probed)
    at_one = separation(np.vecdot(mapped_means, mapped_means), probed @ inverse)
    return at_half > max(_SEPARATION_RATIO * at_one, 0)
