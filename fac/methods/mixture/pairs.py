"""Which pairs of categories may be one class, and what is measured of each. A pair (a, b) merges a into b."""

from typing import NamedTuple

import numpy as np

from fac.compute.blocks import blocks
from fac.compute.partitions import group_sums
from fac.compute.threads import parallel_map
from fac.compute.vectors import l2_normalise
from fac.methods.mixture.assignment import Choices
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.geometry import log_gap
from fac.methods.mixture.network import Predictors
from fac.methods.mixture.observations import CONTEXTS
from fac.methods.mixture.partition import cross_table

# These bound the time that a round takes.
_MOST_SHIFTS = 100  # categories whose offsets from the labelled classes are compared
MOST_SEPARATED = 30_000  # rows

Columns = dict[str, np.ndarray]


class Pairs(NamedTuple):
    sources: np.ndarray  # (p,) never a labelled class
    targets: np.ndarray


def nearest_pairs(evidence: Evidence) -> Pairs:
    """Each category that was found, with the one that it is likeliest to be part of."""
    found = np.arange(evidence.observed.classes, evidence.count)
    others = evidence.edges[found] + 0.3 * evidence.whitened.cosines[found]
    others[np.arange(len(found)), found] = -np.inf
    return Pairs(found, others.argmax(1))


def candidate_pairs(evidence: Evidence) -> Pairs:
    """Those, the two nearest means, and the likeliest labelled classes. The smaller would be merged into the larger."""
    known, count = evidence.observed.classes, evidence.count
    found, linked = nearest_pairs(evidence)
    partners = [linked, *_two_nearest(evidence)[found].T]
    if known:
        partners += [evidence.whitened.cosines[found, :known].argmax(1), evidence.nearest_labels[found].argmax(1)]
    these, those = np.tile(found, len(partners)), np.concatenate(partners)
    ranks = np.argsort(np.argsort(np.where(np.arange(count) < known, np.inf, evidence.sizes), kind="stable"))
    sources = np.where(ranks[these] < ranks[those], these, those)
    targets = these + those - sources
    return Pairs(*np.divmod(np.unique((sources * count + targets)[these != those]), count))


def merge_predictors(evidence: Evidence, pairs: Pairs) -> Predictors:
    halves = parallel_map(lambda measure: measure(evidence, pairs), [_separations, _all_but_separations])
    return {**halves[0], **halves[1]}


def _all_but_separations(evidence: Evidence, pairs: Pairs) -> Predictors:
    sides = zip("ab", pairs, strict=True)
    of_each = {
        f"{name}_{side}": column[chosen] for side, chosen in sides for name, column in evidence.of_categories.items()
    }
    predictors: dict[str, np.ndarray | float] = {**of_each, **evidence.of_all}
    for measure in (_sizes, _cosines, _neighbours, _shifts, _links):
        predictors |= measure(evidence, *pairs)
    return predictors | {f"same_{name}": evidence.shared_context(name, pairs) for name in CONTEXTS}


def keep_predictors(evidence: Evidence, choices: Choices) -> Predictors:
    """Of each category that was found: its nearest pair's, and where else its rows would go."""
    known, categories = evidence.observed.classes, evidence.partition.categories[choices.rows]
    runners_up = cross_table(categories, choices.runners_up, (evidence.count, evidence.count))
    sizes = runners_up.sum(1).clip(1)

    def means(values: np.ndarray) -> np.ndarray:
        return (np.bincount(categories, values, evidence.count) / sizes)[known:]

    return {
        **merge_predictors(evidence, nearest_pairs(evidence)),
        "margin": means(np.log1p(choices.margins.clip(0, 30))),
        "close_calls": means(choices.margins < 2),
        "to_known": means(choices.runners_up < known),
        "to_one": (runners_up.max(1) / sizes)[known:],
    }


def _sizes(evidence: Evidence, a: np.ndarray, b: np.ndarray) -> Columns:
    sizes, reference, expected = evidence.sizes, evidence.reference, evidence.expected_returns[b]
    joint = sizes[a] + sizes[b]

    def misfit(size: np.ndarray) -> np.ndarray:
        """Less its log-likelihood, if sizes were log-normal as the labelled classes' are."""
        return np.square(np.log(size / reference.size) / (reference.size_spread + 0.2)) / 2

    return {
        "joint_over_reference": reference.exists * np.log(joint / reference.size),
        "joint_over_usual": np.log(joint) - evidence.of_all["usual_size"],
        "evener": reference.exists * np.arcsinh(misfit(sizes[a]) + misfit(sizes[b]) - misfit(joint)),
        "fills": np.log((sizes[a] + 2) / (expected + 2)) * (expected > 0),
    }


def _cosines(evidence: Evidence, a: np.ndarray, b: np.ndarray) -> Columns:
    """Between the means; and "cross", between a row of each."""
    whitened, raw, reference = evidence.whitened, evidence.raw, evidence.reference
    cosines, raw_cosines = whitened.cosines[a, b], raw.between(a, b)
    cross = cosines * np.sqrt(whitened.cohesions[a] * whitened.cohesions[b])
    raw_cohesion = np.sqrt(raw.cohesions[a] * raw.cohesions[b])
    raw_spread = log_gap(raw_cosines * raw_cohesion)
    first, second = _two_nearest(evidence).T

    def lead(these: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Over the next nearest category."""
        rivals = np.where(first[these] == others, second[these], first[these])
        return cosines - whitened.cosines[these, rivals].clip(-0.2)

    return {
        "cosine": cosines,
        "cosine_over_reference": reference.exists * (cosines - reference.nearest),
        "cross_cosine": cross,
        "cross_over_cohesion": reference.exists * (cross - reference.cohesion),
        "lead_a": lead(a, b),
        "lead_b": lead(b, a),
        "raw_cosine": raw_cosines,
        "raw_gap": log_gap(raw_cosines),
        "raw_gap_over_reference": reference.exists * (log_gap(raw_cosines) - log_gap(reference.raw_nearest)),
        "raw_spread_over_reference": reference.exists * (raw_spread - log_gap(reference.raw_cohesion)),
        "raw_spread_over_own": raw_spread - log_gap(raw_cohesion),
    }


def _neighbours(evidence: Evidence, a: np.ndarray, b: np.ndarray) -> Columns:
    """The edges between the two, and how alike their rows' nearest labels are."""
    edges, labels, known = evidence.edges, evidence.nearest_labels, evidence.observed.classes
    return {
        "edges_a": np.sqrt(edges[a, b]),
        "edges_b": np.sqrt(edges[b, a]),
        "share_of_outward_a": edges[a, b] / (1.02 - edges[a, a]),
        "share_of_outward_b": edges[b, a] / (1.02 - edges[b, b]),
        "inward_a": np.sqrt(edges[b, a] * evidence.sizes[b] / evidence.sizes[a]).clip(max=2),
        "nearest_label": labels[a, b.clip(max=known)] * (b < known),
        "same_labels": np.sqrt(labels[a] * labels[b]).sum(1) * (known > 1),
    }


def _shifts(evidence: Evidence, a: np.ndarray, b: np.ndarray) -> Columns:
    """A change of light or site shifts many classes alike. How nearly do others differ as these two do?

    Each category that was found is set against the nearest labelled class. For each such class but the pair's own,
    the difference that is most like the pair's counts.
    """
    known, sizes = evidence.observed.classes, evidence.sizes
    if known < 3:
        return {"parallel": np.zeros(len(a)), "parallel_third": np.zeros(len(a))}
    means = evidence.raw.sums / sizes[:, None]
    found = known + np.argsort(-sizes[known:], kind="stable")[:_MOST_SHIFTS]
    nearest_classes = evidence.whitened.cosines[found, :known].argmax(1)
    found, nearest_classes = found[np.argsort(nearest_classes, kind="stable")], np.sort(nearest_classes)
    products = means @ l2_normalise(means[found] - means[nearest_classes]).T
    cosines = (products[a] - products[b]) / np.linalg.norm(means[a] - means[b], axis=1, keepdims=True).clip(1e-3)
    cosines[(found == a[:, None]) | (found == b[:, None]) | (nearest_classes == b[:, None])] = 0
    cosines = np.where((b < known)[:, None], cosines, np.abs(cosines))
    by_class = np.maximum.reduceat(cosines, np.unique(nearest_classes, return_index=True)[1], axis=1)
    best = np.sort(np.pad(by_class, ((0, 0), (2, 0))), 1)
    return {"parallel": best[:, -1], "parallel_third": best[:, -3]}


def _links(evidence: Evidence, a: np.ndarray, b: np.ndarray) -> Columns:
    """The mean cosine from a category's component to the other's nearest one, and to the nearest of its own."""
    mixture = evidence.posterior.mixture
    directions = l2_normalise(mixture.component_sums)
    cosines = directions @ directions.T
    np.fill_diagonal(cosines, -1)
    bounds = np.searchsorted(mixture.category_of_component, np.arange(evidence.count + 1))
    nearest = cosines[bounds[:-1]]
    for category in np.flatnonzero(np.diff(bounds) > 1).tolist():
        nearest[category] = cosines[bounds[category] : bounds[category + 1]].max(0)
    totals = group_sums(
        np.ascontiguousarray(nearest.T), mixture.category_of_component, evidence.count, mixture.component_sizes
    )
    links = totals / evidence.sizes[:, None]
    return {
        "link": links[a, b],
        "link_back": links[b, a],
        "link_over_own_a": (links[a, b] - links[a, a]) * (links[a, a] > -1),
        "link_over_own_b": (links[a, b] - links[b, b]) * (links[b, b] > -1),
    }


def _separations(evidence: Evidence, pairs: Pairs) -> Columns:
    """How the two categories' rows lie along the line between their means."""
    a, b = pairs
    (leads, squares), sizes = _lead_moments(evidence), evidence.sizes
    of_a, of_b = ((squares[i, j] - leads[i, j] ** 2).clip(0) + 1e-4 for i, j in ((a, b), (b, a)))
    pooled = (sizes[a] * of_a + sizes[b] * of_b) / (sizes[a] + sizes[b])
    return {
        "separation": np.arcsinh((leads[a, b] + leads[b, a]) / np.sqrt(pooled)),
        "clearance_a": np.arcsinh(leads[a, b] / np.sqrt(of_a)),
        "clearance_b": np.arcsinh(leads[b, a] / np.sqrt(of_b)),
        "lead_of_own_a": leads[a, b],
        "lead_of_own_b": leads[b, a],
    }


def _lead_moments(evidence: Evidence) -> np.ndarray:
    """(2, K, K) over a category's rows, the mean and mean square of cos(x, own mean without x) - cos(x, another's)."""
    mixture, categories, sizes = evidence.posterior.mixture, evidence.partition.categories, evidence.partition.sizes
    order = np.argsort(categories, kind="stable")
    if len(order) > MOST_SEPARATED:
        places = np.arange(len(order)) - (sizes.cumsum() - sizes)[categories[order]]
        steps = np.ceil(sizes / max(MOST_SEPARATED // len(sizes), 16))
        order = order[places % steps[categories[order]] == 0]
    moments = np.zeros((2, len(sizes), len(sizes)), np.float32)
    for block in blocks(len(order), 1024):
        rows, own = evidence.neighbourhood.rows[order[block]], categories[order[block]]
        cosines = rows @ mixture.directions.means.T
        leads = mixture.own_cosines(cosines[np.arange(len(rows)), own], own)[:, None] - cosines
        first, count = own[0], own[-1] - own[0] + 1
        moments[0, first : first + count] += group_sums(leads, own - first, count)
        moments[1, first : first + count] += group_sums(np.square(leads, out=leads), own - first, count)
    return moments / np.bincount(categories[order]).astype(np.float32)[:, None]


def _two_nearest(evidence: Evidence) -> np.ndarray:
    """(K, 2) by their means. With fewer others, a category itself."""
    cosines = evidence.whitened.cosines.copy()
    first = cosines.argmax(1)
    cosines[np.arange(len(cosines)), first] = -2
    return np.c_[first, cosines.argmax(1)]
