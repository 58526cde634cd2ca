"""Losses over the (n, C) cosines between embeddings and one proxy a class, given each row's (n,) class."""

import torch
from torch import Tensor
from torch.nn import functional


def cosines_to(embeddings: Tensor, proxies: Tensor) -> Tensor:
    """Compute the (n, C) cosines of (n, d) embeddings to (C, d) proxies."""
    return functional.normalize(embeddings) @ functional.normalize(proxies).T


def entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.clamp(min=1e-12).log()).sum()


def cosine_softmax(cosines: Tensor, classes: Tensor, scale: float) -> Tensor:
    """Compute the mean cross-entropy of scale · cos."""
    return functional.cross_entropy(scale * cosines, classes)


def proxy_anchor(cosines: Tensor, classes: Tensor, scale: float = 32, margin: float = 0.1) -> Tensor:
    """Each proxy pulls its own rows above the margin, and pushes the others below minus it (Kim et al., 2020).

    pull = log(1 + Σ exp(-scale · (cos - margin))) over a proxy's own rows, averaged over the proxies that have any
    push = log(1 + Σ exp(scale · (cos + margin))) over its other rows, averaged over all proxies
    """
    is_own = functional.one_hot(classes, cosines.shape[1]).bool()

    def log_one_plus_sum_exp(exponents: Tensor, is_counted: Tensor) -> Tensor:
        counted = exponents.masked_fill(~is_counted, -torch.inf)
        return functional.pad(counted, (0, 0, 0, 1)).logsumexp(0)  # a row of zeros gives the 1

    pull = log_one_plus_sum_exp(-scale * (cosines - margin), is_own)
    push = log_one_plus_sum_exp(scale * (cosines + margin), ~is_own)
    return pull.sum() / is_own.any(0).sum() + push.mean()


def arcface(cosines: Tensor, classes: Tensor, scale: float = 64, margin: float = 0.5) -> Tensor:
    """Cross-entropy with the margin added to the angle of each row's own class (Deng et al., 2019)."""
    angles = cosines.gather(1, classes[:, None]).clamp(-1 + 1e-6, 1 - 1e-6).acos()
    harder = (angles + margin).clamp(max=torch.pi).cos()
    return cosine_softmax(cosines.scatter(1, classes[:, None], harder), classes, scale)


def proxy_nca(cosines: Tensor, classes: Tensor, scale: float = 9) -> Tensor:
    """ProxyNCA++'s loss: a softmax over all proxies of minus the squared distance, 2 - 2 cos (Teh et al., 2020)."""
    return cosine_softmax(cosines, classes, 2 * scale)


def feature_distillation(embeddings: Tensor, earlier: Tensor) -> Tensor:
    """Compute the mean distance that the (n, d) embeddings, at length 1, have moved."""
    return (functional.normalize(embeddings) - functional.normalize(earlier)).norm(dim=1).mean()
