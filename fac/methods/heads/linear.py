"""The classifier of Freeze and Cluster (its appendix C). On a CPU it needs no torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, cos, pi
from typing import Literal

import numpy as np

from fac.compute.arrays import Array, namespace, to_numpy
from fac.compute.blocks import blocks, map_rows
from fac.compute.vectors import l2_normalise, softmax
from fac.core.errors import FacError
from fac.core.settings import Count, CountOrZero, Fraction, NonNegative, Positive
from fac.core.types import State
from fac.methods.heads.calibration import CALIBRATION_ROWS, fit_inverse_temperature, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.replay import Replay
from fac.methods.protocols import Classifier, TrainingSet
from fac.methods.seeds import Seed

# Normalised logits ignore the weights' length, but a step turns short weights further than long ones. Set by hand.
_START_LENGTH = 0.2
# From here up, normalised logits over the temperature lie within ±20, so that exp needs no guard.
_SAFE_TEMPERATURE = 0.05
_NUMBERS_IN_CACHE = 1 << 16  # 256 kB of each of three arrays

# (m, d) inputs, their (m,) targets, and the row numbers in the order in which they are taken.
Epoch = Sequence[Array]


@dataclass(frozen=True, kw_only=True)
class LinearHead:
    """A linear layer trained by SGD on samples replayed from every category's Gaussian.

    Its input is l2_normalise(l2_normalise(x) - centre). The temperature and the learning rate are the paper's,
    and the other settings of SGD are SLCA's, which the paper follows.
    """

    replay: bool = True  # if false, the last head is trained further, on this session's rows alone
    logit_norm: bool = True  # divide the logits by their length in the loss
    temperature: Positive = 0.1  # the temperature of the logits
    epochs: Count = 5  # epochs, each with fresh samples
    samples: Count = 32  # samples per category and epoch; SLCA draws 256
    min_steps: CountOrZero = 400  # the fewest steps; with few categories, more samples are drawn to reach it
    batch_size: Count = 256  # samples per step
    learning_rate: Positive = 0.1  # SGD's rate at the start of a cosine schedule
    momentum: Fraction = 0.9  # SGD's momentum
    weight_decay: NonNegative = 5e-4  # SGD's weight decay
    ridge: NonNegative = 0.0  # added to the diagonal of each covariance; SLCA's is 1e-4
    centre: bool = True  # subtract the mean of the categories; SLCA does not
    bias: bool = False  # whether the layer has a bias, as SLCA's does
    start: Literal["means", "random"] = "means"  # the first weights; SLCA's are random

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        random, put = seed.generator(), data.gaussians.backend.put
        start = self._initial_state({} if self.replay else previous, data.gaussians, random)
        parameters = {name: put(start[name]) for name in (["weights", "bias"] if self.bias else ["weights"])}
        velocities = {name: 0 * value for name, value in parameters.items()}

        for epoch, (inputs, targets, order) in enumerate(self._epochs(data, start["centre"], seed, random)):
            rate = self.learning_rate * (1 + cos(pi * epoch / self.epochs)) / 2
            with np.errstate(all="ignore"):  # divergence is reported below
                for block in blocks(len(order), self.batch_size):
                    batch = order[block]
                    gradients = self.compute_gradients(parameters, inputs[batch], targets[batch])
                    for name, gradient in gradients.items():
                        self._descend(parameters[name], velocities[name], gradient, rate)

        state = start | {name: to_numpy(value) for name, value in parameters.items()}
        if not np.isfinite(state["weights"]).all():
            raise FacError("training the classifier diverged; lower head.learning_rate or head.weight_decay")
        rows = order[:CALIBRATION_ROWS]  # of the last epoch
        logits = to_numpy(_compute_logits(parameters, inputs[rows]))
        return {**state, "sharpness": fit_inverse_temperature(logits, to_numpy(targets[rows]))}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        def scores(features: Array) -> Array:
            return _compute_logits(state, _centre(features, state["centre"]))

        return softmax_classifier(scores, state["sharpness"])

    def compute_gradients(self, parameters: Mapping[str, Array], inputs: Array, targets: Array) -> dict[str, Array]:
        """Differentiate the mean cross-entropy of u / τ, where u = z / ‖z‖ for the logits z (Eq. 5), or u = z.

        With e = softmax(u / τ) - one_hot(target), the gradient for z is (e - (e·u) u) / (τ ‖z‖), or e / τ.

        Parameters
        ----------
        parameters : the (C, d) "weights", and perhaps the (C,) "bias". The result has the same.
        inputs : (n, d)
        targets : (n,)
        """
        xp = namespace(inputs)
        logits = _compute_logits(parameters, inputs)
        if self.logit_norm:
            norms = xp.linalg.vecdot(logits, logits)[:, None] ** 0.5 + 1e-7
            logits /= norms
        if self.logit_norm and self.temperature >= _SAFE_TEMPERATURE:
            errors = xp.exp(logits * (1 / self.temperature))
            errors *= 1 / errors.sum(1)[:, None]
        else:
            errors = softmax(logits / self.temperature)
        errors[xp.arange(len(targets), device=inputs.device), targets] -= 1

        scale = 1 / (self.temperature * len(targets))
        if self.logit_norm:
            logits *= xp.linalg.vecdot(errors, logits)[:, None]
            errors -= logits
            errors *= scale / norms
        else:
            errors *= scale
        gradients = {"weights": errors.T @ inputs}
        if "bias" in parameters:
            gradients["bias"] = errors.sum(0)
        return gradients

    def _descend(self, parameter: Array, velocity: Array, gradient: Array, rate: float) -> None:
        """Take one step of SGD: v ← momentum · v + gradient + weight_decay · w, then w ← w - rate · v.

        It works in place, with the gradient as scratch space. On a CPU, a few rows at a time stay in its cache.
        """
        xp = namespace(parameter)
        is_numpy = isinstance(parameter, np.ndarray)
        rows = max(_NUMBERS_IN_CACHE // parameter[0].size, 1) if is_numpy else len(parameter)
        for block in blocks(len(parameter), rows):
            w, v, scratch = parameter[block], velocity[block], gradient[block]
            v *= self.momentum
            v += scratch
            v += xp.multiply(w, self.weight_decay, out=scratch)
            w -= xp.multiply(v, rate, out=scratch)

    def _initial_state(
        self, previous: State, gaussians: Gaussians, random: np.random.Generator
    ) -> dict[str, np.ndarray]:
        means = l2_normalise(gaussians.means)
        total, width = means.shape
        centre = previous.get("centre", means.mean(0) if self.centre else np.zeros(width, np.float32))
        if self.start == "means":
            weights = _START_LENGTH * l2_normalise(means - centre)
        else:  # as torch's Linear starts
            weights = (random.uniform(-1, 1, means.shape) / width**0.5).astype(np.float32)
        bias = np.zeros(total, np.float32)
        if previous:
            weights[: len(previous["weights"])] = previous["weights"]
            bias[: len(previous["bias"])] = previous["bias"]
        return {"centre": centre, "weights": weights, "bias": bias}

    def _epochs(
        self, data: TrainingSet, centre: np.ndarray, seed: Seed, random: np.random.Generator
    ) -> Iterable[Epoch]:
        if not self.replay:
            return self._session_epochs(data, centre, random)
        each = max(self.samples, ceil(self._min_samples / len(data.gaussians.counts)))
        if data.replay_cache is None:
            return self._replayed_epochs(data.gaussians, each, centre, random, reuse_memory=True)
        cache_key = seed, self.epochs, each, self.ridge, self.centre, self.start
        fresh = self._replayed_epochs(data.gaussians, each, centre, random, reuse_memory=False)
        return data.replay_cache.get_or_draw(cache_key, fresh)

    def _session_epochs(self, data: TrainingSet, centre: np.ndarray, random: np.random.Generator) -> Iterator[Epoch]:
        put, count = data.gaussians.backend.put, len(data.features)
        repeats = max(1, ceil(self._min_samples / count))
        inputs, targets = put(_prepare_inputs(data.features, centre)), put(data.categories)
        for _ in range(self.epochs):
            yield inputs, targets, put(random.permutation(repeats * count) % count)

    def _replayed_epochs(
        self,
        gaussians: Gaussians,
        each: int,
        centre: np.ndarray,
        random: np.random.Generator,
        *,
        reuse_memory: bool,
    ) -> Iterator[Epoch]:
        put = gaussians.backend.put
        replay = Replay(gaussians, centre)
        targets = put(np.arange(len(gaussians.means)).repeat(each))
        inputs = None
        for _ in range(self.epochs):
            if self.ridge:  # which `Replay` cannot add
                inputs = put(_prepare_inputs(gaussians.sample(each, random, ridge=self.ridge), centre))
            else:
                inputs = replay.draw(each, random, inputs if reuse_memory else None)
            yield inputs, targets, put(random.permutation(len(targets)))

    @property
    def _min_samples(self) -> float:
        """The number of samples that each epoch needs, to make `min_steps` in all."""
        return self.min_steps * self.batch_size / self.epochs


def _prepare_inputs(features: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Turn (..., d) features into the layer's (n, d) inputs."""
    return map_rows(lambda block: _centre(block, centre), features.reshape(-1, len(centre)))


def _centre(features: Array, centre: Array) -> Array:
    return l2_normalise(l2_normalise(features) - centre)


def _compute_logits(parameters: Mapping[str, Array], inputs: Array) -> Array:
    logits = inputs @ parameters["weights"].T
    return logits + parameters["bias"] if "bias" in parameters else logits
