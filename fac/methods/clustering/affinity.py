"""Affinity propagation (Frey and Dueck, 2007), which finds its own number of clusters."""

import warnings
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from sklearn.cluster import affinity_propagation
from sklearn.exceptions import ConvergenceWarning

from fac.compute.partitions import fill_empty, renumbered
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.core.settings import Count, Positive
from fac.core.text import counted
from fac.methods.protocols import Context

# The least damping, and how far the rows' preferences are varied, in each attempt. Among rows that are
# about as good exemplars as each other, the choice can go round for ever, however heavy the damping.
_ATTEMPTS = ((0.5, 0.0), (0.7, 0.1), (0.7, 0.2), (0.9, 0.3))
# Undamped rounds without a change that count as convergence. Damped messages move more slowly.
_RESTING_ROUNDS = 7.5
_SEARCH_STEPS = 8


@dataclass(frozen=True, kw_only=True)
class AffinityPropagation:
    """On minus the squared distances between rows of length 1, with scikit-learn's defaults."""

    preference: Positive = 1.0  # times the median similarity; a larger one gives fewer clusters
    damping: Annotated[float, msgspec.Meta(ge=0.5, lt=1)] = 0.5
    iterations: Count = 200
    most_rows: Annotated[int, msgspec.Meta(ge=2, le=30_000)] = 5000  # it needs 40 bytes for each pair of them

    def find(self, features: np.ndarray, context: Context) -> np.ndarray:
        rows = l2_normalise(features)
        return renumbered(
            (rows @ self._exemplars(self._candidates(rows, context), self.preference, context).T).argmax(1)
        )

    def cluster(self, features: np.ndarray, k: int, context: Context) -> np.ndarray:
        """Search for the preference that gives k clusters; any that it gives too many are the smallest, and go."""
        rows, low, high = l2_normalise(features), 0.0, np.inf
        candidates, preference = self._candidates(rows, context), self.preference
        if k > len(candidates):
            raise FacError(f"{k} clusters cannot be made from {counted(len(candidates), 'distinct image')}; lower --k")
        exemplars = candidates
        for _ in range(_SEARCH_STEPS):
            if len(found := self._exemplars(candidates, preference, context)) >= k:
                exemplars, low = found, preference
            else:
                high = preference
            if len(found) == k:
                break
            preference = 4 * low if high == np.inf else (low * high) ** 0.5 or high / 4
        sizes = np.bincount((rows @ exemplars.T).argmax(1), minlength=len(exemplars))
        cosines = rows @ exemplars[np.argsort(-sizes, kind="stable")[:k]].T
        return fill_empty(cosines.argmax(1), -cosines.max(1), k)

    def _candidates(self, rows: np.ndarray, context: Context) -> np.ndarray:
        # Copies of a row would compete for being its exemplar without end.
        distinct = np.unique(rows, axis=0)
        if len(distinct) <= self.most_rows:
            return distinct
        context.note(
            f"affinity propagation on all {len(distinct):,} images needs {40 * len(distinct) ** 2 / 1e9:.2g} GB, so it "
            f"chose its exemplars among {self.most_rows:,} of them (clusterer.most_rows)"
        )
        return context.random().permutation(distinct)[: self.most_rows]

    def _exemplars(self, rows: np.ndarray, preference: float, context: Context) -> np.ndarray:
        if len(rows) < 3:
            return rows[:1]
        random, similarities = context.random(), 2 * rows @ rows.T - 2
        usual = preference * np.median(similarities)
        for least, variation in _ATTEMPTS:
            damping = max(self.damping, least)
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("error", ConvergenceWarning)
                    warnings.filterwarnings("ignore", "All samples have mutually equal")
                    chosen, _ = affinity_propagation(
                        similarities.astype(np.float64),
                        preference=usual * random.uniform(1 - variation, 1 + variation, len(rows)),
                        damping=damping,
                        max_iter=self.iterations,
                        convergence_iter=round(_RESTING_ROUNDS / (1 - damping)),
                        copy=False,
                        random_state=0,
                    )
            except ConvergenceWarning:
                continue
            except MemoryError as error:
                raise FacError("affinity propagation ran out of memory; lower clusterer.most_rows") from error
            if variation:
                context.note(
                    f"affinity propagation did not converge as it was set, but did at a damping of {damping} "
                    f"with its preferences varied by {variation:.0%}"
                )
            return rows[chosen]
        raise FacError(
            f"affinity propagation did not converge in session {context.session}, in {len(_ATTEMPTS)} attempts; "
            "raise clusterer.iterations, or use --set clusterer=leiden --set counter=graph"
        )
