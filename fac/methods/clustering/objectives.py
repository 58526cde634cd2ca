"""Clusterers that train a cosine classifier under a loss for unlabelled images (Freeze and Cluster, appendix A).

On their own they train it on frozen features. A trainer can put the same loss on the backbone. Below, p and q
are the softmax of an image's cosines over the temperature, in two views, and H is the entropy. The paper gives
no rates or weights: they were chosen on held-out training rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.compute.partitions import assign_by_score
from fac.core.settings import Count, NonNegative, Positive
from fac.methods.descent.losses import cosines_to, entropy
from fac.methods.descent.sgd import MOMENTUM, Minibatches, check_finite, cosine_decay, descend, detached, ramp_up
from fac.methods.inputs.images import Images
from fac.methods.inputs.points import Points, check_cluster_count
from fac.methods.protocols import Note
from fac.methods.seeds import Seed


@dataclass(frozen=True, kw_only=True)
class Objective(ABC):
    uses_views: ClassVar[bool] = True

    temperature: Positive = 0.1  # the temperature of the cosines
    epochs: Count = 100  # passes over frozen features
    batch_size: Count = 256  # images per step
    learning_rate: Positive = 1.0  # SGD's rate at the start of a cosine schedule

    @abstractmethod
    def loss(self, first: Tensor, second: Tensor, features: Tensor, progress: float) -> Tensor:
        """Compute the mean loss of a batch.

        Parameters
        ----------
        first, second : (n, k), two views' cosines to the clusters
        features : (n, d), of the first view
        progress : the share of the training that is done
        """

    def cluster(self, points: Points, k: int, seed: Seed, note: Note) -> np.ndarray:
        check_cluster_count(k, len(points), "image")
        data = Minibatches(Images(points.views), points.engine.device, seed)
        weights = data.draw_directions(k, points.features.shape[1]).requires_grad_()
        optimizer = torch.optim.SGD([weights], self.learning_rate, momentum=MOMENTUM)
        for progress, rows in data.batches(self.epochs, self.batch_size):
            view = data.draw_view()
            first = data.embed(view, rows)
            _, second = data.embed_other_view(view, rows, first, note)
            loss = self.loss(cosines_to(first, weights), cosines_to(second, weights), first, progress)
            descend(optimizer, loss, cosine_decay(progress))
        check_finite([weights], "clusterer")
        return assign_to_nearest(data.plain_features(), weights)


@dataclass(frozen=True, kw_only=True)
class Pairwise(Objective):
    """Freeze and Cluster's Eq. 1: an image and its nearest neighbour in the batch should share a cluster.

    The loss is -log(p · the neighbour's q) - entropy · H(mean p).
    """

    entropy: NonNegative = 4.0  # the weight of the term that keeps the clusters even

    def loss(self, first: Tensor, second: Tensor, features: Tensor, progress: float) -> Tensor:
        neighbours = cosines_to(features.detach(), features.detach()).fill_diagonal_(-2).argmax(1)
        log_p = (first / self.temperature).log_softmax(1)
        log_q = (second / self.temperature).log_softmax(1)
        agreement = (log_p + log_q[neighbours]).logsumexp(1)
        return -agreement.mean() - self.entropy * entropy(log_p.exp().mean(0))


@dataclass(frozen=True, kw_only=True)
class SelfLabelling(Objective):
    """Freeze and Cluster's Eq. 2: each view should predict the other's balanced assignment to the clusters.

    The loss is the cross-entropy of p against sinkhorn(the other view's cosines / epsilon).
    """

    epsilon: Positive = 0.05  # the temperature of the balanced assignment
    sinkhorn_iterations: Count = 3  # the iterations of Sinkhorn-Knopp that balance it

    def loss(self, first: Tensor, second: Tensor, features: Tensor, progress: float) -> Tensor:
        targets = [sinkhorn(cosines.detach() / self.epsilon, self.sinkhorn_iterations) for cosines in (second, first)]
        return functional.cross_entropy(torch.cat([first, second]) / self.temperature, torch.cat(targets))


@dataclass(frozen=True, kw_only=True)
class SelfDistillation(Objective):
    """Freeze and Cluster's Eq. 4: each view should predict the other's sharpened prediction.

    The loss is the cross-entropy of p against the sharpened q, minus entropy · H(mean p). The paper adds
    that term, which would collapse the clusters.
    """

    sharp_temperature: Positive = 0.05  # the temperature of the targets
    entropy: NonNegative = 2.0  # the weight of the term that keeps the clusters even

    def loss(self, first: Tensor, second: Tensor, features: Tensor, progress: float) -> Tensor:
        logits = torch.cat([first, second]) / self.temperature
        targets = (torch.cat([second, first]).detach() / self.sharp_temperature).softmax(1)
        return functional.cross_entropy(logits, targets) - self.entropy * entropy(logits.softmax(1).mean(0))


@dataclass(frozen=True, kw_only=True)
class RankStatistics(Objective):
    """FRoST's loss: two images share a cluster exactly if their largest features are the same (Roy et al., 2022).

    The loss is the binary cross-entropy of pᵢ · qⱼ against that rule, plus consistency · ramp_up · mean (p - q)².
    """

    epochs: Count = 200  # passes over frozen features
    batch_size: Count = 128  # images per step
    top: Count = 5  # how many of the largest features must be the same
    consistency: NonNegative = 50.0  # the weight of the squared difference between the views' predictions

    def loss(self, first: Tensor, second: Tensor, features: Tensor, progress: float) -> Tensor:
        largest = features.topk(min(self.top, features.shape[1])).indices.sort().values
        are_same = (largest[:, None] == largest).all(2).to(first.dtype)
        p = (first / self.temperature).softmax(1)
        q = (second / self.temperature).softmax(1)
        pairs = functional.binary_cross_entropy((p @ q.T).nan_to_num().clamp(1e-7, 1 - 1e-7), are_same)
        return pairs + self.consistency * ramp_up(progress) * functional.mse_loss(p, q)


def sinkhorn(logits: Tensor, iterations: int) -> Tensor:
    """Scale the (n, k) exp(logits) by Sinkhorn-Knopp, so that each row sums to 1 and the columns have similar sums."""
    for _ in range(iterations):
        logits = logits.log_softmax(0).log_softmax(1)
    return logits.exp()


def assign_to_nearest(features: Tensor, weights: Tensor) -> np.ndarray:
    """Assign each of the (n, d) features to the nearest of the (k, d) weights, leaving no cluster empty."""
    return assign_by_score(detached(cosines_to(features, weights)))
