"""DRNCD (Zhao and Han, 2021): ranking statistics of whole images and of their parts, each teaching the other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.compute.partitions import rows_by_group
from fac.core.settings import Count, CountOrZero, NonNegative, Positive
from fac.core.types import State
from fac.methods.clustering.objectives import Objective
from fac.methods.descent.losses import cosines_to
from fac.methods.descent.sgd import Minibatches
from fac.methods.inputs.images import Network
from fac.methods.protocols import Note, Trained, TrainingTask
from fac.methods.seeds import Seed
from fac.methods.trainers.continual import ExtraTraining, RankSchedule, TrainingStep
from fac.methods.trainers.exemplars import look_up_hashes, recall

# These three are the authors'.
_SHARPNESS = 15.0
_FIRST_DISTANCE = 0.5
_DISTANCE_DECAY = 0.99


@dataclass(frozen=True, kw_only=True)
class DualRanking(RankSchedule):
    """A local branch beside the global one, and mutual distillation between them (Zhao and Han, 2021).

    The local branch is a copy of the last block, with its own clusters. It ranks an image by the entries that its
    patches choose in a dictionary of patches from earlier batches. Only the global branch is kept. That branch goes on
    learning the labelled images, as many in a batch as there are new ones, so the state lists their hashes.
    """

    tune: Literal["none", "last-block"] = "last-block"  # without a block there is no local branch
    batch_size: Count = 64  # images of the session
    exemplars: CountOrZero = 100  # labelled images that are kept of a class, at most; the authors keep all
    dictionary: Count = 2048  # patches
    bank: Count = 2048  # images of earlier batches, on which the branches' similarities are compared
    bank_temperature: Positive = 0.07  # of those similarities
    mutual: NonNegative = 1.0  # the weight of that comparison

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        trained = super().train(state, task, seed, note)
        network, numbers = task.images.network, task.images.numbers
        if network is None or not self.exemplars:
            return trained

        hashes = look_up_hashes(network, numbers[task.is_labelled])
        kept = np.zeros((len(trained.state["prototypes"]), self.exemplars, hashes.shape[1]), np.uint8)  # 0 is no image
        earlier = state.get("exemplars", kept[:0])
        kept[: len(earlier)] = earlier
        for category, rows in rows_by_group(task.categories[task.is_labelled]).items():
            free = np.flatnonzero(~kept[category].any(1))[: len(rows)]
            kept[category, free] = hashes[seed.generator().permutation(rows)[: len(free)]]
        return replace(trained, state={**trained.state, "exemplars": kept})

    def plan_extra_training(self, state: State, task: TrainingTask, data: Minibatches, note: Note) -> ExtraTraining:
        network, numbers, objective = task.images.network, task.images.numbers, task.clusterer
        if network is None or not isinstance(objective, Objective) or not task.is_clustered.any():
            return ExtraTraining()
        local = network.local_branch()
        with torch.no_grad():
            width = local.embed(0, numbers[:1]).shape[2]
        weights = data.draw_directions(len(np.unique(task.categories[task.is_clustered])), width).requires_grad_()
        dictionary = PartDictionary(data.normal(self.dictionary, width).relu(), data.random)
        global_bank = Bank(data.draw_directions(self.bank, data.width))
        local_bank = Bank(data.draw_directions(self.bank, width))
        labelled_losses = self.labelled_losses(state, network, data)

        def losses(step: TrainingStep, view: int, rows: np.ndarray) -> list[Tensor]:
            if step.other_features is None:
                return []
            is_novel = task.is_clustered[rows]
            patches = local.embed(view, numbers[rows[is_novel]])  # (n, patches, d)
            pooled = patches.mean(1)
            other = local.embed(step.other_view, numbers[rows[is_novel]]).mean(1)
            parts = dictionary.shares(patches.detach())
            ranked = objective.loss(cosines_to(pooled, weights), cosines_to(other, weights), parts, step.progress)

            as_whole = global_bank.cosines(step.features[is_novel], step.other_features)
            mutual = mutual_distillation(as_whole, local_bank.cosines(pooled, other), self.bank_temperature)
            return [ranked, self.mutual * mutual, *labelled_losses(step)]

        return ExtraTraining(list(local.parameters), [weights], losses)

    def labelled_losses(
        self, state: State, network: Network, data: Minibatches
    ) -> Callable[[TrainingStep], list[Tensor]]:
        """Make a step's loss on some earlier sessions' labelled images: the cross-entropy over their own classes."""
        if "exemplars" not in state or not state["exemplars"].any():
            return lambda _: []
        is_image = state["exemplars"].any(2)
        labelled = recall(network, state["exemplars"][is_image])
        classes, targets = np.unique(np.nonzero(is_image)[0], return_inverse=True)

        def losses(step: TrainingStep) -> list[Tensor]:
            drawn = data.random.integers(len(targets), size=len(step.features))
            logits = cosines_to(labelled.embed(0, drawn), step.weights[classes]) / self.temperature
            return [functional.cross_entropy(logits, data.tensor(targets[drawn]))]

        return losses


class PartDictionary:
    """The (E, d) newest patches, one of each image."""

    def __init__(self, entries: Tensor, random: np.random.Generator) -> None:
        self.entries = entries
        self._random = random
        self._scale = _FIRST_DISTANCE

    def shares(self, patches: Tensor) -> Tensor:
        """Average softmax(-15 ‖patch - entry‖² / scale) over each image's inner (n, patches, d) patches, to (n, E).

        The scale is a running mean of the squared distance to the nearest entry. The images then join the dictionary.
        """
        side = isqrt(patches.shape[1])
        if side > 2 and side**2 == patches.shape[1]:
            patches = patches.unflatten(1, (side, side))[:, 1:-1, 1:-1].flatten(1, 2)
        # A patch's own ‖patch‖² drops out of its softmax.
        distances = functional.linear(patches, -2 * self.entries, self.entries.square().sum(1))
        nearest = distances.amin(2) + patches.square().sum(2)
        self._scale += (1 - _DISTANCE_DECAY) * (nearest.mean().item() - self._scale)

        chosen = patches[np.arange(len(patches)), self._random.integers(patches.shape[1], size=len(patches))]
        self.entries = torch.cat([chosen, self.entries])[: len(self.entries)]
        return distances.mul_(-_SHARPNESS / self._scale).softmax(2).mean(1)


class Bank:
    """The (m, d) newest images' features."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows

    def cosines(self, features: Tensor, other_view: Tensor) -> Tensor:
        """Compute the (n, 1 + m) cosines of the features to their other view and the bank, which that view joins."""
        to_own = functional.cosine_similarity(features, other_view)
        cosines = torch.column_stack([to_own, cosines_to(features, self.rows)])
        self.rows = torch.cat([other_view.detach(), self.rows])[: len(self.rows)]
        return cosines


def mutual_distillation(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """(KL(p ‖ q) + KL(q ‖ p)) / 2, for the softmax p and q of two branches' (n, m) cosines to the same images."""
    log_p, log_q = (first / temperature).log_softmax(1), (second / temperature).log_softmax(1)
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(1).mean() / 2
