"""The training of proxy-anchor CGCD (Kim et al., 2023): its initial step, and its category incremental step."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import torch
from torch import Tensor

from fac.compute.vectors import l2_normalise
from fac.core.settings import Count, NonNegative, Positive
from fac.core.types import State
from fac.methods.protocols import Context, Task, Trained, Tune
from fac.methods.trainers.losses import arcface, cosines_to, drift, proxy_anchor, proxy_nca
from fac.methods.trainers.sgd import Source, array, descend, finite

# Of an embedding at the start. The paper's small learning rate would barely move a longer projection.
_FIRST_LENGTH = 0.1


@dataclass(frozen=True, kw_only=True)
class ProxyTrainer:
    """A linear projection of the features, and one proxy a category, trained together (Eq. 7)."""

    tune: Tune = "none"  # what is trained beside the projection
    loss: Literal["proxy-anchor", "arcface", "proxy-nca++"] = "proxy-anchor"
    exemplars: Literal["proxies", "bare-proxies", "statistics", "none"] = "proxies"  # what replay is centred on
    distillation: NonNegative = 1.0
    width: Annotated[int, msgspec.Meta(ge=2, le=8192)] = 512
    scale: Positive = 32.0  # the proxy-anchor loss's alpha
    margin: NonNegative = 0.1  # and its delta
    epochs: Count = 30  # the paper has 60, but by now the rates are 1 / 64 of the first
    batch_size: Count = 120
    learning_rate: Positive = 1e-4
    proxy_learning_rate: Positive = 0.01
    weight_decay: NonNegative = 1e-4
    halving: Count = 5  # epochs after which the learning rates are halved
    later_rate: Positive = 0.05  # the factor on both learning rates after the first session; the paper's is 1

    def project(self, state: State, features: np.ndarray) -> np.ndarray:
        return l2_normalise(features) @ state["projection"].T + state["bias"] if state else features

    def train(self, state: State, task: Task, context: Context) -> Trained:
        source, known = Source(task.images, context), len(state.get("prototypes", ()))
        start = state or self._first_projection(task.images.features.shape[1], source)
        proxies = source.parameter(
            _with_new_proxies(state, task, l2_normalise(self.project(start, task.images.features)))
        )
        projection, bias = source.parameter(start["projection"]), source.parameter(start["bias"])
        earlier = source.tensor(self.project(start, task.images.views))
        replay = self._replay(state, task, source)
        groups: list[dict[str, Any]] = [
            {"params": [projection, bias, *source.parameters]},
            {"params": [proxies], "lr": self.proxy_learning_rate},
        ]
        optimizer = torch.optim.AdamW(groups, self.learning_rate, weight_decay=self.weight_decay, fused=True)

        def embed(features: Tensor) -> Tensor:
            return torch.addmm(bias, torch.nn.functional.normalize(features), projection.T)

        for done, rows in source.batches(self.epochs, self.batch_size):
            embeddings, is_old = embed(source.embed(view := source.any_view(), rows)), task.categories[rows] < known
            loss = self._loss(embeddings, proxies, source.tensor(task.categories[rows]))
            if replay and not is_old.all():
                centres, deviations = replay
                old = source.tensor(source.random.integers(known, size=(~is_old).sum()))
                loss += self._loss(centres[old] + deviations[old] * source.normal(len(old), self.width), proxies, old)
            if is_old.any():
                loss += self.distillation * drift(embeddings[is_old], earlier[view, rows[is_old]])
            halvings = int(done * self.epochs + 1e-9) // self.halving
            descend(optimizer, loss, 0.5**halvings * (self.later_rate if known else 1))
        finite([projection, proxies, *source.parameters], "trainer")

        learnt = {"projection": array(projection), "bias": array(bias), "prototypes": array(proxies)}
        return Trained({**learnt, "deviation": l2_normalise(array(embed(source.plain()))).std(0)}, task.categories)

    def _first_projection(self, width: int, source: Source) -> State:
        weights = source.random.standard_normal((self.width, width), np.float32) * np.float32(
            _FIRST_LENGTH / self.width**0.5
        )
        return {"projection": weights, "bias": np.zeros(self.width, np.float32)}

    def _replay(self, state: State, task: Task, source: Source) -> tuple[Tensor, Tensor] | None:
        """The (known, width) centres and deviations of the exemplars (Eq. 5)."""
        if task.gaussians is None or self.exemplars == "none":
            return None
        if self.exemplars == "statistics":
            return source.tensor(task.gaussians.means), source.tensor(np.sqrt(task.gaussians.variances))
        centres, middle = l2_normalise(state["prototypes"]), task.gaussians.centre
        if self.exemplars == "proxies":  # moved to the embeddings' side; see _with_new_proxies
            spread = np.linalg.norm(task.gaussians.means - middle, axis=1).mean()
            centres = middle + spread * l2_normalise(centres - centres.mean(0))
        return source.tensor(centres), source.tensor(state["deviation"]).expand(centres.shape)

    def _loss(self, embeddings: Tensor, proxies: Tensor, categories: Tensor) -> Tensor:
        cosines = cosines_to(embeddings, proxies)
        if self.loss == "proxy-anchor":
            return proxy_anchor(cosines, categories, self.scale, self.margin)
        return (arcface if self.loss == "arcface" else proxy_nca)(cosines, categories)


def _with_new_proxies(state: State, task: Task, embeddings: np.ndarray) -> np.ndarray:
    """Each new category's proxy starts from its mean, and is made like the old proxies in length and offset.

    The loss moves all embeddings one way and all proxies the other, so that most cosines are negative.
    A plain mean would lie on the embeddings' side, and at first draw every image of the old categories.
    """
    if not state:
        return l2_normalise(task.new_means(embeddings, 0))
    old = state["prototypes"]
    offset, own = old.mean(0), l2_normalise(task.new_means(embeddings, len(old)) - embeddings.mean(0))
    return np.vstack([old, offset + own * np.linalg.norm(old - offset, axis=1).mean()])
