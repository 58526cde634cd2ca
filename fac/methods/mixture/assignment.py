"""Each unlabelled row chooses its category: by the mixture, its neighbours, and where and when it was taken."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fac.compute.blocks import blocks, parallel_blocks
from fac.compute.threads import parallel_map
from fac.methods.mixture.mixture import Cosines, Mixture, blend_with_labels, well_labelled
from fac.methods.mixture.neighbourhood import Neighbourhood
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.partition import Partition, cross_table
from fac.methods.mixture.space import WhitenedRows
from fac.methods.mixture.steadiness import Steadiness

_VOTE_WEIGHT = 2  # the logit that a category gains where it has all of a row's neighbours
_CONTEXT_WEIGHT = 1.5
_LEAST_CONCENTRATION, _CONTEXT_FLOOR = 3, 0.01  # as in `_concentration`; the least lift
_COSINES_AT_ONCE = 1 << 18  # few enough to stay in the processor's cache


class Choices(NamedTuple):
    """Each has an entry for each row that chose."""

    rows: np.ndarray
    components: np.ndarray
    runners_up: np.ndarray  # the next best category
    margins: np.ndarray  # the lead over it, in logits


class Labels:
    """The mixture of the labelled rows alone, whitened by those alone. No guess has a part in it."""

    def __init__(self, space: WhitenedRows, components: np.ndarray, sharpness: float) -> None:
        observed, self._projection = space.observed, space.projection
        self.classes = well_labelled(np.bincount(observed.labels + 1)[1:])
        self.rows = np.flatnonzero(np.isin(observed.labels, self.classes))
        if not len(self.classes):
            return
        self.partition = Partition.of(observed.labels[self.rows], components[self.rows])
        self._mixture = Mixture.of(space.rows[self.rows], self.partition, sharpness)
        self._of_unlabelled = np.zeros((len(observed), len(self.classes)), np.float16)
        for block in blocks(len(observed.unlabelled), 512):
            self._of_unlabelled[observed.unlabelled[block]] = self._logits(space.rows[observed.unlabelled[block]]).T

    def blend(self, logits: np.ndarray, rows: np.ndarray) -> None:
        """Change the (K, n) logits of unlabelled rows in place. ``rows`` has their numbers."""
        if len(self.classes):
            own = self._of_unlabelled[rows].T.astype(np.float32)
            logits[self.classes] = blend_with_labels(logits[self.classes], own)

    def blend_features(self, logits: np.ndarray, features: np.ndarray) -> None:
        """Do the same for any (n, d) features."""
        if len(self.classes):
            logits[self.classes] = blend_with_labels(logits[self.classes], self._logits(self._projection(features)))

    def log_likelihoods(self, rows: np.ndarray, categories: np.ndarray) -> np.ndarray:
        """(n,) of unlabelled rows, by their numbers, each under a category that is one of `classes`."""
        positions = np.searchsorted(self.classes, categories)
        return self._of_unlabelled[rows, positions] - self._mixture.log_priors[positions]

    def _logits(self, whitened: np.ndarray) -> np.ndarray:
        return self._mixture.logits(self._mixture.cosines(whitened))


@dataclass(frozen=True)
class Posterior:
    neighbourhood: Neighbourhood
    partition: Partition
    labels: Labels
    sharpness: float
    steadiness: Steadiness
    labelled_weight: float = 1  # what a labelled row counts for in its category's prior

    @property
    def observed(self) -> Observations:
        return self.neighbourhood.observed

    @cached_property
    def mixture(self) -> Mixture:
        return Mixture.of(self.neighbourhood.rows, self.partition, self.sharpness)

    def cosines(self, rows: np.ndarray) -> Cosines:
        return self.mixture.cosines(self.neighbourhood.rows[rows], self.partition.components[rows])

    def in_context(self, rows: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """The mixture's (K, n) logits of unlabelled rows, changed in place by all else that is known of those."""
        categories, columns = self.partition.categories, np.arange(len(rows))
        logits += self._unlabelled_priors[:, None]
        for neighbours, weight in zip(
            self.neighbourhood.nearest.indices[rows].T, self.neighbourhood.weights, strict=True
        ):
            logits[categories[neighbours], columns] += _VOTE_WEIGHT * weight
        for contexts, lifts, corrections in self._lifts:
            logits += lifts[:, contexts[rows]]
            logits[categories[rows], columns] += corrections[categories[rows], contexts[rows]]
        self.labels.blend(logits, rows)
        return logits

    def choices(self, unlabelled: np.ndarray, is_excluded: np.ndarray) -> Choices:
        """Of these unlabelled rows. None may choose a category that ``is_excluded``, (K,)."""
        bonuses = self.steadiness.of_rows(self.partition)

        def choose(block: slice) -> Choices:
            rows = unlabelled[block]
            cosines, columns = self.cosines(rows), np.arange(len(rows))
            logits = self.in_context(rows, self.mixture.logits(cosines))
            if bonuses is not None:
                logits += bonuses[:, self.observed.previous[rows]]
            logits[is_excluded] = -1e4
            logits = np.ascontiguousarray(logits.T)
            best = logits.argmax(1)
            tops = logits[columns, best]
            logits[columns, best] = -1e4
            second = logits.argmax(1)
            return Choices(rows, self._nearest_components(cosines, best), second, tops - logits[columns, second])

        most = max(_COSINES_AT_ONCE // len(self.mixture.component_sizes), 256)
        chosen = parallel_map(choose, parallel_blocks(len(unlabelled), most))
        return Choices(*map(np.concatenate, zip(*chosen, strict=True)))

    def _nearest_components(self, cosines: Cosines, categories: np.ndarray) -> np.ndarray:
        columns, components = self.mixture.components_of(categories)
        values = cosines.components[components, columns]
        starts = np.searchsorted(columns, np.arange(len(categories)))
        (tops,) = np.nonzero(values == np.maximum.reduceat(values, starts)[columns])
        return components[tops[np.searchsorted(tops, starts)]]

    @cached_property
    def _unlabelled_priors(self) -> np.ndarray:
        """(K,) the change in log n. How many were labelled says little of how often a class comes unlabelled."""
        sizes = self.mixture.sizes
        unlabelled = np.bincount(self.partition.categories[self.observed.unlabelled], minlength=len(sizes))
        return np.log((unlabelled + self.labelled_weight * (sizes - unlabelled)) / sizes).astype(np.float32)

    @cached_property
    def _lifts(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each kind of context that varies: every row's, the (K, V) logits, and their change for a member.

        The logit is log(P(context | category) / P(context)). Only unlabelled rows count, since what was labelled
        says more of the person than of the class.
        """
        observed = self.observed
        varying = [contexts for contexts in observed.contexts if np.ptp(contexts[observed.unlabelled])]
        lifts = []
        for contexts in varying:
            shape = len(self.partition), int(contexts.max()) + 1
            counts = cross_table(self.partition.categories[observed.unlabelled], contexts[observed.unlabelled], shape)
            usual = (counts.sum(0) / counts.sum()).clip(1e-9)
            sizes, weight = counts.sum(1, keepdims=True), _CONTEXT_WEIGHT / len(varying)
            prior = _concentration(counts, usual)
            whole = weight * _log_lift(counts, sizes, usual, prior)
            without_one = weight * _log_lift((counts - 1).clip(0), (sizes - 1).clip(0), usual, prior)
            lifts.append((contexts, whole, without_one - whole))
        return lifts


def _concentration(counts: np.ndarray, usual: np.ndarray) -> float:
    """The rows, spread as all are, that are added to each category's (K, V) counts. Many where context says little.

    That is a Dirichlet prior's concentration c, by the method of moments: two rows of a category share their context
    1 + (V - 1) / (c + 1) times as often as by chance.
    """
    sizes = counts.sum(1)
    shared = ((counts * (counts - 1)) @ (1 / usual) / (sizes - 1).clip(1)).sum() / max(sizes[sizes > 1].sum(), 1)
    return max((np.count_nonzero(counts.any(0)) - 1) / max(shared - 1, 1e-3) - 1, _LEAST_CONCENTRATION)


def _log_lift(counts: np.ndarray, sizes: np.ndarray, usual: np.ndarray, prior: float) -> np.ndarray:
    lift = (counts / usual + prior) / (sizes + prior)
    return np.log(_CONTEXT_FLOOR + (1 - _CONTEXT_FLOOR) * lift)
