"""Heads that keep one prototype for each category, and classify by the cosine to it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import ceil, cos, pi
from typing import ClassVar

import numpy as np

from fac.compute.vectors import l2_normalise, softmax
from fac.core.settings import Count, CountOrZero, Fraction, Positive
from fac.core.types import State
from fac.methods.heads.calibration import Scorer, calibrate_on_session, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, TrainingSet, require_proxies
from fac.methods.seeds import Seed


class _PrototypeHead(ABC):
    @abstractmethod
    def _fit_weights(self, previous: State, data: TrainingSet, seed: Seed) -> np.ndarray:
        """Return the (C, d) prototypes."""

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        weights = self._fit_weights(previous, data, seed)
        return {"weights": weights, "sharpness": calibrate_on_session(_cosine_scorer(weights), data, seed)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(_cosine_scorer(state["weights"]), state["sharpness"])


@dataclass(frozen=True, kw_only=True)
class NearestMean(_PrototypeHead):
    """Classify by the cosine to each category's mean (Janson et al., 2022)."""

    def _fit_weights(self, previous: State, data: TrainingSet, seed: Seed) -> np.ndarray:
        return data.gaussians.means


@dataclass(frozen=True, kw_only=True)
class TrainedHead(_PrototypeHead):
    """Classify by the cosine to the trainer's own proxies or class weights."""

    uses_proxies: ClassVar[bool] = True

    def _fit_weights(self, previous: State, data: TrainingSet, seed: Seed) -> np.ndarray:
        return require_proxies(data.proxies, "head")


@dataclass(frozen=True, kw_only=True)
class CosineHead(_PrototypeHead):
    """KTRFR's classifier: the last session's is trained further, on this session's rows and replay of the rest.

    Each batch is joined by draws from N(mean, diag s²) for every category that the session lacks, where s is the
    mean over those categories of each column's deviation (Liu et al., 2023).
    """

    temperature: Positive = 0.1  # the temperature of the cosines
    samples: CountOrZero = 30  # samples replayed per absent category and step
    epochs: Count = 20  # passes over the session's rows; the authors use 100
    batch_size: Count = 512  # the session's rows per step; the authors use two views of 256
    learning_rate: Positive = 0.1  # SGD's rate at the start of a cosine schedule
    momentum: Fraction = 0.9  # SGD's momentum

    def compute_gradient(self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Compute the (C, d) gradient of the mean cross-entropy of the cosines over the temperature.

        The (C, d) weights and (n, d) inputs have length 1. A weight's length does not matter, so its gradient
        has no part along it.
        """
        errors = softmax(inputs @ weights.T / self.temperature)
        errors[np.arange(len(targets)), targets] -= 1
        gradient = errors.T @ inputs / (self.temperature * len(targets))
        return gradient - weights * (gradient * weights).sum(1, keepdims=True)

    def _fit_weights(self, previous: State, data: TrainingSet, seed: Seed) -> np.ndarray:
        random = seed.generator()
        weights = l2_normalise(data.gaussians.means)
        if previous:
            weights[: len(previous["weights"])] = previous["weights"]
        features = l2_normalise(data.features)
        absent = np.setdiff1d(np.arange(len(weights)), data.categories)
        replayed = absent.repeat(self.samples)  # their categories
        centres = data.gaussians.means[replayed]
        deviations = np.sqrt(data.gaussians.variances[absent]).sum(0, dtype=np.float32) / max(len(absent), 1)
        velocity = np.zeros_like(weights)
        for epoch in range(self.epochs):
            rate = self.learning_rate * (1 + cos(pi * epoch / self.epochs)) / 2
            for batch in np.array_split(random.permutation(len(features)), ceil(len(features) / self.batch_size)):
                draws = centres + deviations * random.standard_normal(centres.shape, np.float32)
                inputs = np.vstack([features[batch], l2_normalise(draws)])
                targets = np.r_[data.categories[batch], replayed]
                velocity = self.momentum * velocity + self.compute_gradient(weights, inputs, targets)
                weights = l2_normalise(weights - rate * velocity)
        return weights


def _cosine_scorer(weights: np.ndarray) -> Scorer:
    directions = l2_normalise(weights)
    return lambda features: l2_normalise(features) @ directions.T
