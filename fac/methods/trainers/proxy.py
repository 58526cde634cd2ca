"""The training of proxy-anchor CGCD (Kim et al., 2023): its initial step, and its category incremental step."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fac.compute.vectors import l2_normalise
from fac.core.settings import Count, CountOrZero, NonNegative, Positive
from fac.core.types import State
from fac.methods.descent.losses import arcface, cosines_to, feature_distillation, proxy_anchor, proxy_nca
from fac.methods.descent.sgd import Minibatches, check_finite, descend, detached
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Note, Trained, TrainingTask, Tune
from fac.methods.seeds import Seed

# Of an embedding at the start. The paper's small learning rate would barely move a longer projection.
_FIRST_LENGTH = 0.1


@dataclass(frozen=True, kw_only=True)
class ProxyTrainer:
    """A linear projection of the features, and one proxy a category, trained together (Kim et al., 2023, Eq. 7).

    loss = L(the batch) + L(exemplars of old categories) + distillation · the distance that old images have moved

    L is the proxy-anchor loss, and a batch has as many exemplars as it has new images. The state is the
    (width, d) ``projection``, its ``bias``, the (C, width) proxies as ``prototypes``, and the exemplars' ``deviation``.
    """

    tune: Tune = "none"  # what is trained beside the projection
    loss: Literal["proxy-anchor", "arcface", "proxy-nca++"] = "proxy-anchor"  # the others are the paper's ablation
    exemplars: Literal["proxies", "bare-proxies", "statistics", "none"] = "proxies"  # what replay is centred on
    distillation: NonNegative = 1.0  # the weight of keeping old images' embeddings where they were
    width: Annotated[int, msgspec.Meta(ge=2, le=8192)] = 512  # of an embedding
    scale: Positive = 32.0  # the proxy-anchor loss's alpha
    margin: NonNegative = 0.1  # the proxy-anchor loss's delta
    epochs: Count = 30  # the paper has 60, but by now the rates are 1 / 64 of the first
    later_epochs: CountOrZero = 0  # after the first session; 0 means as many as in the first
    warm_up: CountOrZero = 5  # epochs in which a backbone that is tuned stays frozen, as in the authors' code
    batch_size: Count = 120  # images
    learning_rate: Positive = 1e-4  # of AdamW, for the projection and the backbone
    proxy_learning_rate: Positive = 0.01  # of AdamW, for the proxies
    weight_decay: NonNegative = 1e-4  # of AdamW
    halving: Count = 5  # epochs after which the learning rates are halved
    later_rate: Positive = 0.05  # the factor on both learning rates after the first session; the paper's is 1

    def embed(self, state: State, features: np.ndarray) -> np.ndarray:
        return l2_normalise(features) @ state["projection"].T + state["bias"] if state else features

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        data = Minibatches(task.images, task.device, seed)
        known = len(state.get("prototypes", ()))
        start = state or self._draw_projection(task.images.features.shape[1], data.random)
        projection, bias = data.parameter(start["projection"]), data.parameter(start["bias"])
        proxies = data.parameter(_add_proxies(state, task, l2_normalise(self.embed(start, task.images.features))))
        earlier = data.tensor(self.embed(start, task.images.views))
        exemplars = self._fit_exemplars(state, task.gaussians, data)
        groups: list[dict[str, Any]] = [
            {"params": [projection, bias, *data.network_parameters]},
            {"params": [proxies], "lr": self.proxy_learning_rate},
        ]
        optimizer = torch.optim.AdamW(groups, self.learning_rate, weight_decay=self.weight_decay, fused=True)

        def embed(features: Tensor) -> Tensor:
            return torch.addmm(bias, functional.normalize(features), projection.T)

        epochs = self.later_epochs if known and self.later_epochs else self.epochs
        for progress, rows in data.batches(epochs, self.batch_size):
            epoch = int(progress * epochs + 1e-9)
            view = data.draw_view()
            embeddings = embed(data.untrained[view, rows] if epoch < self.warm_up else data.embed(view, rows))
            is_old = task.categories[rows] < known
            loss = self._loss(embeddings, proxies, data.tensor(task.categories[rows]))
            if exemplars and not is_old.all():
                centres, deviations = exemplars
                old = data.tensor(data.random.integers(known, size=(~is_old).sum()))
                replayed = centres[old] + deviations[old] * data.normal(len(old), self.width)
                loss += self._loss(replayed, proxies, old)
            if is_old.any():
                loss += self.distillation * feature_distillation(embeddings[is_old], earlier[view, rows[is_old]])
            descend(optimizer, loss, 0.5 ** (epoch // self.halving) * (self.later_rate if known else 1))
        check_finite([projection, proxies, *data.network_parameters], "trainer")

        learnt = {
            "projection": detached(projection),
            "bias": detached(bias),
            "prototypes": detached(proxies),
            "deviation": l2_normalise(detached(embed(data.plain_features()))).std(0),
        }
        return Trained(learnt, task.categories)

    def _draw_projection(self, columns: int, random: np.random.Generator) -> State:
        deviation = np.float32(_FIRST_LENGTH / self.width**0.5)
        weights = random.standard_normal((self.width, columns), np.float32) * deviation
        return {"projection": weights, "bias": np.zeros(self.width, np.float32)}

    def _fit_exemplars(
        self, state: State, gaussians: Gaussians | None, data: Minibatches
    ) -> tuple[Tensor, Tensor] | None:
        """Return the (known, width) centres and deviations that exemplars are drawn with (Eq. 5)."""
        if gaussians is None or self.exemplars == "none":
            return None
        if self.exemplars == "statistics":
            return data.tensor(gaussians.means), data.tensor(np.sqrt(gaussians.variances))
        centres = l2_normalise(state["prototypes"])
        if self.exemplars == "proxies":  # moved to the embeddings' side; see _add_proxies
            radius = np.linalg.norm(gaussians.means - gaussians.centre, axis=1).mean()
            centres = gaussians.centre + radius * l2_normalise(centres - centres.mean(0))
        return data.tensor(centres), data.tensor(state["deviation"]).expand(centres.shape)

    def _loss(self, embeddings: Tensor, proxies: Tensor, categories: Tensor) -> Tensor:
        cosines = cosines_to(embeddings, proxies)
        if self.loss == "proxy-anchor":
            return proxy_anchor(cosines, categories, self.scale, self.margin)
        if self.loss == "arcface":
            return arcface(cosines, categories)
        return proxy_nca(cosines, categories)


def _add_proxies(state: State, task: TrainingTask, embeddings: np.ndarray) -> np.ndarray:
    """Return all (C, width) proxies. A new one starts from its mean, and is made like the old in length and offset.

    The loss moves all embeddings one way and all proxies the other, so that most cosines are negative.
    A plain mean would lie on the embeddings' side, and at first draw every image of the old categories.
    """
    if not state:
        return l2_normalise(task.average_new_categories(embeddings, 0))
    old = state["prototypes"]
    offset = old.mean(0)
    radius = np.linalg.norm(old - offset, axis=1).mean()
    directions = l2_normalise(task.average_new_categories(embeddings, len(old)) - embeddings.mean(0))
    return np.vstack([old, offset + directions * radius])
