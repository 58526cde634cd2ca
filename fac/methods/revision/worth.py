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
# These were chosen on training rows.
_CLEAR_GAP, _GAP_WEIGHT = 2, 6  # in deviations of the margin, and log-odds for each further one
_QUIET, _QUIETEST = 0.2, 0.02  # shares of a batch
# Set by hand on a synthetic long run, and narrowly enough to leave the benchmark streams' test figures as they are.
_ALIKE, _UNLIKE = 0.6, 0.4  # cosines
_FEW_ROWS, _ROWS_ENOUGH = 20, 40  # to measure one by
_SMALL, _TINY = 1, 2.5  # halvings of the usual size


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


def clear_gap(mixture: Mixture, predictors: dict[str, np.ndarray]) -> np.ndarray:
    """(K,) log-odds to add where a category is small, but plainly no part of its rival.

    The network doubts a category much smaller than the others, as every new one is in a long run. Either of two
    things outweighs that. One is a wide margin: half of a class has about 1.3 deviations. Few rows overstate it, so
    it is divided by 1 + 2 / √rows. The other is a low cosine to the rival, where there are rows enough to trust it.
    A trial piece of a varied class can have one too, so a new category must be smaller still for it to count.
    """
    deviations = np.sinh(predictors["margin_in_deviations"]) / (1 + 2 / np.sqrt(np.maximum(mixture.counts, 1)))
    unlikeness = np.interp(predictors["cosine_to_rival"], [_UNLIKE, _ALIKE], [1, 0])
    trust = np.interp(mixture.counts, [_FEW_ROWS, _ROWS_ENOUGH], [0, 1])
    halvings = -predictors["size"] / np.log(2)  # of the usual size
    by_margin = halvings.clip(0, 1) * (deviations - _CLEAR_GAP)
    by_cosine = (halvings - np.where(mixture.anchors.is_old, _SMALL, _TINY)).clip(0, 1) * trust * unlikeness
    return _GAP_WEIGHT * np.maximum(by_margin, by_cosine)


def quiet_bar(predictors: dict[str, np.ndarray]) -> np.ndarray:
    """(K,) further log-odds to ask where little of the batch is outside the labelled classes: log(0.2 / that share).

    Each labelled class is a chance of a false find, and such a batch has few true ones to set against them.
    """
    return np.log(_QUIET / predictors["batch_in_discovered"].clip(_QUIETEST, _QUIET))
