"""A user's own head or clusterer, behind the protocols. Theirs are smaller, and promised; results are checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from fac.compute.partitions import group_means, renumbered
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError, where_and_what
from fac.core.types import State
from fac.methods.clustering.points import Points
from fac.methods.heads.calibration import Scorer, calibrate_on_session, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, Note, TrainingSet
from fac.methods.seeds import Seed

_STORED_PREFIX = "own."  # before the names of a user's arrays in the head's state


@dataclass(frozen=True)
class HeadSession:
    """What a user's head learns from: this session's rows, and the statistics of all C categories so far."""

    features: np.ndarray  # (n, d)
    categories: np.ndarray  # (n,) their labels or pseudo-labels, from 0 to C - 1
    counts: np.ndarray  # (C,)
    means: np.ndarray  # (C, d)
    covariance: np.ndarray  # (d, d) pooled within the categories
    random: np.random.Generator
    _gaussians: Gaussians = field(repr=False)

    def replay(self, each: int) -> np.ndarray:
        """(C, each, d) draws from each category's Gaussian."""
        return self._gaussians.sample(each, self.random)


@dataclass(frozen=True)
class _Adapter:
    needs: ClassVar[tuple[str, ...]]  # the methods that the part must have

    part: Any

    def _call(self, method: str, *arguments: object) -> Any:
        function = getattr(self.part, method)
        try:
            return function(*arguments)
        except Exception as error:  # it is the user's code, and can raise anything
            raise self._fault(method, f"failed with {where_and_what(error, function.__code__.co_filename)}") from error

    def _fault(self, method: str, what: str) -> FacError:
        return FacError(f"{type(self.part).__name__}.{method} {what}")


class UserHead(_Adapter):
    needs = ("fit", "scores")

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        gaussians = data.gaussians
        # Copies, since other trials of a sweep learn from the same arrays, and the store compares old state with new.
        session = HeadSession(
            features=np.array(data.features),
            categories=np.array(data.categories),
            counts=np.array(gaussians.counts),
            means=np.array(gaussians.means),
            covariance=np.asarray(gaussians.covariance),
            random=seed.generator(),
            _gaussians=gaussians,
        )
        learnt = self._call("fit", _users_arrays(previous), session)
        if not isinstance(learnt, Mapping) or not all(_is_storable(name, value) for name, value in learnt.items()):
            raise self._fault("fit", "must return a dict of arrays of numbers, under names such as 'weights'")
        state = {_STORED_PREFIX + name: np.asarray(value) for name, value in learnt.items()}
        return {**state, "sharpness": calibrate_on_session(self._scorer(state, gaussians), data, seed)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(self._scorer(state, gaussians), state["sharpness"])

    def _scorer(self, state: State, gaussians: Gaussians) -> Scorer:
        arrays = _users_arrays(state)

        def scores(features: np.ndarray) -> np.ndarray:
            result = np.asarray(self._call("scores", arrays, np.array(features)))
            shape = (len(features), len(gaussians.counts))
            if result.shape != shape or result.dtype.kind not in "fiub" or not np.isfinite(result).all():
                raise self._fault(
                    "scores", f"must return finite numbers of shape {shape}; their shape is {result.shape}"
                )
            return result.astype(np.float32)

        return scores


class UserClusterer(_Adapter):
    needs = ("cluster",)

    def find(self, points: Points, seed: Seed, note: Note) -> np.ndarray:
        return self.cluster(points, None, seed, note)

    def cluster(self, points: Points, k: int | None, seed: Seed, note: Note) -> np.ndarray:
        """It may give another number of clusters than k. Rows that it calls noise, -1, join the nearest."""
        found = np.asarray(self._call("cluster", points.features.copy(), k, seed.generator()))
        if found.shape != (len(points),) or found.dtype.kind not in "iu":
            raise self._fault("cluster", f"must return a whole number for each of its {len(points)} rows")
        is_placed = found >= 0
        if not is_placed.any():
            raise self._fault("cluster", "put no row in a cluster")
        placed = renumbered(found[is_placed])
        centres = l2_normalise(group_means(points.features[is_placed], placed))
        clusters = (points.normalised @ centres.T).argmax(1)
        clusters[is_placed] = placed
        return clusters


ADAPTERS: Mapping[str, type[_Adapter]] = {"head": UserHead, "clusterer": UserClusterer}


def _users_arrays(state: State) -> dict[str, np.ndarray]:
    """Copies, under the names that the user gave them."""
    stored = [name for name in state if name.startswith(_STORED_PREFIX)]
    return {name.removeprefix(_STORED_PREFIX): np.array(state[name]) for name in stored}


def _is_storable(name: object, value: object) -> bool:
    is_numbers = isinstance(value, np.ndarray | np.number | int | float) and np.asarray(value).dtype.kind in "fiub"
    return isinstance(name, str) and name.isidentifier() and is_numbers
