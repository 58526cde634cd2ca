"""Freeze and Cluster's test of a representation (its section 3.3), on all classes, met or still to come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fac.compute.engines import Engine
from fac.compute.vectors import distinct_rows, l2_normalise
from fac.core.errors import FacError
from fac.core.types import Item
from fac.evaluation.scoring import score
from fac.learner.classification import prepared
from fac.learner.model import Model
from fac.methods.clustering.kmeans import KMeans
from fac.methods.presets import Method
from fac.methods.protocols import Context
from fac.runs.loader import Loader
from fac.store.spaces import Space

_MOST_OF_A_CLASS = 50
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
        taken, fitted = Counter[str](), []
        for item in sorted(train, key=lambda item: item.hash):
            taken[name := item.truth or item.label] += 1
            if name and taken[name] <= _MOST_OF_A_CLASS:
                fitted.append(item)
        if len(taken.keys() - {""}) < 2:
            raise FacError("the probe needs 2 true classes or more")
        items = [*fitted, *(item for item in test if item.truth in taken)]
        self._images, self._engine, self._cut = loader.images(items, space.features(items)), engine, len(fitted)
        self._classes = np.array([item.truth or item.label for item in items])
        self._last: tuple[np.ndarray, Probe] | None = None

    def __call__(self, method: Method, model: Model) -> Probe:
        rows = l2_normalise(prepared(method, model, self._images.under(model.backbone).features))
        if self._last is None or not np.array_equal(rows, self._last[0]):
            self._last = rows, self._measure(rows)
        return self._last[1]

    def _measure(self, rows: np.ndarray) -> Probe:
        from sklearn.linear_model import LogisticRegression

        (fitted, tested), (classes, truth) = np.split(rows, [self._cut]), np.split(self._classes, [self._cut])
        clusters = KMeans().cluster(tested, min(len(set(truth)), distinct_rows(tested)), Context(0, 0, self._engine))
        linear = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000).fit(fitted, classes)
        return Probe(score([truth], [clusters], truth, clusters).last, 100 * float(linear.score(tested, truth)))
