"""What is measured of each category, and of the whole collection, for the networks to weigh.

No threshold on a cosine suits all data. So most predictors are relative to the same data: to the labelled classes,
the other categories, or the next nearest one.
"""

from functools import cached_property

import numpy as np

from fac.compute.partitions import group_sums
from fac.methods.mixture.assignment import Posterior
from fac.methods.mixture.geometry import Geometry, log_gap
from fac.methods.mixture.observations import CONTEXTS
from fac.methods.mixture.partition import cross_table

_PRIOR_PAIRS = 5  # of rows that share their context no more than by chance


class Evidence:
    """Of K categories, of which the first L are given."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.reference = posterior, posterior.around.space.reference
        self.partition, self.around, self.seen = posterior.partition, posterior.around, posterior.around.seen
        self.count, self.sizes = len(self.partition), posterior.mixture.sizes
        self.whitened = Geometry(posterior.mixture.sums, self.sizes)
        self._of_free = self.partition.categories[self.seen.free]
        self._free_sizes = np.bincount(self._of_free, minlength=self.count)

    @cached_property
    def raw(self) -> Geometry:
        """Before centring and whitening."""
        return Geometry(group_sums(self.seen.features, self.partition.categories, self.count), self.sizes)

    @cached_property
    def of_categories(self) -> dict[str, np.ndarray]:
        """Each is (K,)."""
        around, seen, reference = self.around, self.seen, self.reference
        spreads, expected = log_gap(self.raw.cohesions), self.expected_returns
        return {
            "is_given": np.arange(self.count) < seen.classes,
            "size": np.log(self.sizes),
            "unlabelled": np.log1p(self._free_sizes),
            "size_over_reference": reference.exists * np.log(self.sizes / reference.size),
            "frames": self._means(np.log(seen.frames)),
            "cohesion": self.whitened.cohesions,
            "cohesion_over_reference": reference.exists * (self.whitened.cohesions - reference.cohesion),
            "raw_spread": spreads,
            "raw_spread_over_reference": reference.exists * (spreads - log_gap(reference.raw_cohesion)),
            "nearest": self.whitened.cosines.max(1),
            "inner_edges": self.edges.diagonal(),
            "density": self._means(around.nearest.products @ around.weights),
            **self._beside_labelled_rows(),
            "returns": np.log((self._free_sizes + 2) / (expected + 2)) * (expected > 0),
            **{f"own_{name}": self.shared_context(name) for name in CONTEXTS},
        }

    @cached_property
    def of_all(self) -> dict[str, float]:
        seen, reference = self.seen, self.reference
        labelled = np.flatnonzero(seen.labels >= 0)
        neighbours = seen.labels[self.around.nearest.indices[labelled]]
        agreeing = (neighbours == seen.labels[labelled, None]).sum()
        return {
            "has_reference": reference.exists,
            "all_new": seen.absent is not None,
            "share_labelled": len(labelled) / len(seen),
            "share_in_given": float((self._of_free < seen.classes).mean()) if len(seen.free) else 0,
            "labelled_agreement": (agreeing + 1) / ((neighbours >= 0).sum() + 2),
            # Low where some labelled images are far more alike than their classes are, as a fixed camera's are.
            "repeats": float(np.log(self._labelled_gap(0.1)) - log_gap(reference.raw_cohesion)) * (seen.classes > 1),
            "reference_size_spread": reference.size_spread,
            "reference_cohesion": reference.cohesion,
            "reference_nearest": reference.nearest,
            "usual_size": float(np.log(self.sizes[self._of_free]).mean()) if len(seen.free) else 0,
            "usual_nearest": float(np.median(self.whitened.cosines.max(1))),
            "usual_inner_edges": float(np.median(self.edges.diagonal())),
        }

    @cached_property
    def edges(self) -> np.ndarray:
        """(K, K) the share of each category's neighbours that lies in each."""
        categories = self.partition.categories
        codes = categories[:, None] * self.count + categories[self.around.nearest.indices]
        weights = np.broadcast_to(self.around.weights, codes.shape)
        totals = np.bincount(codes.ravel(), weights.ravel(), self.count**2).astype(np.float32)
        return totals.reshape(self.count, -1) / self.sizes[:, None]

    @cached_property
    def nearest_labels(self) -> np.ndarray:
        """(K, L + 1) the share of each category's rows whose nearest labelled row is of each class. The last is 0."""
        labels, _ = self.around.nearest_labelled
        return cross_table(self.partition.categories, labels, (self.count, self.seen.classes + 1)) / self.sizes[:, None]

    @cached_property
    def expected_returns(self) -> np.ndarray:
        """(K,) the unlabelled rows that each given class would have, if all had them in proportion to their labels."""
        labelled = self.sizes - self._free_sizes
        return labelled * (self._free_sizes[: self.seen.classes].sum() + 1) / labelled.sum().clip(1)

    def shared_context(self, name: str, pairs: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        """The log of how much likelier than by chance two rows share their batch, site or period.

        The two are unlabelled rows of one category, for each; or one from each side of the ``pairs``.
        """
        counts = self._context_counts[name]
        weights, sizes = counts.sum() / counts.sum(0).clip(1), counts.sum(1)
        if pairs is None:
            shared, possible = (counts * (counts - 1)) @ weights, sizes * (sizes - 1)
        else:
            shared, possible = (counts[pairs[0]] * counts[pairs[1]]) @ weights, sizes[pairs[0]] * sizes[pairs[1]]
        return np.log(0.1 + 0.9 * (shared + _PRIOR_PAIRS) / (possible + _PRIOR_PAIRS))

    def _beside_labelled_rows(self) -> dict[str, np.ndarray]:
        """How near each category's rows are to labelled ones, against how near those are to each other."""
        around, seen = self.around, self.seen
        is_labelled, (_, cosines) = seen.labels >= 0, around.nearest_labelled
        usual_share = around.labelled_shares[is_labelled].mean() if seen.classes else 0
        shares = np.bincount(self._of_free, around.labelled_shares[seen.free], self.count) / self._free_sizes.clip(1)
        among_labelled = np.sort(cosines[is_labelled]) if seen.classes else np.zeros(1)
        beyond = np.log((seen.labelled_gaps + 1e-3) / self._labelled_gap(0.95))
        return {
            "labelled_neighbours": shares / (usual_share + 0.05),
            "labelled_cosine": self._means(cosines) - among_labelled.mean(),
            "labelled_quantile": self._means(np.searchsorted(among_labelled, cosines) / len(among_labelled)),
            "beyond_labelled": self._means(beyond) * (seen.classes > 0),
            "one_label": self.nearest_labels.max(1) * (seen.classes > 1),
        }

    def _labelled_gap(self, quantile: float) -> float:
        gaps = self.seen.labelled_gaps[self.seen.labels >= 0]
        return float(np.quantile(gaps, quantile)) + 1e-3 if len(gaps) else 1

    @cached_property
    def _context_counts(self) -> dict[str, np.ndarray]:
        """By kind, the (K, V) unlabelled rows of each category in each context."""
        return {
            name: cross_table(self._of_free, contexts[self.seen.free], (self.count, int(contexts.max()) + 1))
            for name, contexts in zip(CONTEXTS, self.seen.contexts, strict=True)
        }

    def _means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.partition.categories, values) / self.sizes
