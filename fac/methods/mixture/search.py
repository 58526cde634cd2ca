"""Finding the categories.

1. Whiten by the scatter within the labelled classes and within small clusters of the rest.
2. Cut the neighbour graph into components. Each unlabelled one starts as a category.
3. In rounds: let the rows choose again, merge the pairs that are one class, and dissolve the categories that do more
   harm than good.
4. Whiten by the categories found, and do 2 and 3 once more, unless earlier categories have supplied the whitening.
"""

from dataclasses import dataclass, replace
from math import ceil, exp, log

import numpy as np

from fac.compute.engines import Engine
from fac.compute.partitions import fill_empty
from fac.methods.mixture.assignment import Choices, Labels, Posterior
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.neighbourhood import Neighbourhood
from fac.methods.mixture.network import Networks
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.pairs import Pairs, candidate_pairs, keep_predictors, merge_predictors, nearest_pairs
from fac.methods.mixture.partition import Partition
from fac.methods.mixture.scenes import scene_log_odds, split_off_distant_rows
from fac.methods.mixture.space import Subspace
from fac.methods.mixture.steadiness import Steadiness

# Thresholds on the networks' log-odds. That for a merge starts high, and falls with each round to its least.
_FIRST_MERGE_THRESHOLD, _FALL, _MERGE_THRESHOLD = 3.0, 0.5, 0.6
_FOR_KNOWN = 1.0  # less is asked of a merge into a labelled class, since losing part of one is the worse mistake
_KEEP_THRESHOLD = -0.4
_FRAGMENT_PENALTY, _FRAGMENT = 2.5, 16.0  # as in `_fragment_penalty`
_COUNT_PULL, _COUNT_SPREAD = 4.0, 0.5  # as in `_count_prior`

# Except in the rows' first choice, where it would keep them from coming back to a labelled class of several components.
_LABELLED_WEIGHT = 0.2
_COARSENESS = 2.5  # of the clusters for the first whitening, beside the components
_SHARE_MERGED = 0.6  # in a round, of the pairs that pass
_FEW_MERGES = 0.1  # of the categories; with fewer in a round, those that are left are judged one by one
_MOST_ROUNDS = 40
_LAST = 1e5  # more than any margin
MOST_CHOOSING = 30_000  # rows in a round. In a larger collection they take turns, and all choose at the end.


@dataclass(frozen=True, kw_only=True)
class Search:
    networks: Networks
    engine: Engine
    shrinkage: float = 0.5
    power: float = 0.75
    sharpness: float = 25
    steadiness: float = 3
    min_size: int = 3
    caution: float = 0  # in log-odds, against every new category

    def __call__(self, observed: Observations, random: np.random.Generator) -> Evidence:
        """The result, with all that was measured of it."""
        steadiness = Steadiness(observed, self.steadiness if len(observed.unlabelled) else 0)
        space = Subspace(observed, self.shrinkage, self.power)
        neighbourhood = Neighbourhood.of(space.whitened(observed.labels), self.engine)
        partition = _start_partition(neighbourhood, random, scale=_COARSENESS if len(observed.unlabelled) else 1)
        labels = Labels(neighbourhood.space, partition.components, self.sharpness)
        if not len(observed.unlabelled):
            return Evidence(Posterior(neighbourhood, partition, labels, self.sharpness, steadiness))

        for _ in range(1 if observed.absent else 2):
            neighbourhood = Neighbourhood.of(space.whitened(partition.categories), self.engine)
            start = _start_partition(neighbourhood, random, cut_share=steadiness.share)
            partition = self._agglomerate(Posterior(neighbourhood, start, labels, self.sharpness, steadiness)).partition
            partition = split_off_distant_rows(partition, observed)

        neighbourhood = Neighbourhood(space.whitened(partition.categories), neighbourhood.nearest)
        posterior = Posterior(neighbourhood, partition, labels, self.sharpness, steadiness, _LABELLED_WEIGHT)
        posterior, _ = _reassign(posterior, self._is_too_small(posterior), turn=0)
        posterior, choices = _reassign(posterior, self._is_too_small(posterior))
        return Evidence(_fill_up_to_k(posterior, choices))

    def merge_odds(self, evidence: Evidence, pairs: Pairs) -> np.ndarray:
        return self.networks.merge(merge_predictors(evidence, pairs))[:, 0]

    def keep_odds(self, evidence: Evidence, choices: Choices) -> np.ndarray:
        return self.networks.keep(keep_predictors(evidence, choices))[:, 0]

    def _agglomerate(self, posterior: Posterior) -> Posterior:
        """The surest merges come first, since each one makes the evidence for the next clearer."""
        k, caution, threshold = posterior.observed.k, self.caution, _FIRST_MERGE_THRESHOLD
        posterior, _ = _reassign(posterior, posterior.partition.sizes < 2, turn=0)
        posterior = replace(posterior, labelled_weight=_LABELLED_WEIGHT)
        for turn in range(_MOST_ROUNDS):
            if (spare := _count_spare(posterior)) <= 0:
                break
            pairs, odds = self._pairs(posterior)
            surplus = _count_prior(posterior)
            odds += surplus
            few = _FEW_MERGES * spare
            while threshold > _MERGE_THRESHOLD and np.count_nonzero(odds + caution > threshold) <= few:
                threshold = max(threshold - _FALL, _MERGE_THRESHOLD)
            merges = _disjoint_merges(pairs, odds + caution - threshold, posterior.partition.sizes, spare)
            posterior = replace(posterior, partition=posterior.partition.merged(*merges))
            is_late = threshold == _MERGE_THRESHOLD and len(merges.sources) <= few
            threshold = max(threshold - _FALL, _MERGE_THRESHOLD)
            if turn % 2 or is_late:
                posterior, choices = _reassign(posterior, posterior.partition.sizes < 2, turn=1 + turn // 2)
            if not is_late or _count_spare(posterior) <= 0:
                continue

            is_weak = self._find_weak(posterior, choices, _KEEP_THRESHOLD + caution + surplus)
            posterior = _dissolve(posterior, is_weak)
            if k is not None:  # ever more is asked, until only k are left
                caution += 0.5 + abs(caution) / 4
            elif not len(merges.sources) and not is_weak.any():
                break
        return posterior

    def _pairs(self, posterior: Posterior) -> tuple[Pairs, np.ndarray]:
        """Those that may be one class, and the log-odds of each."""
        evidence, partition = Evidence(posterior), posterior.partition
        pairs = candidate_pairs(evidence)
        odds = self.merge_odds(evidence, pairs) + posterior.steadiness.of_merges(partition, *pairs)
        to_known = pairs.targets < evidence.observed.classes
        odds[to_known] += _FOR_KNOWN + scene_log_odds(evidence)[pairs.sources[to_known], pairs.targets[to_known]]
        return pairs, odds

    def _find_weak(self, posterior: Posterior, choices: Choices, threshold: float) -> np.ndarray:
        """(K,) the categories to dissolve."""
        evidence = Evidence(posterior)
        odds = np.r_[np.full(evidence.observed.classes, np.inf), self.keep_odds(evidence, choices)]
        odds += posterior.steadiness.of_categories(posterior.partition)
        odds -= _fragment_penalty(posterior, choices) + scene_log_odds(evidence).max(1).clip(0)
        return _choose_weakest(
            np.where(self._is_too_small(posterior), -np.inf, odds - threshold), nearest_pairs(evidence)
        )

    def _is_too_small(self, posterior: Posterior) -> np.ndarray:
        partition = posterior.partition
        return (partition.sizes < self.min_size) & (np.arange(len(partition)) >= posterior.observed.classes)


def _start_partition(
    neighbourhood: Neighbourhood, random: np.random.Generator, *, scale: float = 1, cut_share: float = 0
) -> Partition:
    observed, communities = neighbourhood.observed, neighbourhood.communities(random, scale=scale, cut_share=cut_share)
    return Partition.of(np.where(observed.labels >= 0, observed.labels, observed.classes + communities), communities)


def _reassign(posterior: Posterior, is_excluded: np.ndarray, turn: int | None = None) -> tuple[Posterior, Choices]:
    """After the unlabelled rows have chosen again: all of them, or those whose ``turn`` it is."""
    partition, rows = posterior.partition, posterior.observed.unlabelled
    is_excluded = _allowed_to_go(posterior, is_excluded)
    if turn is not None:
        step = ceil(len(rows) / MOST_CHOOSING)
        rows = rows[(np.arange(len(rows)) % step == turn % step) | is_excluded[partition.categories[rows]]]
    choices = posterior.choices(rows, is_excluded)
    moved = partition.moved(rows, choices.components)
    # A runner-up that nobody chose is no more; the one after it in number stands in.
    left = np.unique(np.r_[np.delete(partition.categories, rows), partition.category_of_component[choices.components]])
    runners_up = np.searchsorted(left, choices.runners_up).clip(max=len(left) - 1)
    return replace(posterior, partition=moved), choices._replace(runners_up=runners_up)


def _dissolve(posterior: Posterior, is_weak: np.ndarray) -> Posterior:
    is_excluded = _allowed_to_go(posterior, is_weak)
    rows = np.flatnonzero(is_excluded[posterior.partition.categories])
    if not len(rows):
        return posterior
    return replace(
        posterior, partition=posterior.partition.moved(rows, posterior.choices(rows, is_excluded).components)
    )


def _allowed_to_go(posterior: Posterior, is_excluded: np.ndarray) -> np.ndarray:
    """Never a labelled class, nor so many that too few are left."""
    known, partition = posterior.observed.classes, posterior.partition
    excluded = known + np.flatnonzero(is_excluded[known:])
    smallest = excluded[np.argsort(partition.sizes[excluded], kind="stable")[: max(_count_spare(posterior), 0)]]
    return np.isin(np.arange(len(partition)), smallest)


def _fragment_penalty(posterior: Posterior, choices: Choices) -> np.ndarray:
    """(K,) log-odds against each category, since a few alike images are often a chance fragment of a labelled class.

    2.5 · (the share of its rows whose next best is a labelled class) · exp(-(its images / 16)²)
    """
    observed, categories, count = posterior.observed, posterior.partition.categories, len(posterior.partition)
    to_known = np.bincount(categories[choices.rows], choices.runners_up < observed.classes, count)
    share = to_known / np.bincount(categories[choices.rows], minlength=count).clip(1)
    images = np.bincount(categories, observed.frames, count)
    return _FRAGMENT_PENALTY * share * np.exp(-((images / _FRAGMENT) ** 2))


def _count_prior(posterior: Posterior) -> float:
    """In log-odds against a category, the pull of a prior on their number, for a batch that has only new classes.

    Those are about as large as the labelled ones, or else of any size. With r the log of the number found over the
    number that this leads one to expect, the pull is in proportion to r exp(-r² / 2 s²), and so fades where r is large.
    """
    observed = posterior.observed
    if observed.absent is None or observed.k is not None:
        return 0
    ratio = log(len(posterior.partition) * observed.absent.counts[observed.absent_labelled].mean() / len(observed))
    return _COUNT_PULL * ratio * exp(-((ratio / _COUNT_SPREAD) ** 2) / 2)


def _count_spare(posterior: Posterior) -> int:
    """How many of the categories that were found may yet go."""
    observed = posterior.observed
    return len(posterior.partition) - max(observed.classes + (observed.k or 0), 1)


def _disjoint_merges(pairs: Pairs, odds: np.ndarray, sizes: np.ndarray, most: int) -> Pairs:
    """The likelier of those above 0. A category is in one merge only, unless it takes in far smaller ones."""
    order = np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > 0)]
    gone: set[int] = set()
    grown: set[int] = set()
    chosen = []
    for pair, source, target in zip(order, pairs.sources[order].tolist(), pairs.targets[order].tolist(), strict=True):
        is_busy = target in grown and sizes[target] < 4 * sizes[source]
        if not (source in gone or source in grown or target in gone or is_busy):
            gone.add(source)
            grown.add(target)
            chosen.append(pair)
    chosen = chosen[: min(max(round(_SHARE_MERGED * len(chosen)), 5), most)]
    return Pairs(pairs.sources[chosen], pairs.targets[chosen])


def _choose_weakest(odds: np.ndarray, nearest: Pairs) -> np.ndarray:
    """(K,) those below 0, but of two that are each other's reason to go only the weaker."""
    partner_of = dict(zip(nearest.sources.tolist(), nearest.targets.tolist(), strict=True))
    is_weak, receives = np.zeros(len(odds), bool), np.zeros(len(odds), bool)
    for category in np.argsort(odds, kind="stable")[: np.count_nonzero(odds < 0)].tolist():
        if not receives[category] and not is_weak[partner_of[category]]:
            is_weak[category] = receives[partner_of[category]] = True
    return is_weak


def _fill_up_to_k(posterior: Posterior, choices: Choices) -> Posterior:
    """Where fewer categories are left than were asked for, the rows that fit theirs least start the others."""
    observed, partition = posterior.observed, posterior.partition
    if _count_spare(posterior) >= 0:
        return posterior
    misfit = np.full(len(observed), -np.inf)
    # Those of a labelled class come last.
    misfit[choices.rows] = -choices.margins - _LAST * (partition.categories[choices.rows] < observed.classes)
    categories = fill_empty(partition.categories.copy(), misfit, len(partition) - _count_spare(posterior))
    return replace(posterior, partition=Partition.of(categories, partition.components))
