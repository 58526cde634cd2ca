"""Clusterers that train a cosine classifier under a loss for unlabelled images (Freeze and Cluster, appendix A).

On their own they train it on frozen features. A trainer can put the same loss on the backbone.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import exp
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.compute.partitions import fill_empty
from fac.core.errors import FacError
from fac.core.settings import Count, NonNegative, Positive
from fac.core.text import counted
from fac.methods.protocols import Context
from fac.methods.trainers.images import Images
from fac.methods.trainers.losses import cosines_to
from fac.methods.trainers.sgd import Source, array, cosine_decay, descend, finite


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    uses_views: ClassVar[bool] = True

    temperature: Positive = 0.1
    epochs: Count = 100
    batch_size: Count = 256
    learning_rate: Positive = 1.0

    @abstractmethod
    def loss(self, first: Tensor, second: Tensor, features: Tensor, done: float) -> Tensor:
        """From two views' (n, k) cosines to the clusters, the first view's features, and how far training is."""

    def cluster(self, features: np.ndarray, k: int, context: Context) -> np.ndarray:
        if k > len(features):
            raise FacError(f"{k} clusters cannot be made from {counted(len(features), 'image')}; lower --k")
        source = Source(Images(features[None] if context.views is None else context.views), context)
        weights = random_weights(source, k, features.shape[1]).requires_grad_()
        optimizer = torch.optim.SGD([weights], self.learning_rate, momentum=0.9)
        for done, rows in source.batches(self.epochs, self.batch_size):
            first = source.embed(view := source.any_view(), rows)
            second = source.other_view(view, rows, first)
            loss = self.loss(cosines_to(first, weights), cosines_to(second, weights), first, done)
            descend(optimizer, loss, cosine_decay(done))
        finite([weights], "clusterer")
        return nearest_of_all(source.plain(), weights)


@dataclass(frozen=True, kw_only=True)
class Pairwise(Objective):
    """Eq. 1: an image and its nearest neighbour in the batch should be put in the same cluster."""

    entropy: NonNegative = 4.0  # the weight of the term that keeps the clusters even

    def loss(self, first: Tensor, second: Tensor, features: Tensor, done: float) -> Tensor:
        neighbours = cosines_to(features.detach(), features.detach()).fill_diagonal_(-2).argmax(1)
        one, other = ((cosines / self.temperature).log_softmax(1) for cosines in (first, second))
        return -(one + other[neighbours]).logsumexp(1).mean() - self.entropy * _entropy(one.exp().mean(0))


@dataclass(frozen=True, kw_only=True)
class SelfLabelling(Objective):
    """Eq. 2: each view should predict the other's share in an even split of the batch."""

    epsilon: Positive = 0.05
    sinkhorn_iterations: Count = 3

    def loss(self, first: Tensor, second: Tensor, features: Tensor, done: float) -> Tensor:
        targets = [sinkhorn(cosines.detach() / self.epsilon, self.sinkhorn_iterations) for cosines in (second, first)]
        return functional.cross_entropy(torch.cat([first, second]) / self.temperature, torch.cat(targets))


@dataclass(frozen=True, kw_only=True)
class SelfDistillation(Objective):
    """Eq. 4: each view should predict the other's sharpened prediction. The entropy is subtracted, not added."""

    sharp_temperature: Positive = 0.05
    entropy: NonNegative = 2.0

    def loss(self, first: Tensor, second: Tensor, features: Tensor, done: float) -> Tensor:
        logits = torch.cat([first, second]) / self.temperature
        targets = (torch.cat([second, first]).detach() / self.sharp_temperature).softmax(1)
        return functional.cross_entropy(logits, targets) - self.entropy * _entropy(logits.softmax(1).mean(0))


@dataclass(frozen=True, kw_only=True)
class RankStatistics(Objective):
    """FRoST's: two images are of one cluster just if their largest features are the same ones (Roy et al., 2022)."""

    top: Count = 5
    consistency: NonNegative = 5.0  # the weight of the squared difference between the views' predictions

    def loss(self, first: Tensor, second: Tensor, features: Tensor, done: float) -> Tensor:
        largest = features.topk(min(self.top, features.shape[1])).indices.sort().values
        alike = (largest[:, None] == largest).all(2).to(first.dtype)
        one, other = ((cosines / self.temperature).softmax(1) for cosines in (first, second))
        pairs = functional.binary_cross_entropy((one @ other.T).nan_to_num().clamp(1e-7, 1 - 1e-7), alike)
        return pairs + self.consistency * ramp_up(done) * functional.mse_loss(one, other)


def sinkhorn(logits: Tensor, iterations: int) -> Tensor:
    """Rows that each sum to 1, with columns of nearly equal sums, in proportion to exp(logits)."""
    for _ in range(iterations):
        logits = logits.log_softmax(0).log_softmax(1)
    return logits.exp()


def ramp_up(done: float) -> float:
    """From near 0 to 1 over the first three quarters of training."""
    return exp(-5 * (1 - min(done / 0.75, 1)) ** 2)


def random_weights(source: Source, k: int, width: int) -> Tensor:
    return functional.normalize(source.normal(k, width))


def nearest_of_all(features: Tensor, weights: Tensor) -> np.ndarray:
    """Each row's nearest cluster, such that none is empty."""
    cosines = array(cosines_to(features, weights))
    return fill_empty(cosines.argmax(1), -cosines.max(1), len(weights))


def _entropy(chances: Tensor) -> Tensor:
    return -(chances * chances.clamp(min=1e-12).log()).sum()
