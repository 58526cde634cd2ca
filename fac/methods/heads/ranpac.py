from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from scipy import linalg

from fac.compute.partitions import one_hot
from fac.compute.vectors import l2_normalise
from fac.core.digests import random_stream
from fac.core.errors import FacError
from fac.core.settings import NonNegative
from fac.core.types import State
from fac.methods.heads.calibration import Scorer, session_sharpness, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, Context

_RIDGES = 10.0 ** np.arange(-8, 9)
# Choosing the ridge takes the cube of its rows in time.
_MOST_CHOOSING_ROWS = 3000
_ROWS_AT_ONCE = 2048
# Of the Gram matrix's trace. A smaller ridge is lost in its rounding to float32.
_LEAST_RIDGE = 1e-7


@dataclass(frozen=True, kw_only=True)
class RanPAC:
    """Ridge regression on the ReLU of a fixed random projection, from summed Gram matrices (McDonnell et al., 2023)."""

    width: Annotated[int, msgspec.Meta(ge=1, le=15_000)] = 4000  # the paper's is 10,000
    ridge: NonNegative = 0.0  # 0 chooses it in each session, on a fifth of that session's rows

    def fit(
        self,
        previous: State,
        gaussians: Gaussians,
        features: np.ndarray,
        categories: np.ndarray,
        labelled: np.ndarray,
        context: Context,
    ) -> State:
        total, width = gaussians.means.shape
        gram, sums = np.zeros((self.width, self.width), np.float32), np.zeros((total, self.width), np.float32)
        if previous:
            projection, sums[: len(previous["sums"])] = previous["projection"], previous["sums"]
        else:
            projection = random_stream(context.seed, "ranpac").standard_normal((width, self.width), np.float32)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            hidden = _expand(features[start : start + _ROWS_AT_ONCE], projection)
            gram += hidden.T @ hidden
            sums += one_hot(categories[start : start + _ROWS_AT_ONCE], total).T @ hidden
        upper = np.tri(self.width, dtype=bool).T
        gram[upper] = triangle = gram[upper] + previous.get("gram", np.float32(0))

        chosen = context.random().permutation(len(features))[:_MOST_CHOOSING_ROWS]
        ridge = self.ridge or best_ridge(_expand(features[chosen], projection), one_hot(categories[chosen], total))
        ridge = max(ridge, _LEAST_RIDGE * float(np.trace(gram)), _RIDGES[0])
        gram[np.diag_indices(self.width)] += ridge
        try:
            weights = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), sums.T).T
        except linalg.LinAlgError as error:
            raise FacError(f"the ridge {ridge:g} leaves RanPAC's Gram matrix singular; raise head.ridge") from error
        state = {"projection": projection, "gram": triangle, "sums": sums, "weights": weights, "ridge": np.array(ridge)}
        return {**state, "sharpness": session_sharpness(_scorer(state), features, categories, context)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(_scorer(state), state["sharpness"])


def best_ridge(hidden: np.ndarray, targets: np.ndarray) -> float:
    """The one with the least squared error on the last fifth of the rows, after fitting the others.

    In the dual form, one eigendecomposition of the rows' inner products serves every candidate.
    """
    if not (cut := int(0.8 * len(hidden))):
        return 1.0
    products = (hidden @ hidden[:cut].T).astype(np.float64)
    values, vectors = np.linalg.eigh(products[:cut])
    across, along = products[cut:] @ vectors, vectors.T @ targets[:cut, targets.any(0)]
    wanted = targets[cut:, targets.any(0)]
    errors = [np.square(across / (np.maximum(values, 0) + ridge) @ along - wanted).mean() for ridge in _RIDGES]
    return float(_RIDGES[np.argmin(errors)])


def _expand(rows: np.ndarray, projection: np.ndarray) -> np.ndarray:
    return np.maximum(l2_normalise(rows) @ projection, 0)


def _scorer(state: State) -> Scorer:
    return lambda rows: _expand(rows, state["projection"]) @ state["weights"].T
