"""Telling old images from new ones, as proxy-anchor CGCD does (its section 3.2 and appendix B)."""

import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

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
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Context, Propose, Split
from fac.methods.trainers.images import Images
from fac.methods.trainers.sgd import Source, array, descend
from fac.methods.whitening.projection import Projection


@dataclass(frozen=True, kw_only=True)
class ProxySplitter:
    """An image is new if no proxy's cosine reaches the threshold. A small network then redraws that line."""

    threshold: Annotated[float, msgspec.Meta(ge=-1, le=1)] = 0.0
    # The threshold means something only after the proxy-anchor loss. "mixture" puts it between two fitted Gaussians.
    initial: Literal["threshold", "mixture"] = "threshold"
    fine: bool = True
    clean: Fraction = 0.95  # how sure the mixture must be of an image for the network to learn from it
    rounds: Count = 3
    epochs: Count = 30  # in each round
    width: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 32
    batch_size: Count = 64
    learning_rate: Positive = 1e-3

    def split(
        self,
        state: State,
        rows: np.ndarray,
        gaussians: Gaussians,
        view: Projection,
        propose: Propose,
        k: int | None,
        context: Context,
    ) -> Split:
        assert context.prototypes is not None
        cosines = l2_normalise(rows) @ l2_normalise(context.prototypes).T
        categories, nearest, threshold = cosines.argmax(1), cosines.max(1), self.threshold
        if self.initial == "mixture" and (fitted := _mixture(nearest, context)):
            threshold = fitted[0]
        novelty = threshold - nearest
        if k != 0 and not (novelty > 0).any():
            context.note(
                f"no image was new by the proxies' threshold of {threshold:.2f} (the least cosine was "
                f"{nearest.min():.2f}); if some are, raise splitter.threshold or set splitter.initial=mixture"
            )
        elif k != 0 and self.fine:
            novelty = self._refined(l2_normalise(rows), novelty, context)
        is_new = (novelty > 0) & (k != 0)
        if k and is_new.sum() < k:
            context.note("too few images were new for the given count, so the least familiar ones made it up")
            is_new[np.argsort(-novelty, kind="stable")[:k]] = True
        if is_new.any():
            categories[is_new] = len(gaussians.counts) + propose(is_new, k)
        return Split(categories, state, {})

    def _refined(self, rows: np.ndarray, novelty: np.ndarray, context: Context) -> np.ndarray:
        """Positive for new rows. Each round learns from the clean ends of the last one's scores."""
        network, optimizer, rows = None, None, rows - rows.mean(0)
        for turn in range(self.rounds):
            is_new, clean = novelty > 0, _clean_ends(novelty, self.clean, context)
            if min((clean & is_new).sum(), (clean & ~is_new).sum()) < 2:
                if not turn:
                    context.note("the fine split was left out, since the initial split had no two clean ends")
                break
            source = Source(Images(rows[None, clean]), context.within(f"round {turn}"))
            network = network or self._network(rows.shape[1], source)
            optimizer = optimizer or torch.optim.AdamW(network.parameters(), self.learning_rate, fused=True)
            targets = source.tensor(is_new[clean].astype(np.float32))
            # Batch normalisation needs two rows, and even batches of at most 3 have them.
            for _, batch in source.batches(self.epochs, max(self.batch_size, 3)):
                logits = network.train()(source.embed(0, batch))[:, 0]
                descend(optimizer, functional.binary_cross_entropy_with_logits(logits, targets[batch]))
            with torch.no_grad():
                network(source.before[0])  # batch normalisation keeps the statistics of its last batch
                redrawn = array(network.eval()(source.tensor(rows))[:, 0].sigmoid()) - 0.5
            if (redrawn > 0).all() or (redrawn <= 0).all():
                context.note("a round of the fine split put every image on one side, and was left out")
                break
            novelty = redrawn
        return novelty

    def _network(self, width: int, source: Source) -> nn.Module:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([width, self.width, self.width, 1]):
            dense = nn.utils.skip_init(nn.Linear, inputs, outputs)
            dense.weight = nn.Parameter(source.tensor(source.random.uniform(-1, 1, (outputs, inputs)) / inputs**0.5))
            dense.bias = nn.Parameter(source.tensor(np.zeros(outputs)))
            layers += [dense, nn.BatchNorm1d(outputs, momentum=1), nn.Sigmoid()]
        return nn.Sequential(*layers[:-2]).to(source.before.device)


def _clean_ends(novelty: np.ndarray, sureness: float, context: Context) -> np.ndarray:
    """The rows that the mixture puts surely on the same side as their sign does."""
    if (fitted := _mixture(novelty, context)) is None:
        return np.zeros(len(novelty), bool)
    return np.where(novelty > 0, fitted[1], 1 - fitted[1]) > sureness


def _mixture(values: np.ndarray, context: Context) -> tuple[float, np.ndarray] | None:
    """Of two fitted Gaussians: the point between their means, and each value's chance of being from the upper."""
    if len(np.unique(values)) < 4:
        return None
    middle, scale = values.mean(), values.std(dtype=np.float64)
    scores, mixture = (
        ((values - middle) / scale)[:, None],
        GaussianMixture(2, random_state=int(context.random().integers(2**31))),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a rough fit will do for telling the two ends apart
        chances = mixture.fit(scores).predict_proba(scores)[:, mixture.means_.argmax()]
    return float(middle + scale * mixture.means_.mean()), chances
