"""Grow and Merge (Zhang et al., 2022): a dynamic branch learns the new classes, and is merged into a static one."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from fac.compute.neighbours import exact_neighbours
from fac.compute.partitions import rows_by_group
from fac.compute.vectors import l2_normalise
from fac.core.settings import Count, Fraction, NonNegative
from fac.core.types import State
from fac.methods.descent.losses import cosines_to
from fac.methods.descent.sgd import Minibatches
from fac.methods.protocols import Note, Trained, TrainingTask
from fac.methods.seeds import Seed
from fac.methods.trainers.continual import ExtraTraining, RankSchedule, TrainingStep
from fac.methods.trainers.exemplars import add_exemplars, recall


@dataclass(frozen=True, kw_only=True)
class GrowAndMerge(RankSchedule):
    """Train a dynamic branch near the static one, merge the two, and classify by exemplars (Zhang et al., 2022).

    Growing adds 1 - cos(dynamic, static) of the session's images, and the cross-entropy of the old categories'
    exemplars against their prototypes. Merging averages the branches' weights, sifts the new clusters and herds
    their exemplars. It runs those images again, so the state lists their hashes.
    """

    distillation: NonNegative = 1.0  # the weight of keeping the dynamic branch near the static one
    merging: Fraction = 0.99  # the static branch's share of the merged weights
    exemplars: Count = 10  # images kept of each category
    sifted: Fraction = 0.3  # the share of a new cluster, where it is thinnest, that gives no exemplar
    neighbours: Count = 15  # the cosine to the farthest of so many says how thin

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        network, numbers = task.images.network, task.images.numbers
        static = network.weights() if network else {}
        categories = super().train(state, task, seed, note).categories
        if network and state:
            network.load(self.merge(static, network.weights()))

        known = len(state.get("prototypes", ()))
        features = network.features(0, numbers) if network else task.images.features
        features = l2_normalise(features)
        chosen = []
        for category, rows in rows_by_group(categories).items():
            if category >= known:
                kept = rows if task.is_labelled[rows].all() else rows[self.sift(features[rows])]
                chosen.append(kept[herd(features[kept], self.exemplars)])
        new = np.array(chosen, int).reshape(-1, self.exemplars)
        if network is None:
            old = state.get("prototypes", features[:0])
            return Trained({"prototypes": np.vstack([old, l2_normalise(features[new].mean(1))])}, categories)
        return Trained(add_exemplars(state, network, numbers[new]), categories)

    def plan_extra_training(self, state: State, task: TrainingTask, data: Minibatches, note: Note) -> ExtraTraining:
        if task.images.network is None or "exemplars" not in state:
            return ExtraTraining()
        exemplars = recall(task.images.network, state["exemplars"])

        def losses(step: TrainingStep, view: int, rows: np.ndarray) -> list[Tensor]:
            drawn = data.random.integers(len(exemplars.hashes), size=len(rows))
            logits = cosines_to(exemplars.embed(0, drawn), step.earlier_weights) / self.temperature
            near_static = 1 - functional.cosine_similarity(step.features, step.earlier_features).mean()
            near_prototypes = functional.cross_entropy(logits, data.tensor(drawn // self.exemplars))
            return [self.distillation * near_static, near_prototypes]

        return ExtraTraining(losses=losses)

    def merge(self, static: State, dynamic: State) -> State:
        return {name: self.merging * static[name] + (1 - self.merging) * dynamic[name] for name in static}

    def sift(self, features: np.ndarray) -> np.ndarray:
        """Pick the row numbers of the densest among a cluster's (n, d) features, which have length 1."""
        density = exact_neighbours(features, min(self.neighbours + 1, len(features))).products[:, -1]
        return np.argsort(-density, kind="stable")[: len(features) - int(self.sifted * len(features))]


def herd(features: np.ndarray, count: int) -> np.ndarray:
    """Pick ``count`` of the (n, d) rows in turn, each bringing the chosen ones' mean nearest to that of all.

    None comes twice until all have come (Rebuffi et al., 2017).
    """
    mean, total = features.mean(0), np.zeros(features.shape[1])
    chosen: list[int] = []
    for number in range(1, min(count, len(features)) + 1):
        distances = np.square((total + features) / number - mean).sum(1)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
        total += features[chosen[-1]]
    return np.resize(chosen, count)
