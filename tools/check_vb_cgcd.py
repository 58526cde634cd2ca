"""VB-CGCD with its authors' steps in place of the closed form, on the same features.

python tools/check_vb_cgcd.py STORE

The store is cut by Happy's protocol. As in their code, the features pass through an untrained pooling layer, a
Gaussian mixture makes the clusters, and Adam fits each mean and covariance from N(0, I) in 1,000 small steps.
"""

import sys

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import PCA
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import GaussianMixture
from torch import Tensor
from torch.distributions import MultivariateNormal

from fac.store.root import Store

WIDTH, STEPS, BATCH, NEW_CLASSES = 384, 1000, 128, 10


def rate(step: int) -> float:
    return 4e-6 + 3.6e-5 * step / 100 if step < 100 else 4e-5 * 0.85 ** ((step - 100) / 500)


def log_mean_determinant(factors: Tensor) -> float:
    """Of the covariances with these (C, d, d) Cholesky factors."""
    return float((2 * factors.diagonal(dim1=1, dim2=2).log().sum(1)).logsumexp(0) - np.log(len(factors)))


def fit(
    rows: Tensor, classes: Tensor, count: int, old: Tensor | None = None, scale: float = 1
) -> tuple[Tensor, Tensor]:
    """(C, d) means and (C, d, d) Cholesky factors. It stops where the determinants pass the ``old`` ones."""
    means, covariances = torch.zeros(count, WIDTH), torch.eye(WIDTH).repeat(count, 1, 1)
    optimizer = torch.optim.Adam([means, covariances], fused=True)
    goal = None if old is None else log_mean_determinant(old)
    last = means, covariances.clone()
    for step in range(STEPS):
        factors, failed = torch.linalg.cholesky_ex(covariances)
        is_there = goal is not None and np.sign(goal) * (log_mean_determinant(factors) - goal) > np.log(scale)
        if failed.any() or (is_there and step > STEPS / 3):
            break
        last = means.clone(), factors
        batch = torch.randperm(len(rows))[:BATCH]
        precisions = torch.cholesky_inverse(factors)
        means.grad, covariances.grad = torch.zeros_like(means), torch.zeros_like(covariances)
        for category in classes[batch].unique():
            pulls = (rows[batch[classes[batch] == category]] - means[category]) @ precisions[category]
            means.grad[category] = -pulls.sum(0)
            covariances.grad[category] = (len(pulls) * precisions[category] - pulls.T @ pulls) / 2
        optimizer.param_groups[0]["lr"] = rate(step)
        optimizer.step()
    return last


def likeliest(rows: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    gaussians = (MultivariateNormal(mean, scale_tril=factor) for mean, factor in zip(means, factors, strict=True))
    return torch.stack([gaussian.log_prob(rows) for gaussian in gaussians]).argmax(0)


def main() -> None:
    torch.manual_seed(0)
    space = Store(sys.argv[1]).existing_space(None)

    def read(session: int | str) -> tuple[np.ndarray, np.ndarray]:
        items = space.session(session).items()
        features = space.features(items)
        pooling = np.random.default_rng(0).normal(0, 0.02, (features.shape[1],) * 2).astype(np.float32)
        return np.tanh(features @ pooling), np.array([item.truth or item.label for item in items])

    test, test_truth = read("test")
    seen: set[str] = set()
    for session in space.numbers():
        features, truth = read(session)
        if session == 0:
            axes = PCA(WIDTH, random_state=0).fit(features)
            names, classes = np.unique(truth, return_inverse=True)
            means, factors = fit(torch.tensor(axes.transform(features)), torch.tensor(classes), len(names))
        else:
            rows, known = torch.tensor(axes.transform(features)), len(means)
            clusters = torch.tensor(GaussianMixture(NEW_CLASSES, random_state=0).fit_predict(features.astype(float)))
            new = fit(rows, clusters, NEW_CLASSES, factors[: len(names)], (known + NEW_CLASSES) / len(names))
            is_new = likeliest(rows, torch.cat([means, new[0]]), torch.cat([factors, new[1]])) >= known
            new = fit(
                rows[is_new], clusters[is_new], NEW_CLASSES, factors, (NEW_CLASSES / (known + NEW_CLASSES)) ** 0.5
            )
            means, factors = torch.cat([means, new[0]]), torch.cat([factors, new[1]])
        seen.update(truth)
        is_seen = np.isin(test_truth, list(seen))
        table = contingency_matrix(
            likeliest(torch.tensor(axes.transform(test[is_seen])), means, factors), test_truth[is_seen]
        )
        print(
            session, f"{100 * table[linear_sum_assignment(table, maximize=True)].sum() / table.sum():.1f}", flush=True
        )


if __name__ == "__main__":
    main()
