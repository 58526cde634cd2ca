"""PromptCCD (Cendra et al., 2024): contrastive training under prompts from a Gaussian mixture."""

import warnings
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from fac.compute.partitions import rows_by_group
from fac.compute.vectors import l2_normalise
from fac.core.settings import Count, CountOrZero, Fraction, Positive
from fac.core.types import State
from fac.methods.descent.sgd import Minibatches, check_finite, descend, detached
from fac.methods.protocols import Note, Trained, TrainingTask
from fac.methods.seeds import Seed
from fac.methods.trainers.contrastive import Contrastive, ProjectionHead, gcd_loss
from fac.methods.trainers.exemplars import add_exemplars, embed_exemplars, recall

_EM_ITERATIONS = 20  # at most; the prompts need only a rough fit
_ADDED_VARIANCE = 1e-3  # the authors'


@dataclass(frozen=True, kw_only=True)
class PromptCCD(Contrastive):
    """The last block is trained by contrast, under prompts that are a mixture's likeliest means (Cendra et al., 2024).

    The mixture has a spherical Gaussian for each category. It is fitted to the session's unprompted features and to
    samples of the last session's mixture. Prompts serve in training alone, from the second fit on. A later session
    keeps the checkpoint that sorts the earlier categories' exemplars best, and is then clustered again.
    """

    tune: Literal["none", "last-block", "prompted-block"] = "last-block"  # prompted-block prompts after training too
    top: Count = 5  # means that prompt an image
    samples: CountOrZero = 100  # of each earlier Gaussian
    refit: Count = 30  # epochs after which the mixture is fitted again
    epochs: Count = 200  # in each session
    learning_rate: Positive = 0.1  # of SGD, at the start of a cosine schedule
    supervised: Fraction = 0.35  # the weight of the loss on labels, against that on views
    exemplars: Count = 50  # images kept of each category, whose mean is its prototype
    checkpoint: CountOrZero = 10  # epochs between checkpoints, from the first on; 0 keeps the last epoch

    def train(self, state: State, task: TrainingTask, seed: Seed, note: Note) -> Trained:
        data = Minibatches(task.images, task.device, seed)
        known = len(task.gaussians.means) if task.gaussians else 0
        learnt = self._tune_network(state, task, data, known, note) if data.network_parameters else {}
        features = l2_normalise(detached(data.plain_features()))
        categories = task.cluster_again(features, seed, note) if learnt else task.categories

        members = [rows for category, rows in rows_by_group(categories).items() if category >= known]
        network, numbers = task.images.network, task.images.numbers
        if network is None or (known and "exemplars" not in state):
            old = task.gaussians.means if task.gaussians else features[:0]
            prototypes = np.vstack([old, *(features[rows].mean(0) for rows in members)])
            return Trained({**learnt, "prototypes": prototypes}, categories)

        chosen = np.array([np.resize(data.random.permutation(rows), self.exemplars) for rows in members], int)
        exemplars = add_exemplars(state, network, numbers[chosen.reshape(-1, self.exemplars)])
        return Trained({**learnt, **exemplars}, categories)

    def _tune_network(self, state: State, task: TrainingTask, data: Minibatches, known: int, note: Note) -> State:
        """Train the network, and return the state of the head and of the last mixture."""
        network = task.images.network
        assert network is not None
        head = ProjectionHead(state, self.hidden, data)
        optimizer = self.optimizer(data.network_parameters, head.parameters, self.learning_rate)
        replayed = self.sample_pool(state, data.width, data.random)
        exemplars = recall(network, state["exemplars"]) if self.checkpoint and "exemplars" in state else None
        pool: State = {}
        best_accuracy, best = -1.0, None
        for epoch, batches in groupby(self.anneal_batches(data, self.epochs), itemgetter(0)):
            if epoch % self.refit == 0:
                network.prompt({})
                features = np.vstack([l2_normalise(detached(data.plain_features())), replayed])
                pool = self.fit_pool(features, max(task.categories.max() + 1, known), data.random)
                network.prompt(pool if epoch else {})
            for _, share, rows in batches:
                both, _ = data.embed_two_views(rows, note)
                categories = data.tensor(task.categories[rows])
                descend(optimizer, gcd_loss(head(both), categories, task.is_labelled[rows], self.supervised), share)
            check_finite([*data.network_parameters, *head.parameters], "trainer")
            if exemplars and epoch % self.checkpoint == 0:
                accuracy = _nearest_mean_accuracy(embed_exemplars(exemplars, known))
                if accuracy > best_accuracy:
                    best_accuracy, best = accuracy, (network.weights(), head.state())

        weights, head_state = best or (network.weights(), head.state())
        network.load(weights)
        if self.tune == "last-block":
            network.prompt({})
        return {**head_state, **pool}

    def fit_pool(self, features: np.ndarray, components: int, random: np.random.Generator) -> State:
        """Fit the prompt pool to (n, d) features, in the form that the backbone takes."""
        if len(features) < 2:  # which scikit-learn refuses
            features = features.repeat(2, 0)
        fitted = GaussianMixture(
            min(components, len(features)),
            covariance_type="spherical",
            reg_covar=_ADDED_VARIANCE,
            max_iter=_EM_ITERATIONS,
            random_state=int(random.integers(2**31)),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted.fit(features.astype(np.float64))
        variances = np.broadcast_to(fitted.covariances_[:, None], fitted.means_.shape)
        pool = {"means": fitted.means_, "variances": variances, "shares": fitted.weights_}
        return {name: array.astype(np.float32) for name, array in pool.items()} | {"top": np.array(self.top)}

    def sample_pool(self, pool: State, width: int, random: np.random.Generator) -> np.ndarray:
        """Draw (K · samples, d) features from an earlier pool's K Gaussians, or none if there is no pool."""
        if "means" not in pool:
            return np.zeros((0, width), np.float32)
        means, variances = (pool[name].repeat(self.samples, 0) for name in ("means", "variances"))
        return means + np.sqrt(variances) * random.standard_normal(means.shape, np.float32)


def _nearest_mean_accuracy(features: np.ndarray) -> float:
    """Classify (categories, exemplars, d) features by their own categories' means."""
    nearest = (features @ l2_normalise(features.mean(1)).T).argmax(2)
    return float((nearest == np.arange(len(features))[:, None]).mean())
