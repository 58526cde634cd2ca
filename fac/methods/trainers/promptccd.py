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
from fac.methods.trainers.exemplars import embedded, recall, with_exemplars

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
        learnt = self._tuned(state, task, data, known, note) if data.network_parameters else {}
        features = l2_normalise(detached(data.plain_features()))
        categories = task.clustered_again(features, seed, note) if learnt else task.categories

        members = [rows for category, rows in rows_by_group(categories).items() if category >= known]
        network, numbers = task.images.network, task.images.numbers
        if network is None or numbers is None or (known and "exemplars" not in state):
            old = task.gaussians.means if task.gaussians else features[:0]
            prototypes = np.vstack([old, *(features[rows].mean(0) for rows in members)])
            return Trained({**learnt, "prototypes": prototypes}, categories)

        chosen = np.array([np.resize(data.random.permutation(rows), self.exemplars) for rows in members], int)
        exemplars = with_exemplars(state, network, numbers[chosen.reshape(-1, self.exemplars)])
        return Trained({**learnt, **exemplars}, categories)

    def _tuned(self, state: State, task: TrainingTask, data: Minibatches, known: int, note: Note) -> State:
        """Train the network. Returns the state of the head and of the last mixture."""
        network = task.images.network
        assert network is not None
        head = ProjectionHead(state, self.hidden, data)
        optimizer = self.optimizer(data.network_parameters, head.parameters, self.learning_rate)
        replayed = self.replayed(state, data.width, data.random)
        exemplars = recall(network, state["exemplars"]) if self.checkpoint and "exemplars" in state else None
        pool: State = {}
        best_accuracy, best = -1.0, None
        for epoch, batches in groupby(self.annealed_batches(data, self.epochs), itemgetter(0)):
            if epoch % self.refit == 0:
                network.prompt({})
                features = np.vstack([l2_normalise(detached(data.plain_features())), replayed])
                pool = self.mixture(features, max(task.categories.max() + 1, known), data.random)
                network.prompt(pool if epoch else {})
            for _, share, rows in batches:
                pairs = head.of_two_views(rows, note)
                loss = gcd_loss(pairs, data.tensor(task.categories[rows]), task.is_labelled[rows], self.supervised)
                descend(optimizer, loss, share)
            check_finite([*data.network_parameters, *head.parameters], "trainer")
            if exemplars and epoch % self.checkpoint == 0:
                accuracy = _nearest_mean_accuracy(embedded(exemplars, known))
                if accuracy > best_accuracy:
                    best_accuracy, best = accuracy, (network.weights(), head.state())

        weights, head_state = best or (network.weights(), head.state())
        network.load(weights)
        if self.tune == "last-block":
            network.prompt({})
        return {**head_state, **pool}

    def mixture(self, features: np.ndarray, components: int, random: np.random.Generator) -> State:
        """The prompt pool for (n, d) features, as the backbone takes it."""
        if len(features) < 2:  # which scikit-learn refuses
            features = features.repeat(2, 0)
        fitted = GaussianMixture(
            min(components, len(features)),
            covariance_type="spherical",
            reg_covar=_ADDED_VARIANCE,
            max_iter=_EM_ITERATIONS,
            random_state=int(random.integers(2**31)),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitted.fit(features.astype(np.float64))
        variances = np.broadcast_to(fitted.covariances_[:, None], fitted.means_.shape)
        pool = {"means": fitted.means_, "variances": variances, "shares": fitted.weights_}
        return {name: array.astype(np.float32) for name, array in pool.items()} | {"top": np.array(self.top)}

    def replayed(self, pool: State, width: int, random: np.random.Generator) -> np.ndarray:
        """(K · samples, d) draws from an earlier pool's K Gaussians; none where there is no pool."""
        if "means" not in pool:
            return np.zeros((0, width), np.float32)
        means, variances = (pool[name].repeat(self.samples, 0) for name in ("means", "variances"))
        return means + np.sqrt(variances) * random.standard_normal(means.shape, np.float32)


def _nearest_mean_accuracy(features: np.ndarray) -> float:
    """Of (categories, exemplars, d) features."""
    nearest = (features @ l2_normalise(features.mean(1)).T).argmax(2)
    return float((nearest == np.arange(len(features))[:, None]).mean())
