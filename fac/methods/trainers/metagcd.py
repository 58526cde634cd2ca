"""MetaGCD (Wu et al., 2023): meta-learning a start from which unlabelled contrastive training does least harm."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from fac.core.settings import Count, CountOrZero, Fraction, Positive
from fac.core.types import State
from fac.methods.descent.sgd import Minibatches, check_finite, descend, detached
from fac.methods.protocols import Note, Trained, TrainingTask, Tune
from fac.methods.seeds import Seed
from fac.methods.trainers.contrastive import Contrastive, ProjectionHead, gcd_loss, neighbour_loss

# As in the authors' episodes on CIFAR-100:
_SESSIONS = 4  # in each
_AS_NEW = 0.25  # the share of the labelled classes that arrive in the course of them
_OF_NEW, _OF_OLD = 1 / 2, 1 / 16  # the share of a class's images in a session: if it has arrived, and if it is old

_Loss = Callable[[np.ndarray], Tensor]  # of a batch's row numbers


@dataclass(frozen=True, kw_only=True)
class MetaGCD(Contrastive):
    """Contrastive training with soft neighbours, from weights that were meta-learnt on the labels (Wu et al., 2023).

    Session 0 trains under the labels, and then rehearses sessions: it trains without their labels, and
    moves the weights from before that by the labelled loss's gradient after it. A later session trains without
    labels, and is then clustered again.
    """

    gives_proxies: ClassVar[bool] = False

    tune: Tune = "last-block"  # what is trained
    first_epochs: Count = 50  # under the labels
    first_learning_rate: Positive = 0.1  # of SGD, in those
    first_batch_size: Count = 512  # images, in those
    episodes: CountOrZero = 20  # sequences of four rehearsed sessions
    inner_steps: Count = 10  # epochs without labels, in each such session
    outer_steps: Count = 5  # batches with them
    outer_learning_rate: Positive = 1e-5  # of SGD, in those
    epochs: Count = 20  # in each later session
    learning_rate: Positive = 1e-4  # of SGD, in those and in the inner steps
    threshold: Fraction = 0.85  # the cosine from which two images are neighbours
    supervised: Fraction = 0.5  # the weight of the loss on labels or neighbours, against that on views

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        data = Minibatches(task.images, task.device, seed)
        if not data.network_parameters:
            return Trained({}, task.categories)
        head = ProjectionHead(state, self.hidden, data)
        backbone = data.network_parameters

        def project(rows: np.ndarray) -> Tensor:
            features, _ = data.embed_two_views(rows, note)
            return head(features)

        def labelled_loss(rows: np.ndarray) -> Tensor:
            return gcd_loss(project(rows), data.tensor(task.categories[rows]), task.is_labelled[rows], self.supervised)

        def unlabelled_loss(rows: np.ndarray) -> Tensor:
            return neighbour_loss(project(rows), self.threshold, self.supervised)

        if state or not task.is_labelled.any():
            optimizer = self.optimizer(backbone, head.parameters, self.learning_rate)
            for _, rows in data.batches(self.epochs, self.batch_size):
                descend(optimizer, labelled_loss(rows) if task.is_labelled[rows].all() else unlabelled_loss(rows))
        else:
            optimizer = self.optimizer(backbone, head.parameters, self.first_learning_rate)
            for _, rows in data.batches(self.first_epochs, self.first_batch_size):
                descend(optimizer, labelled_loss(rows))
            for rows in self.draw_sessions(task, data.random):
                self.meta_step([*backbone, *head.parameters], rows, data.random, unlabelled_loss, labelled_loss)
        check_finite([*backbone, *head.parameters], "trainer")
        return Trained(head.state(), task.cluster_again(detached(data.plain_features()), seed, note))

    def draw_sessions(self, task: TrainingTask, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield the row numbers of each session of each episode, which are made up of the labelled images."""
        classes = np.unique(task.categories[task.is_labelled])
        for _ in range(self.episodes):
            as_new = random.permutation(classes)[: ceil(_AS_NEW * len(classes))]
            chances = np.where(np.isin(task.categories, as_new), 0, _OF_OLD)
            for arriving in np.array_split(as_new, _SESSIONS):
                chances[np.isin(task.categories, arriving)] = _OF_NEW
                rows = np.flatnonzero(task.is_labelled & (random.random(len(chances)) < chances))
                if len(rows):
                    yield rows

    def meta_step(
        self, parameters: Sequence[Tensor], rows: np.ndarray, random: np.random.Generator, inner: _Loss, outer: _Loss
    ) -> None:
        """To first order: θ' is θ after descending ``inner``, and θ then descends the gradient of ``outer`` at θ'."""
        start = [parameter.detach().clone() for parameter in parameters]
        optimizer = self.optimizer([], parameters, self.learning_rate)
        for _ in range(self.inner_steps):
            for batch in np.array_split(random.permutation(rows), ceil(len(rows) / self.batch_size)):
                descend(optimizer, inner(batch))

        optimizer = self.optimizer([], start, self.outer_learning_rate)
        for _ in range(self.outer_steps):
            loss = outer(random.permutation(rows)[: self.batch_size])
            for tensor, gradient in zip(start, torch.autograd.grad(loss, parameters, allow_unused=True), strict=True):
                tensor.grad = gradient
            optimizer.step()
        with torch.no_grad():
            for parameter, tensor in zip(parameters, start, strict=True):
                parameter.copy_(tensor)
