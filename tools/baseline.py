"""A plain Freeze and Cluster in scikit-learn and torch, which fac's speed and accuracy are compared with.

python tools/baseline.py FOLDER STREAM ...

FOLDER holds data sets as streams.py describes them. A STREAM is the name of one, for its disjoint sessions, or
"eleven" for the 11 sessions of bench_speed.py. The baseline is given the true class counts.

The method is that of "Freeze and Cluster: A Simple Baseline for Rehearsal-Free Continual Category Discovery",
section 4.1 and appendix C. What the paper leaves open is as in SLCA (Zhang et al., 2023), which it says that it
follows. It takes none of fac's shortcuts, and shares only the scoring with it.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import streams
import torch
from sklearn.cluster import KMeans
from torch.nn import functional

import fac

KMEANS_STARTS = 3

# The paper's
LEARNING_RATE = 0.1
TEMPERATURE = 0.1

# SLCA's
RIDGE = 1e-4  # on the diagonal of each covariance
EPOCHS = 5
SAMPLES = 256  # fresh ones for each category and epoch
BATCH_SIZE = 256
MOMENTUM = 0.9
WEIGHT_DECAY = 5e-4


@dataclass(frozen=True)
class Gaussian:
    mean: torch.Tensor  # (d,)
    cholesky: torch.Tensor  # (d, d), lower: the covariance is cholesky @ cholesky.T

    def sample(self, count: int) -> torch.Tensor:
        return self.mean + torch.randn(count, len(self.mean)) @ self.cholesky.T


@dataclass(frozen=True)
class Result:
    last: float  # accuracy on the test rows after the last session, in percent
    seconds: float  # of the sessions alone, without loading or scoring


def run(stream: streams.Stream, seed: int = 0) -> Result:
    """Learn a stream whose sessions share no class, and score the last classifier."""
    torch.manual_seed(seed)
    gaussians: list[Gaussian] = []
    assigned = []
    start = time.perf_counter()
    for batch in stream.sessions:
        clusters = pseudo_labels(batch, seed)
        assigned.append(len(gaussians) + clusters)
        gaussians += [fit_gaussian(batch.features[clusters == cluster]) for cluster in np.unique(clusters)]
        classifier = train_classifier(gaussians)
    seconds = time.perf_counter() - start

    with torch.no_grad():
        predicted = classifier(torch.from_numpy(stream.test.features)).argmax(dim=1).numpy()
    truth = [batch.truth for batch in stream.sessions]
    return Result(fac.score(truth, assigned, stream.test.truth, predicted, matching="session").last, seconds)


def pseudo_labels(batch: streams.Batch, seed: int) -> np.ndarray:
    """Each row's cluster, from 0: by its label where the session has labels, and otherwise by k-means."""
    labels = batch.labels
    if labels is None:
        true_count = len(np.unique(batch.truth))
        directions = batch.features / np.linalg.norm(batch.features, axis=1, keepdims=True)
        labels = KMeans(true_count, n_init=KMEANS_STARTS, random_state=seed).fit_predict(directions)
    return np.unique(labels, return_inverse=True)[1]


def fit_gaussian(features: np.ndarray) -> Gaussian:
    """The mean and the full (d, d) covariance of a cluster's (n, d) rows."""
    rows = torch.from_numpy(features).double()  # in float32, rounding can outweigh the ridge
    centred = rows - rows.mean(dim=0)
    covariance = centred.T @ centred / max(len(rows) - 1, 1) + RIDGE * torch.eye(rows.shape[1])
    return Gaussian(rows.mean(dim=0).float(), torch.linalg.cholesky(covariance).float())


def train_classifier(gaussians: list[Gaussian]) -> torch.nn.Linear:
    """A linear layer over all categories so far, trained on samples from their Gaussians.

    The loss is the paper's Eq. 5: the cross-entropy of logits / (TEMPERATURE · ‖logits‖).
    """
    classifier = torch.nn.Linear(len(gaussians[0].mean), len(gaussians))
    optimiser = torch.optim.SGD(classifier.parameters(), LEARNING_RATE, momentum=MOMENTUM, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    categories = torch.arange(len(gaussians)).repeat_interleave(SAMPLES)
    for _ in range(EPOCHS):
        samples = torch.cat([gaussian.sample(SAMPLES) for gaussian in gaussians])
        for rows in torch.randperm(len(samples)).split(BATCH_SIZE):
            logits = functional.normalize(classifier(samples[rows]), dim=1) / TEMPERATURE
            loss = functional.cross_entropy(logits, categories[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()
    return classifier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("streams", nargs="+", metavar="STREAM")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.streams:
        if name == "eleven":
            stream = streams.eleven_sessions(options.folder)
        else:
            stream = streams.disjoint(streams.Data.load(options.folder / f"{name}.npz", validation=False))
        result = run(stream, options.seed)
        print(f"{name}: last {result.last:.1f} in {result.seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
