"""A user's own head or clusterer, behind the protocols. Theirs are smaller, and what they return is checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from fac.compute.partitions import group_means, renumbered
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError, where_and_what
from fac.core.types import State
from fac.methods.heads.calibration import Scorer, session_sharpness, softmax_classifier
from fac.methods.memory.gaussians import Gaussians
from fac.methods.protocols import Classifier, Context


@dataclass(frozen=True)
class HeadSession:
    """What a head learns from: this session's rows, and the statistics of all C categories so far."""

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
class _Own:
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


class OwnHead(_Own):
    needs = ("fit", "scores")

    def fit(
        self,
        previous: State,
        gaussians: Gaussians,
        features: np.ndarray,
        categories: np.ndarray,
        labelled: np.ndarray,
        context: Context,
    ) -> State:
        # Copies, since other trials of a sweep learn from the same arrays, and the store compares old state with new.
        rows, targets, counts, means = map(np.array, (features, categories, gaussians.counts, gaussians.means))
        session = HeadSession(rows, targets, counts, means, gaussians.covariance, context.random(), gaussians)
        learnt = self._call("fit", _own(previous), session)
        if not isinstance(learnt, Mapping) or not all(map(_storable, learnt.items())):
            raise self._fault("fit", "must return a dict of arrays of numbers, under names such as 'weights'")
        state = {f"own.{name}": np.asarray(value) for name, value in learnt.items()}
        return {**state, "sharpness": session_sharpness(self._scorer(state, gaussians), features, categories, context)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        return softmax_classifier(self._scorer(state, gaussians), state["sharpness"])

    def _scorer(self, state: State, gaussians: Gaussians) -> Scorer:
        own = _own(state)

        def scores(rows: np.ndarray) -> np.ndarray:
            result, shape = np.asarray(self._call("scores", own, np.array(rows))), (len(rows), len(gaussians.counts))
            if result.shape != shape or result.dtype.kind not in "fiub" or not np.isfinite(result).all():
                raise self._fault(
                    "scores", f"must return finite numbers of shape {shape}; their shape is {result.shape}"
                )
            return result.astype(np.float32)

        return scores


class OwnClusterer(_Own):
    needs = ("cluster",)

    def find(self, features: np.ndarray, context: Context) -> np.ndarray:
        return self.cluster(features, None, context)

    def cluster(self, features: np.ndarray, k: int | None, context: Context) -> np.ndarray:
        """It may give another number of clusters than k. Rows that it calls noise, -1, join the nearest."""
        found = np.asarray(self._call("cluster", features.copy(), k, context.random()))
        if found.shape != (len(features),) or found.dtype.kind not in "iu":
            raise self._fault("cluster", f"must return a whole number for each of its {len(features)} rows")
        if (noise := found < 0).all():
            raise self._fault("cluster", "put no row in a cluster")
        kept = renumbered(found[~noise])
        clusters = (l2_normalise(features) @ l2_normalise(group_means(features[~noise], kept)).T).argmax(1)
        clusters[~noise] = kept
        return clusters


ADAPTERS: Mapping[str, type[_Own]] = {"head": OwnHead, "clusterer": OwnClusterer}


def _own(state: State) -> dict[str, np.ndarray]:
    return {name.removeprefix("own."): np.array(value) for name, value in state.items() if name.startswith("own.")}


def _storable(entry: tuple[object, object]) -> bool:
    name, value = entry
    is_numbers = isinstance(value, np.ndarray | np.number | int | float) and np.asarray(value).dtype.kind in "fiub"
    return isinstance(name, str) and name.isidentifier() and is_numbers
