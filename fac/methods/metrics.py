from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from fac.core.settings import Positive
from fac.methods.arrays import in_parts
from fac.methods.gaussians import Gaussians
from fac.methods.view import View, whitening

Power = Annotated[float, msgspec.Meta(ge=0, le=2)]


@dataclass(frozen=True, kw_only=True)
class PlainMetric:
    """Cosines of the features as they are."""

    def view(self, gaussians: Gaussians | None, rows: np.ndarray) -> View:
        return View(np.zeros(rows.shape[1], np.float32))


@dataclass(frozen=True, kw_only=True)
class WhitenedMetric:
    """Cosines after damping the directions in which known categories vary, such as pose and background."""

    shrinkage: Positive = 0.8
    power: Power = 1.0  # 0.5 is ordinary whitening

    def view(self, gaussians: Gaussians | None, rows: np.ndarray) -> View:
        # A class that fills the session lies at its plain mean, where it would have no direction left.
        mean = rows.mean(0)
        weights = in_parts(lambda part: np.vecdot(offsets := part - mean, offsets), rows) + 1e-12
        middle = weights @ rows / weights.sum()
        if gaussians is None:
            return View(middle)
        share = np.float32(len(rows) / (len(rows) + gaussians.counts.sum()))
        centre = share * middle + (1 - share) * gaussians.centre
        return View(centre, whitening(gaussians, self.shrinkage, self.power), gaussians.arrays)
