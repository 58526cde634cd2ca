"""Leaving the count to the clusterer."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fac.core.types import State
from fac.methods.inputs.points import Points
from fac.methods.protocols import CountEstimate
from fac.methods.seeds import Seed


@dataclass(frozen=True, kw_only=True)
class NoCount:
    """The clusterer finds its own count, unless one is given."""

    needs_labels: ClassVar[bool] = False

    def calibrate(self, points: Points, classes: np.ndarray, seed: Seed) -> State:
        return {}

    def count(self, state: State, points: Points, seed: Seed) -> CountEstimate:
        return CountEstimate(None)
