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
    """Of K categories, of which the first L are the labelled classes."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.reference = posterior, posterior.neighbourhood.space.reference
        self.partition, self.neighbourhood, self.observed = (
            posterior.partition,
            posterior.neighbourhood,
            posterior.observed,
        )
        self.count, self.sizes = len(self.partition), posterior.mixture.sizes
        self.whitened = Geometry(posterior.mixture.sums, self.sizes)
        self._of_unlabelled = self.partition.categories[self.observed.unlabelled]
        self._unlabelled_sizes = np.bincount(self._of_unlabelled, minlength=self.count)

    @cached_property
    def raw(self) -> Geometry:
        """Before centring and whitening."""
        return Geometry(group_sums(self.observed.features, self.partition.categories, self.count), self.sizes)

    @cached_property
    def of_categories(self) -> dict[str, np.ndarray]:
        """Each is (K,)."""
        neighbourhood, observed, reference = self.neighbourhood, self.observed, self.reference
        spreads, expected = log_gap(self.raw.cohesions), self.expected_returns
        return {
            "is_known": np.arange(self.count) < observed.classes,
            "size": np.log(self.sizes),
            "unlabelled": np.log1p(self._unlabelled_sizes),
            "size_over_reference": reference.exists * np.log(self.sizes / reference.size),
            "frames": self._means(np.log(observed.frames)),
            "cohesion": self.whitened.cohesions,
            "cohesion_over_reference": reference.exists * (self.whitened.cohesions - reference.cohesion),
            "raw_spread": spreads,
            "raw_spread_over_reference": reference.exists * (spreads - log_gap(reference.raw_cohesion)),
            "nearest": self.whitened.cosines.max(1),
            "inner_edges": self.edges.diagonal(),
            "density": self._means(neighbourhood.nearest.products @ neighbourhood.weights),
            **self._beside_labelled_rows(),
            "returns": np.log((self._unlabelled_sizes + 2) / (expected + 2)) * (expected > 0),
            **{f"own_{name}": self.shared_context(name) for name in CONTEXTS},
        }

    @cached_property
    def of_all(self) -> dict[str, float]:
        observed, reference = self.observed, self.reference
        labelled = np.flatnonzero(observed.labels >= 0)
        neighbours = observed.labels[self.neighbourhood.nearest.indices[labelled]]
        agreeing = (neighbours == observed.labels[labelled, None]).sum()
        return {
            "has_reference": reference.exists,
            "all_new": observed.absent is not None,
            "share_labelled": len(labelled) / len(observed),
            "share_in_known": float((self._of_unlabelled < observed.classes).mean()) if len(observed.unlabelled) else 0,
            "labelled_agreement": (agreeing + 1) / ((neighbours >= 0).sum() + 2),
            # Low where some labelled images are far more alike than their classes are, as a fixed camera's are.
            "repeats": float(np.log(self._labelled_gap(0.1)) - log_gap(reference.raw_cohesion))
            * (observed.classes > 1),
            "reference_size_spread": reference.size_spread,
            "reference_cohesion": reference.cohesion,
            "reference_nearest": reference.nearest,
            "usual_size": float(np.log(self.sizes[self._of_unlabelled]).mean()) if len(observed.unlabelled) else 0,
            "usual_nearest": float(np.median(self.whitened.cosines.max(1))),
            "usual_inner_edges": float(np.median(self.edges.diagonal())),
        }

    @cached_property
    def edges(self) -> np.ndarray:
        """(K, K) the share of each category's neighbours that lies in each."""
        categories = self.partition.categories
        codes = categories[:, None] * self.count + categories[self.neighbourhood.nearest.indices]
        weights = np.broadcast_to(self.neighbourhood.weights, codes.shape)
        totals = np.bincount(codes.ravel(), weights.ravel(), self.count**2).astype(np.float32)
        return totals.reshape(self.count, -1) / self.sizes[:, None]

    @cached_property
    def nearest_labels(self) -> np.ndarray:
        """(K, L + 1) the share of each category's rows whose nearest labelled row is of each class. The last is 0."""
        labels, _ = self.neighbourhood.nearest_labelled
        return (
            cross_table(self.partition.categories, labels, (self.count, self.observed.classes + 1))
            / self.sizes[:, None]
        )

    @cached_property
    def expected_returns(self) -> np.ndarray:
        """(K,) each labelled class's unlabelled rows, if all classes had them in proportion to their labels."""
        labelled = self.sizes - self._unlabelled_sizes
        return labelled * (self._unlabelled_sizes[: self.observed.classes].sum() + 1) / labelled.sum().clip(1)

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
        neighbourhood, observed = self.neighbourhood, self.observed
        is_labelled, (_, cosines) = observed.labels >= 0, neighbourhood.nearest_labelled
        usual_share = neighbourhood.labelled_shares[is_labelled].mean() if observed.classes else 0
        shares = np.bincount(
            self._of_unlabelled, neighbourhood.labelled_shares[observed.unlabelled], self.count
        ) / self._unlabelled_sizes.clip(1)
        among_labelled = np.sort(cosines[is_labelled]) if observed.classes else np.zeros(1)
        beyond = np.log((observed.labelled_gaps + 1e-3) / self._labelled_gap(0.95))
        return {
            "labelled_neighbours": shares / (usual_share + 0.05),
            "labelled_cosine": self._means(cosines) - among_labelled.mean(),
            "labelled_quantile": self._means(np.searchsorted(among_labelled, cosines) / len(among_labelled)),
            "beyond_labelled": self._means(beyond) * (observed.classes > 0),
            "one_label": self.nearest_labels.max(1) * (observed.classes > 1),
        }

    def _labelled_gap(self, quantile: float) -> float:
        gaps = self.observed.labelled_gaps[self.observed.labels >= 0]
        return float(np.quantile(gaps, quantile)) + 1e-3 if len(gaps) else 1

    @cached_property
    def _context_counts(self) -> dict[str, np.ndarray]:
        """By kind, the (K, V) unlabelled rows of each category in each context."""
        return {
            name: cross_table(
                self._of_unlabelled, contexts[self.observed.unlabelled], (self.count, int(contexts.max()) + 1)
            )
            for name, contexts in zip(CONTEXTS, self.observed.contexts, strict=True)
        }

    def _means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.partition.categories, values) / self.sizes
