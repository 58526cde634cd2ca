"""Going on training the backbone in every session, and three ways of not forgetting while doing so."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.compute.vectors import l2_normalise
from fac.core.settings import Count, NonNegative, Positive
from fac.core.types import State
from fac.methods.clustering.objectives import Objective, nearest_of_all, ramp_up, random_weights
from fac.methods.protocols import Context, Task, Trained, Tune
from fac.methods.trainers.losses import cosines_to, drift
from fac.methods.trainers.sgd import Source, array, cosine_decay, descend, finite


@dataclass(frozen=True)
class TrainingStep:
    """One batch, for the loss that guards against forgetting."""

    features: Tensor
    weights: Tensor  # (categories, d)
    earlier_features: Tensor  # of the same images and view, from the last session's network
    earlier_weights: Tensor
    categories: Tensor  # as they are believed now
    done: float


@dataclass(frozen=True, kw_only=True)
class _Continual:
    """A cosine classifier over this session's categories trains the backbone.

    Labelled and returning images teach it by cross-entropy. If the clusterer is a loss, the new
    images are clustered afresh under that loss, from random weights; otherwise its clusters are labels too.
    """

    _has_joint_head: ClassVar[bool] = False  # whether new categories' weights are learnt apart from their clusters'

    tune: Tune = "last-block"
    epochs: Count = 30
    batch_size: Count = 256
    learning_rate: Positive = 0.01  # of the backbone
    head_learning_rate: Positive = 1.0
    weight_decay: NonNegative = 5e-4
    temperature: Positive = 0.1

    def project(self, state: State, features: np.ndarray) -> np.ndarray:
        return features

    def train(self, state: State, task: Task, context: Context) -> Trained:
        source, width = Source(task.images, context), task.images.features.shape[1]
        objective = task.clusterer if isinstance(task.clusterer, Objective) and task.guessed.any() else None
        guessed = task.guessed & (objective is not None)
        sought, taught = (source.tensor(np.unique(task.categories[rows])) for rows in (guessed, ~guessed))
        earlier = source.tensor(state.get("prototypes", np.zeros((0, width))))
        weights = torch.cat([earlier, source.tensor(task.new_means(l2_normalise(task.images.features), len(earlier)))])
        weights[sought] = random_weights(source, len(sought), width)
        weights, finders = functional.normalize(weights).requires_grad_(), weights[sought].requires_grad_()
        groups: list[dict[str, Any]] = [
            {"params": source.parameters},
            {"params": [weights, finders], "lr": self.head_learning_rate},
        ]
        optimizer = torch.optim.SGD(groups, self.learning_rate, momentum=0.9, weight_decay=self.weight_decay)

        for done, rows in source.batches(self.epochs, self.batch_size):
            features = source.embed(view := source.any_view(), rows)
            categories, is_guess, losses = source.tensor(task.categories[rows]), guessed[rows], []
            if not is_guess.all():
                logits = cosines_to(features[~is_guess], weights[taught]) / self.temperature
                losses.append(functional.cross_entropy(logits, torch.searchsorted(taught, categories[~is_guess])))
            if objective and is_guess.any():
                first = features[is_guess]
                both = [cosines_to(side, finders) for side in (first, source.other_view(view, rows[is_guess], first))]
                losses.append(objective.loss(both[0], both[1], first, done))
                categories = categories.masked_scatter(source.tensor(is_guess), sought[both[0].argmax(1)])
            if len(earlier):
                step = TrainingStep(features, weights, source.before[view, rows], earlier, categories, done)
                losses += self.retention(step, task, source)
            descend(optimizer, torch.stack(losses).sum(), cosine_decay(done))
        finite([weights, finders, *source.parameters], "trainer")

        found, prototypes = task.categories.copy(), weights.detach()
        if objective:
            found[guessed] = array(sought)[nearest_of_all(source.plain()[guessed], finders)]
            if not (self._has_joint_head and len(earlier)):
                prototypes[sought] = finders.detach()
        return Trained({"prototypes": l2_normalise(array(prototypes))}, found)

    def retention(self, step: TrainingStep, task: Task, source: Source) -> list[Tensor]:
        return []


@dataclass(frozen=True, kw_only=True)
class SlowLearner(_Continual):
    """SLCA's first stage: nothing but a small learning rate (Zhang et al., 2023). Its second is the linear head."""

    learning_rate: Positive = 1e-4


@dataclass(frozen=True, kw_only=True)
class LwF(_Continual):
    """Learning without Forgetting: keep the old categories' predictions on the new images (Li and Hoiem, 2017)."""

    distillation: NonNegative = 1.0
    softening: Positive = 2.0

    def retention(self, step: TrainingStep, task: Task, source: Source) -> list[Tensor]:
        now = cosines_to(step.features, step.weights[: len(step.earlier_weights)])
        then, temperature = cosines_to(step.earlier_features, step.earlier_weights), self.temperature * self.softening
        return [self.distillation * functional.cross_entropy(now / temperature, (then / temperature).softmax(1))]


@dataclass(frozen=True, kw_only=True)
class FRoST(_Continual):
    """Feature distillation, and a joint head taught by pseudo-labels and replayed features (Roy et al., 2022)."""

    _has_joint_head: ClassVar[bool] = True

    distillation: NonNegative = 10.0
    self_training: NonNegative = 1.0

    def retention(self, step: TrainingStep, task: Task, source: Source) -> list[Tensor]:
        assert task.gaussians is not None
        means, deviation = task.gaussians.means, np.sqrt(task.gaussians.covariance.diagonal())
        old = source.random.integers(len(means), size=len(step.features))
        replayed = source.tensor(means[old]) + source.tensor(deviation) * source.normal(len(old), len(deviation))

        def joint(features: Tensor, categories: Tensor) -> Tensor:
            return functional.cross_entropy(cosines_to(features, step.weights) / self.temperature, categories)

        return [
            self.distillation * drift(step.features, step.earlier_features),
            self.self_training * ramp_up(step.done) * joint(step.features, step.categories),
            joint(replayed, source.tensor(old)),
        ]
