"""How likely a row is to be of its category's class, and how likely of none so far.

The mixture's posterior only compares the categories with each other. So a network also weighs how typical the row
is of its category, and how compact that category is.

The search's own rows have helped to shape the space in which they are measured. A few rows of an unseen class widen
their category in one direction, the whitening damps that direction, and they then look like any other member. So the
confidence of those rows is discounted by measurements that no unlabelled row's whitening has touched.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from fac.compute.arrays import Array, namespace
from fac.compute.blocks import blocks
from fac.compute.partitions import one_hot
from fac.compute.threads import parallel_map
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.mixture import Cosines
from fac.methods.mixture.network import Perceptron, Predictors, as_matrix, forward, sigmoid

CONFIDENT_FROM = 0.85
UNFAMILIAR_FROM = 0.5  # the probability that a row is of no category so far

_FAR, _STEEPNESS = 2.3, 15  # times the usual squared distance from the mean; of the fall in confidence there
_LOG_FLOOR = 0.05  # is added to a relative distance before its logarithm is taken
_LEAST_PROBABILITY = 1e-4  # keeps log-odds finite

# What is kept of each category, for rows that come later.
OF_A_CATEGORY = (
    *("is_known", "size", "unlabelled", "size_over_reference", "cohesion_over_reference", "raw_spread_over_reference"),
    *("nearest", "inner_edges", "labelled_neighbours", "labelled_quantile", "one_label", "beyond_labelled"),
    *("has_reference", "labelled_agreement", "usual_inner_edges"),
)
_OF_A_ROW = (
    "margin",
    "spread_of_others",
    "cosine",
    "component_cosine",
    "typicality",
    "cohesion",
    "distance",
    "raw_distance",
)
_OF_AN_OWN_ROW = (
    "is_own",
    "own_margin",
    "agreement",
    "labelled_agreement_nearby",
    "labelled_nearby",
    "density",
    "frames",
)
NAMES = (*_OF_A_ROW, *OF_A_CATEGORY, *_OF_AN_OWN_ROW)


class CategoryScales(NamedTuple):
    """What a row is compared with. Each has a row for each of K categories, on any backend."""

    cohesions: Array  # (K,) in the whitened space
    raw_means: Array  # (K, d)
    raw_variances: Array  # (K,) the usual squared distance of a row from that mean
    predictors: Array  # (K, len(OF_A_CATEGORY))


def raw_variances(spreads: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(K,) from Σ ‖x - mean‖² over each category's rows, drawn toward the pooled one as by three rows."""
    pooled = spreads.sum() / (sizes - 1).sum() if (sizes > 1).any() else 0.5
    return ((spreads + 3 * pooled) / (sizes + 2) + 1e-6).astype(np.float32)


def row_predictors(
    features: Array, cosines: Cosines, logits: Array, chosen: Array, of: CategoryScales, scale: Array
) -> Array:
    """(n, len(NAMES)), with zeros for what is known only of the mixture's own rows.

    Parameters
    ----------
    features : (n, d) before whitening
    logits : (K, n)
    chosen : (n, K) one-hot
    scale : (n,) of the squared distance from the category's mean, which is too small for a row that helped make it
    """
    xp = namespace(logits)
    margins, spread = _margins(logits.T, chosen)
    cosine, cohesion = xp.sum(cosines.means.T * chosen, axis=1), chosen @ of.cohesions
    offsets = features - chosen @ of.raw_means
    raw_distance = scale * xp.sum(offsets * offsets, axis=1) / (chosen @ of.raw_variances)
    distance = (1 + cohesion - 2 * cosine * xp.sqrt(cohesion)).clip(0) / (1.02 - cohesion)
    columns = [
        *(margins, spread, cosine, xp.max(cosines.components, axis=0), cosine / xp.sqrt(cohesion), cohesion),
        *(xp.log(distance + _LOG_FLOOR), xp.log(raw_distance + _LOG_FLOOR)),
    ]
    unknown = [xp.zeros_like(cosine)] * len(_OF_AN_OWN_ROW)
    return xp.concat([xp.stack(columns, axis=1), chosen @ of.predictors, xp.stack(unknown, axis=1)], axis=1)


def probabilities(layers: Sequence[Array], predictors: Array) -> tuple[Array, Array]:
    """(n,) p₁, that each row is of its category's class, and (n,) p₀, that it is of none so far. p₁ + p₀ ≤ 1.

    Whitening by few rows hides how odd one of those very rows is. So a row that lies far from its category before
    whitening is never sure, whatever the network says.
    """
    xp = namespace(predictors)
    both = sigmoid(forward(layers, predictors))
    is_near = sigmoid(_STEEPNESS * (log(_FAR) - predictors[:, NAMES.index("raw_distance")]))
    return xp.minimum(xp.minimum(both[:, 0], 1 - both[:, 1]), (1 + is_near) / 2), both[:, 1]


def category_predictors(evidence: Evidence) -> np.ndarray:
    """(K, len(OF_A_CATEGORY))"""
    return as_matrix({**evidence.of_categories, **evidence.of_all}, OF_A_CATEGORY)


def own_predictors(evidence: Evidence) -> np.ndarray:
    """(u, len(NAMES)) of the unlabelled rows that the search has sorted."""
    posterior = evidence.posterior
    neighbourhood, mixture, categories = posterior.neighbourhood, posterior.mixture, posterior.partition.categories
    observed, sizes = neighbourhood.observed, mixture.sizes
    raw_means, variances = evidence.raw.sums / sizes[:, None], raw_variances(_raw_spreads(evidence), sizes)
    scales = CategoryScales(evidence.whitened.cohesions, raw_means, variances, category_predictors(evidence))

    def of_block(block: slice) -> np.ndarray:
        rows = observed.unlabelled[block]
        own, cosines = categories[rows], posterior.cosines(rows)
        chosen = one_hot(own, len(sizes))
        scale = np.square(sizes[own] / (sizes[own] - 1).clip(1))
        logits = mixture.logits(cosines)
        in_context = posterior.in_context(rows, logits.copy())
        posterior.labels.blend(logits, rows)
        predictors = row_predictors(observed.features[rows], cosines, logits, chosen, scales, scale)
        neighbours = neighbourhood.nearest.indices[rows]
        predictors[:, -len(_OF_AN_OWN_ROW) :] = np.c_[
            np.ones(len(rows)),
            _margins(in_context.T, chosen)[0],
            (categories[neighbours] == own[:, None]) @ neighbourhood.weights,
            (observed.labels[neighbours] == own[:, None]) @ neighbourhood.weights,
            neighbourhood.labelled_shares[rows],
            neighbourhood.nearest.products[rows] @ neighbourhood.weights,
            np.log(observed.frames[rows]),
        ]
        return predictors

    return np.vstack(
        [np.zeros((0, len(NAMES)), np.float32), *parallel_map(of_block, blocks(len(observed.unlabelled), 512))]
    )


def own_confidence(evidence: Evidence, network: Perceptron, discount: Perceptron) -> tuple[np.ndarray, np.ndarray]:
    """As `probabilities`, for the u unlabelled rows that the search has sorted.

    The odds that a row is right are multiplied by 1 - sigmoid(discount), so its confidence can only fall.
    """
    predictors = own_predictors(evidence)
    p_right, p_unfamiliar = probabilities(network.arrays, predictors)
    if not len(p_right):
        return p_right, p_unfamiliar
    measured = discount_predictors(evidence, predictors, p_right)
    return sigmoid(measured["log_odds"] - np.logaddexp(0, discount(measured)[:, 0])), p_unfamiliar


def discount_predictors(evidence: Evidence, predictors: np.ndarray, p_right: np.ndarray) -> Predictors:
    """Each is (u,), from the rows' `own_predictors` and the network's ``p_right``."""
    observed, neighbourhood, categories = evidence.observed, evidence.neighbourhood, evidence.partition.categories
    own, neighbours = categories[observed.unlabelled], neighbourhood.nearest.indices[observed.unlabelled]
    distances = np.zeros(len(observed), np.float32)  # a labelled row counts as typical
    distances[observed.unlabelled] = predictors[:, NAMES.index("raw_distance")]

    # Foreign rows inflate their own category's variance, but hardly that of all categories together.
    spreads = _raw_spreads(evidence)
    pooled = spreads.sum() / max(len(observed) - evidence.count, 1) + 1e-6
    squares = (np.exp(distances[observed.unlabelled]) - _LOG_FLOOR).clip(0) * raw_variances(spreads, evidence.sizes)[
        own
    ]

    p_right = p_right.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return {
        "log_odds": np.log(p_right / (1 - p_right)),
        "labelled_fit": _fit_to_labelled_rows(evidence),
        "pooled_distance": np.log(squares / pooled + _LOG_FLOOR),
        "neighbours_distance": (distances[neighbours] * (categories[neighbours] == own[:, None]))
        @ neighbourhood.weights,
        "rows_per_dimension": log(
            len(observed) / neighbourhood.rows.shape[1]
        ),  # the fewer, the more each one shapes the space
    }


def _fit_to_labelled_rows(evidence: Evidence) -> np.ndarray:
    """(u,) how much better than the median row each fits the labelled rows of its category, in units of a cosine.

    That mixture is whitened by the labelled rows alone. The value is 0 in a category that has too few of them.
    """
    labels, rows = evidence.posterior.labels, evidence.observed.unlabelled
    categories, fits = evidence.partition.categories[rows], np.zeros(len(rows), np.float32)
    if (has_labels := np.isin(categories, labels.classes)).any():
        log_likelihoods = labels.log_likelihoods(rows[has_labels], categories[has_labels])
        fits[has_labels] = (log_likelihoods - np.median(log_likelihoods)) / evidence.posterior.sharpness
    return fits


def _raw_spreads(evidence: Evidence) -> np.ndarray:
    """(K,) Σ ‖x - mean‖² over each category's rows, before whitening."""
    means = evidence.raw.sums / evidence.sizes[:, None]
    return (evidence.sizes * (1 - np.vecdot(means, means))).clip(0)


def _margins(logits: Array, chosen: Array) -> tuple[Array, Array]:
    """From (n, K) logits: asinh of the chosen one's lead over the next, and the log of how many others are as close."""
    xp = namespace(logits)
    others = (logits - xp.sum(logits * chosen, axis=1, keepdims=True) - 1000 * chosen).clip(-30)
    nearest = xp.max(others, axis=1, keepdims=True)
    lead = -nearest[:, 0]
    return xp.log(lead + xp.sqrt(lead * lead + 1)), xp.log(xp.sum(xp.exp(others - nearest), axis=1))
