"""The classifier of Freeze and Cluster (its appendix C). On a CPU it needs no torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, cos, pi
from typing import Literal

import numpy as np

from fac.compute.arrays import Array, in_parts, namespace, slices, to_numpy
from fac.compute.vectors import l2_normalise, softmax
from fac.core.errors import FacError
from fac.core.settings import Count, CountOrZero, Fraction, NonNegative, Positive
from fac.core.types import State
from fac.methods.heads.calibration import CALIBRATION_ROWS, best_sharpness, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.replay import Replay
from fac.methods.protocols import Classifier, Context

# Normalised logits ignore the weights' length, but a step turns short weights further than long ones.
_START_LENGTH = 0.2
# From here up, the powers of normalised logits need no guard against overflow or underflow.
_SAFE_TEMPERATURE = 0.05
_NUMBERS_IN_CACHE = 1 << 16


@dataclass(frozen=True, kw_only=True)
class LinearHead:
    """A linear layer trained by SGD on samples replayed from every category's Gaussian."""

    replay: bool = True  # off: go on training the last head, on this session's rows alone
    logit_norm: bool = True
    temperature: Positive = 0.1
    epochs: Count = 5
    samples: Count = 32  # fresh ones for each category in each epoch
    min_steps: CountOrZero = 400  # with few categories, more samples are drawn to reach this
    batch_size: Count = 256
    learning_rate: Positive = 0.1
    momentum: Fraction = 0.9
    weight_decay: NonNegative = 5e-4
    ridge: NonNegative = 0.0  # added to the diagonal of each covariance
    centre: bool = True  # subtract the mean of the categories
    bias: bool = False
    start: Literal["means", "random"] = "means"

    def fit(
        self,
        previous: State,
        gaussians: Gaussians,
        features: np.ndarray,
        categories: np.ndarray,
        labelled: np.ndarray,
        context: Context,
    ) -> State:
        random, put = context.random(), gaussians.backend.put
        start = self._initial_state({} if self.replay else previous, gaussians, random)
        trained = {name: put(start[name]) for name in ["weights", "bias"][: 1 + self.bias]}
        velocity = {name: 0 * value for name, value in trained.items()}
        epochs: Iterable[Sequence[Array]] = self._epochs(
            gaussians, features, categories, start["centre"], random, are_kept=bool(context.shelf)
        )
        if context.shelf and self.replay:
            drawn_by = self.epochs, self._each(len(gaussians.counts)), self.ridge, self.centre, self.start
            epochs = context.shelf.shared((context.session, *drawn_by), epochs)
        for epoch, (inputs, targets, order) in enumerate(epochs):
            rate = self.learning_rate * (1 + cos(pi * epoch / self.epochs)) / 2
            with np.errstate(all="ignore"):
                for batch in (order[part] for part in slices(len(order), self.batch_size)):
                    for name, step in self.gradients(trained, inputs[batch], targets[batch]).items():
                        self._descend(trained[name], velocity[name], step, rate)
        state = start | {name: to_numpy(value) for name, value in trained.items()}
        if not np.isfinite(state["weights"]).all():
            raise FacError("training the classifier diverged; lower head.learning_rate or head.weight_decay")
        checked = order[:CALIBRATION_ROWS]
        state["sharpness"] = best_sharpness(to_numpy(_logits(trained, inputs[checked])), to_numpy(targets[checked]))
        return state

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(lambda rows: _logits(state, _inputs(rows, state["centre"])), state["sharpness"])

    def gradients(self, state: Mapping[str, Array], inputs: Array, targets: Array) -> dict[str, Array]:
        """Of the mean cross-entropy of z / (τ‖z‖), or of z / τ, for each parameter in ``state`` (Eq. 5)."""
        logits, xp, scale = _logits(state, inputs), namespace(inputs), 1 / (self.temperature * len(targets))
        if self.logit_norm:
            lengths = xp.linalg.vecdot(logits, logits)[:, None] ** 0.5 + 1e-7
            logits /= lengths
        if self.logit_norm and self.temperature >= _SAFE_TEMPERATURE:
            errors = xp.exp(logits * (1 / self.temperature))
            errors *= 1 / errors.sum(1)[:, None]
        else:
            errors = softmax(logits / self.temperature)
        errors[xp.arange(len(targets), device=inputs.device), targets] -= 1
        if self.logit_norm:
            logits *= xp.linalg.vecdot(errors, logits)[:, None]
            errors -= logits
        errors *= scale / lengths if self.logit_norm else scale
        return {"weights": errors.T @ inputs} | ({"bias": errors.sum(0)} if "bias" in state else {})

    def _descend(self, value: Array, velocity: Array, gradient: Array, rate: float) -> None:
        """One step of SGD in place, which spoils the gradient. On a CPU, a few rows at a time stay in its cache."""
        rows = max(_NUMBERS_IN_CACHE // value[0].size, 1) if isinstance(value, np.ndarray) else len(value)
        for part in slices(len(value), rows):
            own, speed, spare = value[part], velocity[part], gradient[part]
            speed *= self.momentum
            speed += spare
            speed += _scaled(own, self.weight_decay, spare)
            own -= _scaled(speed, rate, spare)

    def _initial_state(self, kept: State, gaussians: Gaussians, random: np.random.Generator) -> dict[str, np.ndarray]:
        means, width = l2_normalise(gaussians.means), gaussians.means.shape[1]
        centre = kept.get("centre", means.mean(0) if self.centre else np.zeros(width, np.float32))
        if self.start == "means":
            weights = _START_LENGTH * l2_normalise(means - centre)
        else:
            weights = (random.uniform(-1, 1, means.shape) / width**0.5).astype(np.float32)
        bias = np.zeros(len(means), np.float32)
        if kept:
            weights[: len(kept["bias"])], bias[: len(kept["bias"])] = kept["weights"], kept["bias"]
        return {"centre": centre, "weights": weights, "bias": bias}

    def _epochs(
        self,
        gaussians: Gaussians,
        features: np.ndarray,
        categories: np.ndarray,
        centre: np.ndarray,
        random: np.random.Generator,
        *,
        are_kept: bool,
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Each one's inputs and targets, and the order in which it takes them."""
        put, (total, width) = gaussians.backend.put, gaussians.means.shape
        if not self.replay:
            repeats = max(1, ceil(self.min_steps * self.batch_size / self.epochs / len(features)))
            inputs, targets = put(_inputs(features, centre)), put(categories)
            for _ in range(self.epochs):
                yield inputs, targets, put(random.permutation(repeats * len(features)) % len(features))
            return
        each, replay = self._each(total), Replay(gaussians, centre)
        inputs, targets = None, put(np.arange(total).repeat(each))
        for _ in range(self.epochs):
            if self.ridge:
                inputs = put(_inputs(gaussians.sample(each, random, ridge=self.ridge).reshape(-1, width), centre))
            else:
                inputs = replay.draw(each, random, None if are_kept else inputs)
            yield inputs, targets, put(random.permutation(len(targets)))

    def _each(self, categories: int) -> int:
        return max(self.samples, ceil(self.min_steps * self.batch_size / self.epochs / categories))


def _inputs(features: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return in_parts(lambda part: l2_normalise(l2_normalise(part) - centre), features)


def _scaled(array: Array, factor: float, spare: Array) -> Array:
    return namespace(array).multiply(array, factor, out=spare)


def _logits(state: Mapping[str, Array], inputs: Array) -> Array:
    logits = inputs @ state["weights"].T
    return logits + state["bias"] if "bias" in state else logits
