"""Whether a category is worth keeping: would more rows be right if its own went to their next choices?

A small network judges that, from `predictors`. tools/fit_worth.py fits it to simulated streams.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import msgspec
import numpy as np

from fac.methods.revision.mixture import Mixture

_MOST_DEVIATIONS = 4  # a predictor is clipped here, beyond which the network has seen nothing
# Set by hand, beyond what classes of real photos show.
_SURELY_APART, _SURENESS, _SURELY_ONE = 2, 6, 0.9


@dataclass(frozen=True)
class WorthNetwork:
    """log-odds = tanh(z W + b) · v + c, for the standardised predictors z."""

    names: list[str]
    centres: list[float]
    scales: list[float]
    hidden_weights: list[list[float]]  # W
    hidden_biases: list[float]  # b
    weights: list[float]  # v
    bias: float  # c

    @classmethod
    @cache
    def fitted(cls) -> Self:
        return msgspec.json.decode(files(__package__).joinpath("worth.json").read_bytes(), type=cls)

    def log_odds(self, predictors: dict[str, np.ndarray]) -> np.ndarray:
        """(K,) that each category is worth keeping."""
        standardised = (np.column_stack([predictors[name] for name in self.names]) - self.centres) / self.scales
        clipped = standardised.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return np.tanh(clipped @ self.hidden_weights + self.hidden_biases) @ self.weights + self.bias


def beyond_doubt(mixture: Mixture) -> np.ndarray:
    """(K,) log-odds to add where a case is clearer than any that the network was fitted on; 0 elsewhere.

    With q = ‖true mean - the rival's‖² / the larger of their variances, they are 6 log(q / 2) for q above 2. Below
    ½ they fall from 0 as the cosine of the two true means passes 0.9, by 1 for each 0.01.
    """
    rivals, cohesion = mixture.main_rivals, mixture.cohesion
    means = mixture.sums / np.maximum(mixture.counts, 1)[:, None].astype(np.float32)
    products = np.vecdot(means, means[rivals])
    ratios = (cohesion + cohesion[rivals] - 2 * products) / (1 + 1e-4 - np.minimum(cohesion, cohesion[rivals]))
    cosines = products / np.sqrt(cohesion * cohesion[rivals])
    apart = _SURENESS * np.log(np.maximum(ratios / _SURELY_APART, 1))
    return apart - 100 * np.maximum(cosines - _SURELY_ONE, 0) * (ratios < _SURELY_APART / 4)
