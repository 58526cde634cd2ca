"""Heads that give a row to the category whose one direction is nearest."""

from dataclasses import dataclass
from math import ceil, cos, pi

import numpy as np

from fac.compute.vectors import l2_normalise, softmax
from fac.core.settings import Count, CountOrZero, Fraction, Positive
from fac.core.types import State
from fac.methods.heads.calibration import Scorer, session_sharpness, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, Context


class _PrototypeHead:
    def fit(
        self,
        previous: State,
        gaussians: Gaussians,
        features: np.ndarray,
        categories: np.ndarray,
        labelled: np.ndarray,
        context: Context,
    ) -> State:
        weights = self._weights(previous, gaussians, features, categories, context)
        return {"weights": weights, "sharpness": session_sharpness(_cosines(weights), features, categories, context)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(_cosines(state["weights"]), state["sharpness"])

    def _weights(
        self, previous: State, gaussians: Gaussians, features: np.ndarray, categories: np.ndarray, context: Context
    ) -> np.ndarray:
        return gaussians.means


@dataclass(frozen=True, kw_only=True)
class NearestMean(_PrototypeHead):
    """The cosine to each category's mean (Janson et al., 2022)."""


@dataclass(frozen=True, kw_only=True)
class TrainedHead(_PrototypeHead):
    """The trainer's own proxies or class weights."""

    def _weights(
        self, previous: State, gaussians: Gaussians, features: np.ndarray, categories: np.ndarray, context: Context
    ) -> np.ndarray:
        assert context.prototypes is not None
        return context.prototypes


@dataclass(frozen=True, kw_only=True)
class CosineHead(_PrototypeHead):
    """KTRFR's classifier: the last one, trained on with this session's rows and replay of the other categories."""

    temperature: Positive = 0.1
    samples: CountOrZero = 30  # fresh ones for each absent category in each epoch
    epochs: Count = 20
    batch_size: Count = 256
    learning_rate: Positive = 0.1
    momentum: Fraction = 0.9

    def gradient(self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Of the mean cross-entropy of the cosines over the temperature, for weights and inputs of length 1."""
        errors = softmax(inputs @ weights.T / self.temperature)
        errors[np.arange(len(targets)), targets] -= 1
        pull = errors.T @ inputs / (self.temperature * len(targets))
        return pull - weights * (pull * weights).sum(1, keepdims=True)

    def _weights(
        self, previous: State, gaussians: Gaussians, features: np.ndarray, categories: np.ndarray, context: Context
    ) -> np.ndarray:
        random, weights = context.random(), l2_normalise(gaussians.means)
        if previous:
            weights[: len(previous["weights"])] = previous["weights"]
        absent, speed = np.setdiff1d(np.arange(len(weights)), categories), np.zeros_like(weights)
        targets = np.r_[categories, absent.repeat(self.samples)]
        for epoch in range(self.epochs):
            replayed = gaussians.sample(self.samples, random)[absent].reshape(-1, features.shape[1])
            inputs, rate = (
                l2_normalise(np.vstack([features, replayed])),
                self.learning_rate * (1 + cos(pi * epoch / self.epochs)) / 2,
            )
            for batch in np.array_split(random.permutation(len(targets)), ceil(len(targets) / self.batch_size)):
                speed = self.momentum * speed + self.gradient(weights, inputs[batch], targets[batch])
                weights = l2_normalise(weights - rate * speed)
        return weights


def _cosines(weights: np.ndarray) -> Scorer:
    directions = l2_normalise(weights)
    return lambda rows: l2_normalise(rows) @ directions.T
