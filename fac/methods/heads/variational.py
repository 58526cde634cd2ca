"""VB-CGCD's classifier (Dai and Chauhan, 2025)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fac.core.settings import Fraction
from fac.core.types import State
from fac.methods.heads.calibration import Scorer, calibrate_on_session, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.variational import StoppedGaussians, choose_progress, prior_variance
from fac.methods.protocols import Classifier, TrainingSet
from fac.methods.seeds import Seed


@dataclass(frozen=True, kw_only=True)
class VariationalHead:
    """Classify by full-covariance Gaussians, each fitted part of the way from a prior (Dai and Chauhan, 2025).

    A session's new categories stop where their mean log-determinant meets the old ones', so that neither is favoured.
    """

    progress: Fraction | None = None  # how far session 0's covariances move from the prior; by default, set by size

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        gaussians = data.gaussians
        prior = previous.get("prior", np.array(prior_variance(gaussians)))
        progress = np.full(len(gaussians.means), choose_progress(gaussians, self.progress))
        known = len(previous.get("progress", ()))
        if known:
            progress[:known] = previous["progress"]
        if 0 < known < len(progress):
            stopped = StoppedGaussians(gaussians, float(prior))
            old_log_determinant = stopped.log_determinants(progress)[:known].mean()
            progress[known:] = stopped.match_progress(old_log_determinant, slice(known, None))
        state = {"prior": prior, "progress": progress}
        return state | {"sharpness": calibrate_on_session(_scorer(state, gaussians), data, seed)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(_scorer(state, gaussians), state["sharpness"])


def _scorer(state: State, gaussians: Gaussians) -> Scorer:
    return partial(StoppedGaussians(gaussians, float(state["prior"])).log_densities, progress=state["progress"])
