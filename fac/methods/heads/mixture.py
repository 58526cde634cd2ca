"""The default method's head: the same mixture and confidence, for images that come later."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fac.compute.arrays import Array, Backend, namespace, to_numpy
from fac.compute.blocks import map_rows
from fac.compute.partitions import group_means, one_hot, renumber_groups
from fac.compute.vectors import l2_normalise, nearest_means, softmax
from fac.core.settings import Positive
from fac.core.types import State
from fac.methods.inputs.components import Components
from fac.methods.memory.gaussians import Gaussians
from fac.methods.mixture import confidence
from fac.methods.mixture.mixture import PULL, Cosines, Mixture, blend_with_labels, cohesions, log_likelihoods
from fac.methods.mixture.network import fitted
from fac.methods.mixture.statistics import projected_variances, row_lengths
from fac.methods.protocols import Classifier, Prediction, TrainingSet
from fac.methods.seeds import Seed
from fac.methods.whitening.projection import Projection, whitening_matrix
from fac.methods.whitening.whitened import Power


@dataclass(frozen=True, kw_only=True)
class MixtureHead:
    """Each category is a mixture of components, and confidence allows for an image that is of no category so far.

    It keeps the `Components` and the confidence network's weights, so that an exported model needs nothing else.
    Under a method that finds no components, a category has one.
    """

    confident_from: ClassVar[float] = confidence.CONFIDENT_FROM

    shrinkage: Positive = 0.3  # of the whitening, as the metric's
    power: Power = 0.75  # of the whitening, as the metric's
    ridge: Positive = PULL  # each component is drawn toward its category's mean as by so many rows
    sharpness: Positive = 25.0  # the inverse temperature of the cosines

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        network = fitted().confidence
        total, width = data.gaussians.means.shape
        usual = network.arrays[0][[network.names.index(name) for name in confidence.OF_A_CATEGORY]]
        components, predictors = (data.components or Components.none(width)).to_state(), np.tile(usual, (total, 1))
        if "predictors" in previous:
            earlier = previous
            if (lacks_components := ~np.isin(data.categories, list(data.predictors))).any():
                rows = data.features[lacks_components], data.categories[lacks_components]
                earlier = Components.from_state(previous).with_rows(*rows).to_state()
            components = {
                name: np.concatenate([to_numpy(earlier[name]), column]) for name, column in components.items()
            }
            predictors[: len(previous["predictors"])] = previous["predictors"]
        for category, row in data.predictors.items():
            predictors[category] = row
        if data.components is None:
            predictors[data.categories[data.is_labelled], confidence.OF_A_CATEGORY.index("is_known")] = 1
        layers = {f"network.{number}": array for number, array in enumerate(network.arrays)}
        return {**components, "predictors": predictors, **layers}

    def recut(
        self, state: State, successors: np.ndarray, origins: np.ndarray, features: np.ndarray, categories: np.ndarray
    ) -> State:
        """Cut the components of each category that has lost or gained rows anew. A row joins the nearest old one."""
        old = Components.from_state(state)
        old = replace(old, categories=successors[old.categories])
        components = old.take(~np.isin(old.categories, categories))
        if len(features):
            means = old.means if len(old.means) else features[:1]
            nearest = map_rows(lambda block: nearest_means(block, means), features)
            pairs, cut, sizes = np.unique(categories * len(means) + nearest, return_inverse=True, return_counts=True)
            components += Components(group_means(features, cut), sizes, pairs // len(means), np.zeros(len(sizes), bool))
        return {**state, **components.to_state(), "predictors": state["predictors"][origins]}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        put, scorer = (
            gaussians.backend.put,
            Scorer(self, Components.from_state(state), to_numpy(state["predictors"]), gaussians),
        )
        layers = [put(to_numpy(state[name])) for name in sorted(state) if name.startswith("network.")]

        def classify(features: Array, pseudo_labels: np.ndarray | None) -> Prediction:
            is_numpy = isinstance(features, np.ndarray)
            logits, predictors = scorer(put(features) if is_numpy else features)
            p_right, p_unfamiliar = confidence.probabilities(layers, predictors)
            probabilities = softmax(logits.T)
            purity = p_right[:, None] / namespace(logits).max(probabilities, axis=1, keepdims=True)
            found = probabilities, purity, p_unfamiliar > confidence.UNFAMILIAR_FROM
            return Prediction(*(map(to_numpy, found) if is_numpy else found))

        return classify


class Scorer:
    """The mixture, put together again from its components, in the space that the categories' Gaussians whiten."""

    def __init__(self, head: MixtureHead, components: Components, predictors: np.ndarray, gaussians: Gaussians) -> None:
        put, count = gaussians.backend.put, len(gaussians.counts)
        whitening = whitening_matrix(gaussians, head.shrinkage, head.power)
        self._projection = Projection(gaussians.centre, whitening, gaussians.backend)
        projected = map_rows(self._projection.affine, gaussians.means)
        lengths = row_lengths(projected, projected_variances(gaussians, whitening))

        def mixture_of(components: Components) -> _OnBackend:
            factors = (components.sizes / lengths[components.categories]).astype(np.float32)
            sums = map_rows(self._projection.affine, components.means) * factors[:, None]
            mixture = Mixture(
                sums,
                components.sizes.astype(np.float32),
                renumber_groups(components.categories),
                head.sharpness,
                head.ridge,
            )
            return _OnBackend(mixture, gaussians.backend)

        labelled = components.take(components.are_labelled)
        self._whole = mixture_of(_for_every_category(components, gaussians))
        self._of_labels = mixture_of(labelled) if len(labelled.sizes) else None
        classes = np.unique(labelled.categories)
        self._classes, self._to_categories = put(classes), put(one_hot(classes, count).T)
        variances = confidence.raw_variances(gaussians.spreads, gaussians.counts)
        self._scales = confidence.CategoryScales(
            *map(put, (self._whole.cohesions, gaussians.means, variances, predictors))
        )
        self._centre, self._positions = put(gaussians.centre), put(np.arange(count))

    def __call__(self, features: Array) -> tuple[Array, Array]:
        """For (n, d) rows on the Gaussians' backend, the (K, n) logits and the predictors of their confidence."""
        xp = namespace(features)
        rows = l2_normalise(self._projection.linear(features - self._centre))
        cosines, logits = self._whole(rows)
        if self._of_labels:
            of_classes = logits[self._classes]
            logits = logits + self._to_categories @ (
                blend_with_labels(of_classes, self._of_labels(rows)[1]) - of_classes
            )
        chosen = xp.astype(xp.argmax(logits, axis=0)[:, None] == self._positions, xp.float32)
        return logits, confidence.row_predictors(features, cosines, logits, chosen, self._scales, 1)


class _OnBackend:
    """A mixture whose arrays are NumPy's or torch's, for rows that are not its own."""

    def __init__(self, mixture: Mixture, backend: Backend) -> None:
        self.cohesions = cohesions(mixture.sums, mixture.sizes)
        self._directions = Cosines(*map(backend.put, mixture.directions))
        self._weights = mixture.weights if backend.device is None else backend.put(mixture.weights.toarray())
        self._log_priors, self._sharpness = backend.put(mixture.log_priors), mixture.sharpness

    def __call__(self, rows: Array) -> tuple[Cosines, Array]:
        """And the (K, n) logits."""
        cosines = Cosines(self._directions.components @ rows.T, self._directions.means @ rows.T)
        return cosines, log_likelihoods(cosines, self._weights, self._sharpness) + self._log_priors[:, None]


def _for_every_category(components: Components, gaussians: Gaussians) -> Components:
    """Those of the first mixture. A category without one has its mean as its component."""
    components = components.take(~components.are_labelled)
    lacking = np.setdiff1d(np.arange(len(gaussians.counts)), components.categories)
    return components + Components(
        gaussians.means[lacking], gaussians.counts[lacking], lacking, np.zeros(len(lacking), bool)
    )
