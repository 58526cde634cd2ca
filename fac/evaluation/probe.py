"""Freeze and Cluster's test of a representation (its section 3.3), on all classes, met or still to come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.compute.engines import Engine
from fac.compute.vectors import count_distinct_rows, l2_normalise
from fac.core.errors import FacError
from fac.core.types import Item
from fac.evaluation.scoring import score
from fac.learner.classification import embed_features
from fac.learner.model import Model
from fac.methods.clustering.kmeans import k_means
from fac.methods.inputs.points import Points
from fac.methods.presets import Method
from fac.methods.seeds import Seed
from fac.runs.computing.loader import Loader
from fac.store.spaces import Space

_MOST_OF_A_CLASS = 50  # images, which bounds the time of the linear probe
# Rows of length 1 leave the logits too small for scikit-learn's usual penalty.
_INVERSE_PENALTY = 100


@dataclass(frozen=True)
class Probe:
    """Accuracy on the test set, in percent."""

    kmeans: float  # of k-means on it, with the true count
    linear: float  # of logistic regression on the sessions' images, with their true classes


class Prober:
    def __init__(
        self, space: Space, loader: Loader, train: Sequence[Item], test: Sequence[Item], engine: Engine
    ) -> None:
        sizes: Counter[str] = Counter()
        fitted = []
        for item in sorted(train, key=lambda item: item.hash):
            name = item.truth or item.label
            sizes[name] += 1
            if name and sizes[name] <= _MOST_OF_A_CLASS:
                fitted.append(item)
        if len(sizes.keys() - {""}) < 2:
            raise FacError("the probe needs 2 true classes or more")
        items = [*fitted, *(item for item in test if item.truth in sizes)]
        self._images = loader.images(items, space.features(items))
        self._classes = np.array([item.truth or item.label for item in items])
        self._first_test_row = len(fitted)
        self._engine = engine
        self._last: tuple[np.ndarray, Probe] | None = None  # frozen features are measured once

    def __call__(self, method: Method, model: Model) -> Probe:
        features = l2_normalise(embed_features(method, model, self._images.with_weights(model.backbone).features))
        if self._last is None or not np.array_equal(features, self._last[0]):
            self._last = features, self._measure(features)
        return self._last[1]

    def _measure(self, features: np.ndarray) -> Probe:
        from sklearn.linear_model import LogisticRegression

        train_features, test_features = np.split(features, [self._first_test_row])
        train_classes, truth = np.split(self._classes, [self._first_test_row])
        k = min(len(set(truth)), count_distinct_rows(test_features))
        clusters = k_means(Points(test_features, self._engine), k, Seed(0, 0).generator())
        linear = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000).fit(train_features, train_classes)
        return Probe(score([truth], [clusters], truth, clusters).last, 100 * float(linear.score(test_features, truth)))
