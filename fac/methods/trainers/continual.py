"""Going on training the backbone in every session, and three ways of not forgetting while doing so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.compute.vectors import l2_normalise
from fac.core.settings import Count, NonNegative, Positive, Share
from fac.core.types import State
from fac.methods.clustering.objectives import Objective, assign_to_nearest
from fac.methods.descent.losses import cosines_to
from fac.methods.descent.sgd import MOMENTUM, Minibatches, check_finite, cosine_decay, descend, detached, ramp_up
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Note, Trained, TrainingTask, Tune
from fac.methods.seeds import Seed


@dataclass(frozen=True)
class TrainingStep:
    """One batch, for the losses that guard against forgetting."""

    features: Tensor  # (n, d)
    weights: Tensor  # (C, d)
    earlier_features: Tensor  # (n, d) of the same images and view, from the last session's network
    earlier_weights: Tensor  # (known, d)
    categories: Tensor  # (n,) as they are believed now
    progress: float  # the share of the training that is done
    other_view: int = 0  # in which the images that are being clustered were run again
    other_features: Tensor | None = None  # theirs in that view, if there are any


@dataclass(frozen=True)
class ExtraTraining:
    """What a method trains in one session, beside the network and the classifier."""

    parameters: Sequence[Tensor] = ()  # at the backbone's learning rate
    head_parameters: Sequence[Tensor] = ()
    # Called as losses(step, its view, its row numbers).
    losses: Callable[[TrainingStep, int, np.ndarray], list[Tensor]] = lambda *_: []


@dataclass(frozen=True, kw_only=True)
class Continual:
    """A cosine classifier over this session's categories trains the backbone.

    Labelled and returning images teach it by cross-entropy. If the clusterer is a loss, the new
    images are clustered afresh under that loss, from random weights; otherwise its clusters are labels too.
    """

    _has_joint_head: ClassVar[bool] = False  # whether new categories' weights are learnt apart from their clusters'

    tune: Tune = "last-block"  # what is trained beside the classifier
    epochs: Count = 30  # the publications have 50 to 200
    batch_size: Count = 256  # images
    learning_rate: Positive = 0.01  # of SGD, for the backbone
    head_learning_rate: Positive = 1.0  # of SGD, for the classifier
    weight_decay: NonNegative = 5e-4  # of SGD
    temperature: Positive = 0.1  # of the cosines

    def embed(self, state: State, features: np.ndarray) -> np.ndarray:
        return features

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        data = Minibatches(task.images, task.device, seed)
        width = data.width
        objective = task.clusterer if isinstance(task.clusterer, Objective) and task.is_clustered.any() else None
        is_reclustered = task.is_clustered & (objective is not None)
        reclustered = data.tensor(np.unique(task.categories[is_reclustered]))  # categories
        supervised = data.tensor(np.unique(task.categories[~is_reclustered]))

        earlier_weights = data.tensor(state.get("prototypes", np.zeros((0, width))))
        average_new_categories = task.average_new_categories(l2_normalise(task.images.features), len(earlier_weights))
        start = torch.cat([earlier_weights, data.tensor(average_new_categories)])
        start[reclustered] = data.draw_directions(len(reclustered), width)
        weights = functional.normalize(start).requires_grad_()
        cluster_weights = start[reclustered].requires_grad_()
        extra = self.plan_extra_training(state, task, data, note)
        backbone = [*data.network_parameters, *extra.parameters]
        optimizer = self.optimizer(backbone, [weights, cluster_weights, *extra.head_parameters])

        for progress, rows in data.batches(self.count_epochs(objective is not None), self.batch_size):
            view = data.draw_view()
            features = data.embed(view, rows)
            categories = data.tensor(task.categories[rows])
            is_novel = is_reclustered[rows]
            losses = []
            other_view, second = view, None
            if not is_novel.all():
                logits = cosines_to(features[~is_novel], weights[supervised]) / self.temperature
                losses.append(functional.cross_entropy(logits, torch.searchsorted(supervised, categories[~is_novel])))
            if objective and is_novel.any():
                first = features[is_novel]
                other_view, second = data.embed_other_view(view, rows[is_novel], first, note)
                cosines = cosines_to(first, cluster_weights)
                losses.append(objective.loss(cosines, cosines_to(second, cluster_weights), first, progress))
                categories = categories.masked_scatter(data.tensor(is_novel), reclustered[cosines.argmax(1)])
            earlier = data.untrained[view, rows]
            step = TrainingStep(features, weights, earlier, earlier_weights, categories, progress, other_view, second)
            losses += extra.losses(step, view, rows)
            if len(earlier_weights):
                losses += self.retention_losses(step, task.gaussians, data)
            descend(optimizer, torch.stack(losses).sum(), self.rate(progress))
        check_finite([weights, cluster_weights, *backbone], "trainer")

        found, learnt = task.categories.copy(), weights.detach()
        if objective:
            clusters = assign_to_nearest(data.plain_features()[is_reclustered], cluster_weights)
            found[is_reclustered] = detached(reclustered)[clusters]
            if not (self._has_joint_head and len(earlier_weights)):
                learnt[reclustered] = cluster_weights.detach()
        return Trained({"prototypes": l2_normalise(detached(learnt))}, found)

    def count_epochs(self, is_clustering: bool) -> int:
        return self.epochs

    def rate(self, progress: float) -> float:
        """Return the share of the learning rates that is left."""
        return cosine_decay(progress)

    def optimizer(self, backbone: list[Tensor], head: list[Tensor]) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [{"params": backbone}, {"params": head, "lr": self.head_learning_rate}]
        return torch.optim.SGD(groups, self.learning_rate, momentum=MOMENTUM, weight_decay=self.weight_decay)

    def plan_extra_training(self, state: State, task: TrainingTask, data: Minibatches, note: Note) -> ExtraTraining:
        return ExtraTraining()

    def retention_losses(self, step: TrainingStep, gaussians: Gaussians | None, data: Minibatches) -> list[Tensor]:
        """List what is added to the loss against forgetting. ``gaussians`` are of the sessions before."""
        return []


@dataclass(frozen=True, kw_only=True)
class SlowLearner(Continual):
    """SLCA's first stage: nothing but a small learning rate (Zhang et al., 2023). Its second is the linear head."""

    learning_rate: Positive = 1e-4  # of SGD, for the backbone


@dataclass(frozen=True, kw_only=True)
class LwF(Continual):
    """Learning without Forgetting: keep the old categories' predictions on the new images (Li and Hoiem, 2017).

    It adds the cross-entropy of the softened prediction over the old categories against the last session's.
    """

    distillation: NonNegative = 1.0  # the weight of that loss
    softening: Positive = 2.0  # the factor on the temperature in it

    def retention_losses(self, step: TrainingStep, gaussians: Gaussians | None, data: Minibatches) -> list[Tensor]:
        temperature = self.temperature * self.softening
        now = cosines_to(step.features, step.weights[: len(step.earlier_weights)])
        before = cosines_to(step.earlier_features, step.earlier_weights)
        return [self.distillation * functional.cross_entropy(now / temperature, (before / temperature).softmax(1))]


@dataclass(frozen=True, kw_only=True)
class RankSchedule(Continual):
    """The schedule that FRoST's and DRNCD's code share. Ranking statistics give small gradients, and need it all."""

    epochs: Count = 200  # of a session that is clustered
    labelled_epochs: Count = 30  # of any other
    batch_size: Count = 128  # images
    learning_rate: Positive = 1e-3  # of SGD, for the backbone; the authors' 0.1 is for a ResNet
    weight_decay: NonNegative = 1e-4  # of SGD
    slow_from: Share = 0.85  # the share of the training after which the learning rates are a tenth

    def count_epochs(self, is_clustering: bool) -> int:
        return self.epochs if is_clustering else self.labelled_epochs

    def rate(self, progress: float) -> float:
        return 1 if progress < self.slow_from else 0.1


@dataclass(frozen=True, kw_only=True)
class FRoST(RankSchedule):
    """Feature distillation, and a joint head taught by pseudo-labels and replayed features (Roy et al., 2022).

    Distillation is ‖F / ‖F‖ - G / ‖G‖‖, for a whole batch's features F now and G before. Replay is from each old
    category's mean, with each column's deviation averaged over the categories.
    """

    _has_joint_head: ClassVar[bool] = True

    distillation: NonNegative = 10.0  # the weight of keeping the features where they were
    self_training: NonNegative = 0.05  # the weight of the pseudo-labels
    samples: Count = 2  # that are replayed of each old category in each step

    def retention_losses(self, step: TrainingStep, gaussians: Gaussians | None, data: Minibatches) -> list[Tensor]:
        assert gaussians is not None
        deviation = np.sqrt(gaussians.variances).mean(0)
        old = np.arange(len(gaussians.means)).repeat(self.samples)
        replayed = data.tensor(gaussians.means[old]) + data.tensor(deviation) * data.normal(len(old), len(deviation))

        def joint_loss(features: Tensor, categories: Tensor) -> Tensor:
            return functional.cross_entropy(cosines_to(features, step.weights) / self.temperature, categories)

        now, before = (functional.normalize(batch.flatten(), dim=0) for batch in (step.features, step.earlier_features))
        return [
            self.distillation * torch.dist(now, before),
            self.self_training * ramp_up(step.progress) * joint_loss(step.features, step.categories),
            joint_loss(replayed, data.tensor(old)),
        ]
