"""Happy (Ma et al., 2024): one classifier over all categories, trained against its bias toward the old ones."""

from dataclasses import dataclass
from math import log

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.compute.partitions import group_means
from fac.compute.vectors import l2_normalise, softmax
from fac.core.settings import Count, Fraction, NonNegative, Positive
from fac.core.types import State
from fac.methods.descent.losses import cosines_to, entropy
from fac.methods.descent.sgd import Minibatches, check_finite, descend, detached
from fac.methods.protocols import Note, Trained, TrainingTask, Tune
from fac.methods.seeds import Seed
from fac.methods.trainers.contrastive import Contrastive, ProjectionHead, gcd_loss

_WEIGHT_LENGTH = 3**-0.5  # of a class's weights at the start, as in torch's dense layer. It sets how fast they turn.
_FIRST_TEMPERATURES = (0.07, 0.04)  # of session 0's targets, which go from the one to the other
_WARM_UP = 30  # epochs


@dataclass(frozen=True, kw_only=True)
class Happy(Contrastive):
    """Self-distillation with group-wise entropy, replay of hard classes, and feature distillation (Ma et al., 2024).

    loss = the cross-entropy of each view against the other's sharpened prediction + `group_entropy` + InfoNCE
         + the cross-entropy of replayed prototypes + the squared distance that the features have moved

    Labelled images add cross-entropy and the supervised contrastive loss, which makes session 0 SimGCD's.
    """

    tune: Tune = "last-block"  # what is trained beside the classifier
    first_epochs: Count = 100  # in session 0
    first_learning_rate: Positive = 0.1  # of SGD, in session 0
    epochs: Count = 30  # in each later session
    learning_rate: Positive = 0.01  # of SGD, in those
    temperature: Positive = 0.1  # of the cosines
    sharp_temperature: Positive = 0.05  # of the targets, after session 0
    entropy: NonNegative = 1.0  # the weight of the terms that keep the predictions even
    supervised: Fraction = 0.35  # the weight of the losses on labels, against those without
    replay: NonNegative = 1.0  # the weight of the replayed prototypes
    hardness_temperature: Positive = 0.1  # of a prototype's mean cosine to the others, in its chance of replay
    distillation: NonNegative = 1.0  # the weight of keeping the features where they were

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        data = Minibatches(task.images, task.device, seed)
        old = state.get("prototypes", np.zeros((0, data.width)))
        new = l2_normalise(task.average_new_categories(l2_normalise(task.images.features), len(old)))
        weights = data.parameter(np.vstack([old, _WEIGHT_LENGTH * new]))
        head = ProjectionHead({}, self.hidden, data) if data.network_parameters else None
        epochs, rate = (self.epochs, self.learning_rate) if len(old) else (self.first_epochs, self.first_learning_rate)
        optimizer = self.optimizer(data.network_parameters, [weights, *(head.parameters if head else [])], rate)
        # Where no known class returns, the session's images choose among the new categories alone.
        first = 0 if (task.categories < len(old)).any() else len(old)
        kept = _read_replay_state(state, task)
        prototypes = kept and HardPrototypes(kept["replayed"], float(kept["radius"]), self.hardness_temperature, data)

        for epoch, share, rows in self.anneal_batches(data, epochs):
            both, views = data.embed_two_views(rows, note)
            categories, is_labelled = data.tensor(task.categories[rows]), task.is_labelled[rows]
            sharp = self.sharp_temperature if len(old) else np.interp(epoch, (0, _WARM_UP - 1), _FIRST_TEMPERATURES)
            cosines = cosines_to(both, weights[first:])
            loss = self.classifier_loss(cosines, len(old) - first, categories - first, is_labelled, sharp)
            if head:
                loss = loss + gcd_loss(head(both), categories, is_labelled, self.supervised)
            if prototypes:
                replayed, targets = prototypes.draw(2 * self.batch_size)
                logits = cosines_to(replayed, weights) / self.temperature
                earlier = torch.cat([data.untrained[view, rows] for view in views])  # dropout does not count as drift
                moved = functional.normalize(both[: len(earlier)]) - functional.normalize(earlier)
                loss = loss + self.replay * functional.cross_entropy(logits, targets)
                loss = loss + self.distillation * moved.square().sum(1).mean()
            descend(optimizer, loss, share)
        check_finite([weights, *data.network_parameters], "trainer")

        features = functional.normalize(data.plain_features())
        found = task.redraw_categories(first + detached(cosines_to(features, weights[first:]).argmax(1)), len(old))
        kept = _add_categories(kept, detached(features)[found >= len(old)], found[found >= len(old)] - len(old))
        # The weights keep the length that they have grown to, which makes them slower to turn later.
        return Trained({"prototypes": detached(weights), **kept}, found)

    def choose_decay(self, parameter: Tensor) -> float:
        """Biases and the scales of normalisation layers do not decay."""
        return self.weight_decay if parameter.ndim > 1 else 0

    def classifier_loss(
        self, cosines: Tensor, old: int, categories: Tensor, is_labelled: np.ndarray, sharp_temperature: float
    ) -> Tensor:
        """``cosines`` is (2n, C), in one view and then in the other. The first ``old`` categories are old."""
        logits = cosines / self.temperature
        targets = (cosines.detach().roll(len(cosines) // 2, 0) / sharp_temperature).softmax(1)
        loss = functional.cross_entropy(logits, targets) + self.entropy * group_entropy(logits.softmax(1).mean(0), old)
        if not is_labelled.any():
            return loss
        labelled = functional.cross_entropy(logits[np.tile(is_labelled, 2)], categories[is_labelled].tile(2))
        return (1 - self.supervised) * loss + self.supervised * labelled


def group_entropy(mean: Tensor, old: int) -> Tensor:
    """Measure how far the (C,) mean prediction is from even: between the old and the new categories, and within each.

    It is the sum of log m - H(p) over those three distributions p, of m values each.
    """
    groups = [group for group in (mean[:old], mean[old:]) if len(group)]
    between = torch.stack([group.sum() for group in groups])
    distributions = [group / group.sum() for group in (between, *groups)]
    return torch.stack([log(len(p)) - entropy(p) for p in distributions]).sum()


def _read_replay_state(state: State, task: TrainingTask) -> State:
    """Return the (C, d) mean that each category had in its first session, and session 0's radius, if any."""
    if task.gaussians is None:
        return {}
    # A state of format 2 has neither.
    kept = {
        "replayed": task.gaussians.means,
        "radius": np.sqrt(task.gaussians.variance / task.gaussians.means.shape[1]),
    }
    return {name: np.asarray(state.get(name, otherwise)) for name, otherwise in kept.items()}


def _add_categories(kept: State, features: np.ndarray, categories: np.ndarray) -> State:
    """Add the means of new categories, given their (n, d) features of length 1 and their numbers from 0.

    The radius is the root of the mean, over categories and columns, of the variance within a category.
    """
    if not len(features):
        return kept
    means = group_means(features, categories)
    if kept:
        return {**kept, "replayed": np.vstack([kept["replayed"], means])}
    variances = group_means(np.square(features - means[categories]), categories)
    return {"replayed": means, "radius": np.array(np.sqrt(variances.mean()))}


class HardPrototypes:
    """Replay from N(prototype, radius² I), where a prototype is one of the (C, d) means at length 1.

    A category's chance is the softmax of its prototype's mean cosine to the others, over the temperature.
    """

    def __init__(self, means: np.ndarray, radius: float, temperature: float, data: Minibatches) -> None:
        prototypes = l2_normalise(means).astype(np.float64)
        hardness = (prototypes @ prototypes.sum(0) - 1) / max(len(prototypes) - 1, 1)
        self.chances = softmax(hardness[None] / temperature)[0]
        self._radius = radius
        self._prototypes = data.tensor(prototypes)
        self._data = data

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Draw (count, d) features, with their (count,) categories."""
        data = self._data
        categories = data.tensor(data.random.choice(len(self.chances), count, p=self.chances))
        return self._prototypes[categories] + self._radius * data.normal(count, data.width), categories
