"""RanPAC (McDonnell et al., 2023)."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from scipy import linalg

from fac.compute.arrays import Array
from fac.compute.blocks import blocks
from fac.compute.partitions import one_hot
from fac.compute.vectors import l2_normalise
from fac.core.digests import random_stream
from fac.core.errors import FacError
from fac.core.settings import NonNegative
from fac.core.types import State
from fac.methods.heads.calibration import Scorer, calibrate_on_session, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, TrainingSet
from fac.methods.seeds import Seed

# As published: the ridges that are tried, and the share of the rows that each is fitted on.
_RIDGES = 10.0 ** np.arange(-8, 9)
_FITTED_SHARE = 0.8
_MAX_CHOOSING_ROWS = 3000  # choosing the ridge takes the cube of its rows in time
_ROWS_AT_ONCE = 2048  # 33 MB of hidden features at the default width
_MIN_RIDGE = 1e-7  # as a share of the Gram matrix's trace; a smaller one is lost in its rounding to float32


@dataclass(frozen=True, kw_only=True)
class RanPAC:
    """Ridge regression on the ReLU of a fixed random projection, from summed Gram matrices (McDonnell et al., 2023).

    With H = ReLU(X P) for L2-normalised rows X and an N(0, 1) matrix P, and one-hot targets Y, the weights are
    (HᵀH + ridge · I)⁻¹ HᵀY. Both products are sums over the sessions. The state holds the upper triangle of the
    first. Any ridge is raised to 1e-7 · tr(HᵀH), below which float32 cannot solve it.
    """

    width: Annotated[int, msgspec.Meta(ge=1, le=15_000)] = 4000  # the projection's; 10,000 in the paper
    ridge: NonNegative = 0.0  # 0 chooses it in each session, on a fifth of that session's rows

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        total, columns = data.gaussians.means.shape
        sums = np.zeros((total, self.width), np.float32)  # YᵀH
        if previous:
            projection = previous["projection"]
            sums[: len(previous["sums"])] = previous["sums"]
        else:
            projection = random_stream(seed.run, "ranpac").standard_normal((columns, self.width), np.float32)

        gram = np.zeros((self.width, self.width), np.float32)  # HᵀH
        for block in blocks(len(data.features), _ROWS_AT_ONCE):
            hidden = _expand(data.features[block], projection)
            gram += hidden.T @ hidden
            sums += one_hot(data.categories[block], total).T @ hidden
        upper = np.tri(self.width, dtype=bool).T
        triangle = gram[upper] + previous.get("gram", np.float32(0))
        gram[upper] = triangle

        ridge = self.ridge or _choose_ridge_on_sample(data, projection, seed)
        ridge = max(ridge, _MIN_RIDGE * float(np.trace(gram)), _RIDGES[0])
        gram[np.diag_indices(self.width)] += ridge
        try:
            weights = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), sums.T).T
        except linalg.LinAlgError as error:
            raise FacError(f"the ridge {ridge:g} leaves RanPAC's Gram matrix singular; raise head.ridge") from error
        state = {"projection": projection, "gram": triangle, "sums": sums, "weights": weights, "ridge": np.array(ridge)}
        return {**state, "sharpness": calibrate_on_session(_scorer(state), data, seed)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(_scorer(state), state["sharpness"])


def choose_ridge(hidden: np.ndarray, targets: np.ndarray) -> float:
    """Choose the ridge with the least squared error on the last fifth of the rows, after fitting on the others.

    In the dual form the prediction is K' (K + ridge · I)⁻¹ Y, for the rows' inner products K and K'. So one
    eigendecomposition of K serves every candidate.

    Parameters
    ----------
    hidden : (n, width)
    targets : (n, C), one-hot
    """
    fitted = int(_FITTED_SHARE * len(hidden))
    if not fitted:
        return 1.0
    is_present = targets.any(0)
    products = (hidden @ hidden[:fitted].T).astype(np.float64)
    eigenvalues, eigenvectors = np.linalg.eigh(products[:fitted])
    held_out = products[fitted:] @ eigenvectors
    rotated_targets = eigenvectors.T @ targets[:fitted, is_present]

    def error(ridge: float) -> float:
        predicted = held_out / (np.maximum(eigenvalues, 0) + ridge) @ rotated_targets
        return np.square(predicted - targets[fitted:, is_present]).mean()

    return float(min(_RIDGES, key=error))


def _choose_ridge_on_sample(data: TrainingSet, projection: np.ndarray, seed: Seed) -> float:
    rows = seed.generator().permutation(len(data.features))[:_MAX_CHOOSING_ROWS]
    targets = one_hot(data.categories[rows], len(data.gaussians.counts))
    return choose_ridge(_expand(data.features[rows], projection), targets)


def _expand(features: Array, projection: Array) -> Array:
    """Compute the (n, width) hidden features H = ReLU(X P)."""
    return (l2_normalise(features) @ projection).clip(0)


def _scorer(state: State) -> Scorer:
    return lambda features: _expand(features, state["projection"]) @ state["weights"].T
