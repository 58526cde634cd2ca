from dataclasses import dataclass

import numpy as np

from fac.compute.vectors import l2_normalise
from fac.core.settings import Positive
from fac.core.types import State
from fac.methods.heads.calibration import Scorer, session_sharpness, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, Context


@dataclass(frozen=True, kw_only=True)
class FeCAM:
    """The Mahalanobis distance to each mean, under that category's correlation matrix (Goswami et al., 2023).

    The matrix is Σ + shrinkage · mean(diag Σ) · I, scaled to a diagonal of ones. Rows and means have length 1.
    """

    shrinkage: Positive = 1.0

    def fit(
        self,
        previous: State,
        gaussians: Gaussians,
        features: np.ndarray,
        categories: np.ndarray,
        labelled: np.ndarray,
        context: Context,
    ) -> State:
        return {"sharpness": session_sharpness(self.scorer(gaussians), features, categories, context)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(self.scorer(gaussians), state["sharpness"])

    def scorer(self, gaussians: Gaussians) -> Scorer:
        """Minus the squared distances. With Σ = FᵀF + λI, Woodbury's identity needs no d x d matrix."""
        variances = gaussians.variances
        # A category without spread has the identity as its correlation matrix, whatever its floor.
        floors = np.maximum(self.shrinkage * variances.mean(1) + gaussians.residuals, 1e-12)
        terms = []
        for mean, factor, count, floor in zip(
            l2_normalise(gaussians.means), gaussians.factors, gaussians.counts, floors, strict=True
        ):
            relative = factor[: count - 1].astype(np.float64) / floor**0.5
            scales = np.sqrt(np.square(relative).sum(0) + 1)
            within = np.linalg.solve(np.linalg.cholesky(relative @ relative.T + np.eye(len(relative))), relative)
            terms.append((mean, scales.astype(np.float32), within.T.astype(np.float32)))

        def scores(rows: np.ndarray) -> np.ndarray:
            rows, result = l2_normalise(rows), np.empty((len(rows), len(terms)), np.float32)
            for category, (mean, scales, within) in enumerate(terms):
                offsets = (rows - mean) * scales
                along = offsets @ within
                result[:, category] = np.vecdot(along, along) - np.vecdot(offsets, offsets)
            return result

        return scores
