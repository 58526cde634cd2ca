"""A user's own counter: ``count(state, features, random)``, and perhaps ``calibrate(features, classes, random)``."""

import numpy as np

from fac.core.limits import MOST_NEW_CLASSES
from fac.core.types import State
from fac.methods.inputs.points import Points
from fac.methods.protocols import CountEstimate
from fac.methods.seeds import Seed
from fac.methods.user_parts.adapter import Adapter, as_array, copy_user_arrays


class UserCounter(Adapter):
    needs = ("count",)

    @property
    def needs_labels(self) -> bool:
        return hasattr(self.part, "calibrate")

    def calibrate(self, points: Points, classes: np.ndarray, seed: Seed) -> State:
        if not self.needs_labels:
            return {}
        result = self._call("calibrate", points.features.copy(), classes.copy(), seed.generator())
        return self._as_state("calibrate", result)

    def count(self, state: State, points: Points, seed: Seed) -> CountEstimate:
        if len(points) == 1:
            return CountEstimate(1)
        result = self._call("count", copy_user_arrays(state), points.features.copy(), seed.generator())
        count, most = as_array(result), min(len(points), MOST_NEW_CLASSES)
        if count.shape or count.dtype.kind not in "iu" or not 1 <= count <= most:
            given = f"an array of shape {count.shape}" if count.shape else result
            raise self._fault("count", f"must return a whole number from 1 to {most}, but gave {given}")
        return CountEstimate(int(count))
