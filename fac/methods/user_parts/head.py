"""A user's own head: ``fit(previous, session)`` and ``scores(state, features)``."""

import numpy as np

from fac.core.types import State
from fac.methods.heads.calibration import Scorer, calibrate_on_session, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, TrainingSet
from fac.methods.seeds import Seed
from fac.methods.user_parts.adapter import Adapter, CategoryStatistics, copy_user_arrays


class HeadSession(CategoryStatistics):
    """This session's rows, and the statistics of all categories so far, those rows included."""

    def __init__(self, data: TrainingSet, seed: Seed) -> None:
        super().__init__(data.gaussians, seed)
        self.features = np.array(data.features)  # (n, d)
        self.categories = np.array(data.categories)  # (n,) labels or pseudo-labels


class UserHead(Adapter):
    needs = ("fit", "scores")

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        state = self._as_state("fit", self._call("fit", copy_user_arrays(previous), HeadSession(data, seed)))
        return {**state, "sharpness": calibrate_on_session(self._scorer(state, data.gaussians), data, seed)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(self._scorer(state, gaussians), state["sharpness"])

    def _scorer(self, state: State, gaussians: Gaussians) -> Scorer:
        arrays = copy_user_arrays(state)

        def scores(features: np.ndarray) -> np.ndarray:
            result = self._call("scores", arrays, np.array(features))
            return self._as_floats("scores", result, (len(features), len(gaussians.counts)))

        return scores
