"""FeCAM (Goswami et al., 2023)."""

from dataclasses import dataclass

import numpy as np

from fac.compute.arrays import Array, namespace
from fac.compute.vectors import l2_normalise
from fac.core.settings import Positive
from fac.core.types import State
from fac.methods.heads.calibration import Scorer, calibrate_on_session, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, TrainingSet
from fac.methods.seeds import Seed


@dataclass(frozen=True, kw_only=True)
class FeCAM:
    """Classify by Mahalanobis distance to the means, under each category's correlations (Goswami et al., 2023).

    The matrix is Σ + shrinkage · mean(diag Σ) · I, scaled to a diagonal of ones. Rows and means have length 1.
    """

    shrinkage: Positive = 1.0  # the paper's γ₁; the authors use 1 on CIFAR-100 and 10 on ImageNet-R

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        return {"sharpness": calibrate_on_session(self.build_scorer(data.gaussians), data, seed)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(self.build_scorer(gaussians), state["sharpness"])

    def build_scorer(self, gaussians: Gaussians) -> Scorer:
        """Build the function that gives the negative squared distances.

        The shrunk covariance is λ (AᵀA + I), for λ = shrinkage · mean(diag Σ) + the variance that the factor leaves
        out, and the (rank, d) A = factor / √λ. With u = (x - mean) · √diag(AᵀA + I) and L Lᵀ = A Aᵀ + I,
        Woodbury's identity gives the distance without a d x d matrix: ‖u‖² - ‖L⁻¹ A u‖².
        """
        # A category without spread has the identity as its correlation matrix, whatever its λ.
        ridges = np.maximum(self.shrinkage * gaussians.variances.mean(1) + gaussians.residuals, 1e-12)
        terms = []
        for category, mean in enumerate(l2_normalise(gaussians.means)):
            factor = gaussians.factors[category, : gaussians.counts[category] - 1]
            relative = factor.astype(np.float64) / ridges[category] ** 0.5  # A
            deviations = np.sqrt(np.square(relative).sum(0) + 1)
            cholesky = np.linalg.cholesky(relative @ relative.T + np.eye(len(relative)))
            subspace = np.linalg.solve(cholesky, relative)  # L⁻¹ A
            terms.append((mean, deviations.astype(np.float32), subspace.T.astype(np.float32)))

        def scores(features: Array) -> Array:
            xp = namespace(features)
            features = l2_normalise(features)
            columns = []
            for term in terms:
                mean, deviations, subspace = map(xp.asarray, term)
                offsets = (features - mean) * deviations
                along = offsets @ subspace
                columns.append(xp.linalg.vecdot(along, along) - xp.linalg.vecdot(offsets, offsets))
            return xp.astype(xp.stack(columns, axis=1), xp.float32, copy=False)

        return scores
