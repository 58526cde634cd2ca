"""The small networks that weigh the evidence. ``tools/fit_networks.py`` fits them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import msgspec
import numpy as np

from fac.compute.arrays import Array, namespace
from fac.core.digests import digest

# Named columns of evidence, each (n,) or one number for all.
Predictors = Mapping[str, np.ndarray | float]

FILE = files(__package__) / "networks.json"
MOST_DEVIATIONS = 4  # a predictor beyond the range of the fitted streams counts as at its edge


@dataclass(frozen=True)
class Perceptron:
    """A perceptron with ReLUs, on standardised predictors."""

    names: Sequence[str]
    arrays: Sequence[Array]  # the predictors' means and deviations, then each layer's weights and biases

    def __call__(self, predictors: Predictors) -> np.ndarray:
        """(n, outputs) log-odds"""
        return forward(self.arrays, as_matrix(predictors, self.names))


def forward(arrays: Sequence[Array], values: Array) -> Array:
    """On any backend."""
    means, deviations, *layers = arrays
    values = ((values - means) / deviations).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        values = (values @ weights + biases).clip(0)
    return values @ layers[-2] + layers[-1]


def sigmoid(log_odds: Array) -> Array:
    return (1 + namespace(log_odds).tanh(log_odds / 2)) / 2  # a form that cannot overflow


def as_matrix(predictors: Predictors, names: Sequence[str]) -> np.ndarray:
    """(n, names)"""
    matrix = np.empty((len(names), max(np.size(column) for column in predictors.values())), np.float32)
    for row, name in zip(matrix, names, strict=True):
        row[:] = predictors[name]
    return matrix.T


class Networks(NamedTuple):
    merge: Perceptron  # that two categories are one class
    keep: Perceptron  # that more rows are sorted rightly with a category than without it
    confidence: Perceptron  # that a row is of its category's class; and that it is of no category's
    discount: Perceptron  # that this confidence is overstated, for a row that has helped to shape its category

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        stored = msgspec.json.decode(content)
        return cls(
            *(
                Perceptron(stored[name]["names"], [np.array(array, np.float32) for array in stored[name]["arrays"]])
                for name in cls._fields
            )
        )


@cache
def fitted() -> Networks:
    return Networks.from_json(FILE.read_bytes())


@cache
def fitted_digest() -> str:
    """For the keys of results."""
    return digest(msgspec.json.decode(FILE.read_bytes()))[:12]
