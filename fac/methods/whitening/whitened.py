from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from fac.compute.arrays import in_parts
from fac.core.digests import random_stream
from fac.core.settings import Positive
from fac.methods.memory.gaussians import Gaussians
from fac.methods.whitening.projection import Projection, whitening

Power = Annotated[float, msgspec.Meta(ge=0, le=2)]

# Ordinary whitening takes over where it parts the known categories this many times as clearly.
_CLEARER = 2
_PROBES = 64


@dataclass(frozen=True, kw_only=True)
class PlainMetric:
    """Cosines of the features as they are."""

    def projection(self, gaussians: Gaussians | None, rows: np.ndarray) -> Projection:
        return Projection(np.zeros(rows.shape[1], np.float32))


@dataclass(frozen=True, kw_only=True)
class WhitenedMetric:
    """Cosines after damping the directions in which known categories vary, such as pose and background."""

    shrinkage: Positive = 0.8
    power: Power = 1.0  # 0.5 is ordinary whitening

    def projection(self, gaussians: Gaussians | None, rows: np.ndarray) -> Projection:
        # A class that fills the session lies at its plain mean, where it would have no direction left.
        mean = rows.mean(0)
        weights = in_parts(lambda part: np.vecdot(offsets := part - mean, offsets), rows) + 1e-12
        middle = weights @ rows / weights.sum()
        if gaussians is None:
            return Projection(middle)
        share = np.float32(len(rows) / (len(rows) + gaussians.counts.sum()))
        centre = share * middle + (1 - share) * gaussians.centre
        transform = whitening(gaussians, self.shrinkage, self.power)
        if self.power == 1 and transform is not None and _lifts_mostly_noise(gaussians, transform):
            transform = whitening(gaussians, self.shrinkage, 0.5)
        return Projection(centre, transform, gaussians.backend)


def _lifts_mostly_noise(gaussians: Gaussians, inverse: np.ndarray) -> bool:
    """As where classes differ only in the directions that vary most. Each wrong merge would then damp those further.

    A transform's clarity is the spread of the means after it, over the deviation of the product of two rows' offsets.
    """
    chosen = np.argsort(-gaussians.counts, kind="stable")[:_PROBES]
    means, counts = gaussians.means[chosen] - gaussians.centre, gaussians.counts[chosen]
    probes = random_stream(0, "probes").standard_normal((_PROBES, len(inverse)), np.float32)

    def clarity(squares: np.ndarray, varied: np.ndarray) -> float:
        """From the means' squared lengths, and the probes times the covariance, after the transform."""
        spread = np.average(squares - np.vecdot(probes, varied).mean() / counts, weights=counts)
        return float(spread / (np.linalg.norm(varied) + 1e-30))

    moved, varied = means @ inverse, probes @ gaussians.covariance @ inverse
    ordinary, full = clarity(np.vecdot(means, moved), varied), clarity(np.vecdot(moved, moved), varied @ inverse)
    return ordinary > max(_CLEARER * full, 0)
