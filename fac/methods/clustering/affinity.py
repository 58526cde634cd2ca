"""Affinity propagation (Frey and Dueck, 2007), the clusterer of proxy-anchor CGCD. It finds its own count."""

import warnings
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from sklearn.cluster import affinity_propagation
from sklearn.exceptions import ConvergenceWarning

from fac.compute.partitions import assign_by_score, renumber_groups
from fac.core.errors import FacError
from fac.core.settings import Count, Positive
from fac.methods.inputs.points import Points, check_cluster_count
from fac.methods.protocols import Note
from fac.methods.seeds import Seed

# The least damping, and how far the rows' preferences are varied, in each attempt. Among rows that are
# about as good exemplars as each other, the choice can go round for ever, however heavy the damping.
_ATTEMPTS = ((0.5, 0.0), (0.7, 0.1), (0.7, 0.2), (0.9, 0.3))
# Undamped rounds without a change that count as convergence: scikit-learn's 15 at its damping of 0.5.
_STABLE_ROUNDS = 7.5
_SEARCH_STEPS = 8  # bounds the search for a preference
_BYTES_PER_PAIR = 40  # five float64 matrices


@dataclass(frozen=True, kw_only=True)
class AffinityPropagation:
    """Affinity propagation on the negative squared distances of L2-normalised rows, with scikit-learn's defaults."""

    preference: Positive = 1.0  # a factor on the median similarity; a larger one gives fewer clusters
    damping: Annotated[float, msgspec.Meta(ge=0.5, lt=1)] = 0.5  # the share of a message that is kept in a round
    iterations: Count = 200  # the most rounds of messages
    most_rows: Annotated[int, msgspec.Meta(ge=2, le=30_000)] = 5000  # the most candidate exemplars

    def find(self, points: Points, seed: Seed, note: Note) -> np.ndarray:
        candidates = self._choose_candidates(points, seed, note)
        exemplars = self._find_exemplars(candidates, self.preference, seed, note)
        return renumber_groups((points.normalised @ exemplars.T).argmax(1))

    def cluster(self, points: Points, k: int, seed: Seed, note: Note) -> np.ndarray:
        """Make k clusters. If no preference gives exactly k, the smallest of a few more are dropped."""
        candidates = self._choose_candidates(points, seed, note)
        check_cluster_count(k, len(candidates))
        exemplars = self._search_preference(k, candidates, seed, note)
        sizes = np.bincount((points.normalised @ exemplars.T).argmax(1), minlength=len(exemplars))
        largest = exemplars[np.argsort(-sizes, kind="stable")[:k]]
        return assign_by_score(points.normalised @ largest.T)

    def _search_preference(self, k: int, candidates: np.ndarray, seed: Seed, note: Note) -> np.ndarray:
        """Find k exemplars or a few more, by bisecting the logarithm of the preference."""
        exemplars, preference = candidates, self.preference
        low, high = 0.0, np.inf
        for _ in range(_SEARCH_STEPS):
            found = self._find_exemplars(candidates, preference, seed, note)
            if len(found) == k:
                return found
            if len(found) > k:
                exemplars, low = found, preference
            else:
                high = preference
            if high == np.inf:
                preference = 4 * low
            elif low == 0:
                preference = high / 4
            else:
                preference = (low * high) ** 0.5
        return exemplars

    def _choose_candidates(self, points: Points, seed: Seed, note: Note) -> np.ndarray:
        """Choose the (m, d) rows that may become exemplars. Copies are dropped, since they would compete for ever."""
        distinct = np.unique(points.normalised, axis=0)
        if len(distinct) <= self.most_rows:
            return distinct
        gigabytes = _BYTES_PER_PAIR * len(distinct) ** 2 / 1e9
        note(
            f"affinity propagation on all {len(distinct):,} images needs {gigabytes:.2g} GB, so it "
            f"chose its exemplars among {self.most_rows:,} of them (clusterer.most_rows)"
        )
        return seed.generator().permutation(distinct)[: self.most_rows]

    def _find_exemplars(self, candidates: np.ndarray, preference: float, seed: Seed, note: Note) -> np.ndarray:
        """Return the candidates that become exemplars, in the first attempt that converges."""
        if len(candidates) < 3:
            return candidates[:1]
        random = seed.generator()
        similarities = 2 * candidates @ candidates.T - 2
        base_preference = preference * np.median(similarities)
        for min_damping, variation in _ATTEMPTS:
            damping = max(self.damping, min_damping)
            preferences = base_preference * random.uniform(1 - variation, 1 + variation, len(candidates))
            chosen = self._propagate(similarities, preferences, damping)
            if chosen is None:
                continue
            if variation:
                note(
                    f"affinity propagation did not converge as it was set, but did at a damping of {damping} "
                    f"with its preferences varied by {variation:.0%}"
                )
            return candidates[chosen]
        raise FacError(
            f"affinity propagation did not converge in session {seed.session}, in {len(_ATTEMPTS)} attempts; "
            "raise clusterer.iterations, or use --set clusterer=leiden --set counter=graph"
        )

    def _propagate(self, similarities: np.ndarray, preferences: np.ndarray, damping: float) -> np.ndarray | None:
        """Return the exemplars' row numbers, or None if the messages do not converge."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", ConvergenceWarning)
                warnings.filterwarnings("ignore", "All samples have mutually equal")
                chosen, _ = affinity_propagation(
                    similarities.astype(np.float64),
                    preference=preferences,
                    damping=damping,
                    max_iter=self.iterations,
                    convergence_iter=round(_STABLE_ROUNDS / (1 - damping)),
                    copy=False,
                    random_state=0,
                )
        except ConvergenceWarning:
            return None
        except MemoryError as error:
            raise FacError("affinity propagation ran out of memory; lower clusterer.most_rows") from error
        return chosen
