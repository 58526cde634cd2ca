"""Telling old images from new ones, as proxy-anchor CGCD does (its section 3.2 and appendix B)."""

import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, NamedTuple

import msgspec
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import nn
from torch.nn import functional

from fac.compute.vectors import l2_normalise
from fac.core.settings import Count, Fraction, Positive
from fac.core.types import State
from fac.methods.descent.sgd import Minibatches, descend, detached
from fac.methods.inputs.images import Images
from fac.methods.protocols import ClusterRows, Note, NoveltySplit, NoveltyTask, require_proxies
from fac.methods.seeds import Seed


@dataclass(frozen=True, kw_only=True)
class ProxySplitter:
    """An image is new if no proxy's cosine reaches the threshold. A small network then refines that split.

    Those are the paper's initial and fine splits. Each gives a novelty score, which is positive for new images.
    The threshold means something only after the proxy-anchor loss.
    """

    uses_proxies: ClassVar[bool] = True

    threshold: Annotated[float, msgspec.Meta(ge=-1, le=1)] = 0.0  # for the cosine to the nearest proxy
    initial: Literal["threshold", "mixture"] = "threshold"  # "mixture" puts it between two fitted Gaussians
    fine: bool = True  # whether the network refines the split
    clean: Fraction = 0.95  # how sure the mixture must be of an image for the network to learn from it
    rounds: Count = 3  # rounds of the fine split
    epochs: Count = 30  # epochs in each round; the paper has 3
    width: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 32  # the width of the two hidden layers
    batch_size: Count = 64  # images per step
    learning_rate: Positive = 1e-3  # AdamW's rate; the paper's is 1e-4

    def split(self, state: State, task: NoveltyTask, cluster: ClusterRows, seed: Seed, note: Note) -> NoveltySplit:
        features, k = l2_normalise(task.features), task.k
        cosines = features @ l2_normalise(require_proxies(task.proxies, "splitter")).T
        categories = cosines.argmax(1)
        if k == 0:
            return NoveltySplit(categories, state)

        novelty = self._initial_split(cosines.max(1), seed, note)
        if self.fine and (novelty > 0).any():
            novelty = self._fine_split(features, novelty, task.device, seed, note)
        is_new = novelty > 0
        if k and is_new.sum() < k:
            note("too few images were new for the given count, so the least familiar ones made it up")
            is_new[np.argsort(-novelty, kind="stable")[:k]] = True
        if is_new.any():
            categories[is_new] = len(task.prototypes) + cluster(is_new, k)
        return NoveltySplit(categories, state)

    def _initial_split(self, nearest: np.ndarray, seed: Seed, note: Note) -> np.ndarray:
        """Compute the (n,) novelty scores: the threshold, minus each image's cosine to its nearest proxy."""
        mixture = _fit_mixture(nearest, seed) if self.initial == "mixture" else None
        threshold = mixture.midpoint if mixture else self.threshold
        novelty = threshold - nearest
        if not (novelty > 0).any():
            note(
                f"no image was new by the proxies' threshold of {threshold:.2f} (the least cosine was "
                f"{nearest.min():.2f}); if some are, raise splitter.threshold or set splitter.initial=mixture"
            )
        return novelty

    def _fine_split(self, features: np.ndarray, novelty: np.ndarray, device: str, seed: Seed, note: Note) -> np.ndarray:
        """Compute the (n,) scores P(new) - ½ by a network. Each round trains on the clean images of the last one."""
        features = features - features.mean(0)
        network = optimizer = None
        for round_number in range(self.rounds):
            is_new = novelty > 0
            is_clean = _select_clean(novelty, self.clean, seed)
            if min((is_clean & is_new).sum(), (is_clean & ~is_new).sum()) < 2:
                if not round_number:
                    note("the fine split was left out, since the initial split had no two clean ends")
                break

            data = Minibatches(Images(features[None, is_clean]), device, seed.child(f"round {round_number}"))
            network = network or self._build_network(features.shape[1], data)
            optimizer = optimizer or torch.optim.AdamW(network.parameters(), self.learning_rate, fused=True)
            targets = data.tensor(is_new[is_clean].astype(np.float32))
            # Batch normalisation needs two rows, and even batches of at most 3 have them.
            for _, rows in data.batches(self.epochs, max(self.batch_size, 3)):
                logits = network.train()(data.embed(0, rows))[:, 0]
                descend(optimizer, functional.binary_cross_entropy_with_logits(logits, targets[rows]))

            with torch.no_grad():
                network(data.plain_features())  # batch normalisation keeps the statistics of its last batch
                updated = detached(network.eval()(data.tensor(features))[:, 0].sigmoid()) - 0.5
            if (updated > 0).all() or (updated <= 0).all():
                note("a round of the fine split put every image on one side, and was left out")
                break
            novelty = updated
        return novelty

    def _build_network(self, columns: int, data: Minibatches) -> nn.Module:
        """Build three dense layers, with batch normalisation and a sigmoid between them (appendix B)."""
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([columns, self.width, self.width, 1]):
            dense = nn.utils.skip_init(nn.Linear, inputs, outputs)
            dense.weight = nn.Parameter(data.tensor(data.random.uniform(-1, 1, (outputs, inputs)) / inputs**0.5))
            dense.bias = nn.Parameter(data.tensor(np.zeros(outputs)))
            layers += [dense, nn.BatchNorm1d(outputs, momentum=1), nn.Sigmoid()]
        return nn.Sequential(*layers[:-2]).to(data.device)


class _Mixture(NamedTuple):
    """Two Gaussians, fitted to n values."""

    midpoint: float  # between their means
    is_upper: np.ndarray  # (n,) the probability that a value is from the one with the greater mean


def _fit_mixture(values: np.ndarray, seed: Seed) -> _Mixture | None:
    """Fit two Gaussians to the (n,) values. Return None if there are too few distinct values."""
    if len(np.unique(values)) < 4:
        return None
    mean, deviation = values.mean(), values.std(dtype=np.float64)
    standardised = ((values - mean) / deviation)[:, None]
    mixture = GaussianMixture(2, random_state=int(seed.generator().integers(2**31)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a rough fit tells the ends apart
        probabilities = mixture.fit(standardised).predict_proba(standardised)
    return _Mixture(float(mean + deviation * mixture.means_.mean()), probabilities[:, mixture.means_.argmax()])


def _select_clean(novelty: np.ndarray, min_probability: float, seed: Seed) -> np.ndarray:
    """Mask the clean rows: those that a mixture fitted to the scores puts surely on the side of their sign."""
    mixture = _fit_mixture(novelty, seed)
    if mixture is None:
        return np.zeros(len(novelty), bool)
    return np.where(novelty > 0, mixture.is_upper, 1 - mixture.is_upper) > min_probability
